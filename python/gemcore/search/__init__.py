"""Minimising a function that can be called: `minimize` and the ask/tell searchers under it."""

from gemcore.search.driver import MinimizeResult, minimize
from gemcore.search.evolution import DE
from gemcore.search.grasshoppers import DGOA, GOA, dgoa_move
from gemcore.search.searcher import Searcher

__all__ = ["DE", "DGOA", "GOA", "MinimizeResult", "Searcher", "dgoa_move", "minimize"]
