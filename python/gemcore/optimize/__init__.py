"""Which settings are best right now."""

from gemcore.optimize.optimizer import StreamOptimizer
from gemcore.optimize.parameters import GemParameters
from gemcore.optimize.placebo import placebo_test
from gemcore.optimize.request import InfeasibleError
from gemcore.optimize.results import Recommendation, Update
from gemcore.optimize.variables import Categorical, Integer, Real

__all__ = [
    "Categorical",
    "GemParameters",
    "InfeasibleError",
    "Integer",
    "Real",
    "Recommendation",
    "StreamOptimizer",
    "Update",
    "placebo_test",
]
