"""Minimising a function that can be called: `minimize` and the ask/tell searchers under it."""

from gemcore.search.grasshoppers import DGOA, GOA, dgoa_move
from gemcore.search.searcher import Searcher

__all__ = ["DGOA", "GOA", "Searcher", "dgoa_move"]
