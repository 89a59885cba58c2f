"""The optimiser's methods: a model of the process, a way to plan a search, and parameters."""

import pkgutil
from collections.abc import Callable
from typing import NamedTuple

from gemcore.optimize.island_search import Goal, Plan
from gemcore.optimize.request import Request
from gemcore.optimize.space import Space
from gemcore.optimize.trust_region import trusted_plan
from gemcore.regress.estimate import Estimate
from gemcore.regress.method import DEFAULT, Method
from gemcore.regress.parameters import GemParameters

__all__ = ["METHODS", "GemParameters", "OptimizerMethod", "method_named"]


class OptimizerMethod(NamedTuple):
    model: Method
    plan: Callable[[Goal, Estimate, Space, Request, int], Plan]
    """Its last argument is a seed."""
    parameters: GemParameters


# Neither anchor islands nor meta-learning lower this method's error, so it runs the meta island
# alone, with that island's share of the population.
AUTO = OptimizerMethod(
    DEFAULT, trusted_plan, GemParameters(population=60, meta_learning=False, replay=False)
)

# By name, since the papers' package is built on this one.
METHODS = {"auto": f"{__name__}:AUTO", "gem-ea": "gemcore.papers.gem_ea:GEM_EA"}


def method_named(name: str) -> OptimizerMethod:
    method: OptimizerMethod = pkgutil.resolve_name(METHODS[name])
    return method
