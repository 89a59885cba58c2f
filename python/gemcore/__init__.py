"""Optimisation and classification on data streams that drift."""

from gemcore.checkpoint import CheckpointError, load
from gemcore.classify import StreamClassifier
from gemcore.fleet import Fleet
from gemcore.optimize import Categorical, GemParameters, InfeasibleError, Integer, StreamOptimizer
from gemcore.search import minimize

__version__ = "0.1.0"

__all__ = [
    "Categorical",
    "CheckpointError",
    "Fleet",
    "GemParameters",
    "InfeasibleError",
    "Integer",
    "StreamClassifier",
    "StreamOptimizer",
    "load",
    "minimize",
]
