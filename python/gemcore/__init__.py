"""Optimisation and classification on data streams that drift."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gemcore.checkpoint import CheckpointError, load
    from gemcore.classify import StreamClassifier
    from gemcore.fleet import Fleet
    from gemcore.optimize import (
        Categorical,
        GemParameters,
        InfeasibleError,
        Integer,
        Real,
        StreamOptimizer,
    )
    from gemcore.regress.forecast import StreamRegressor
    from gemcore.search import minimize

__version__ = "0.2.0"

__all__ = [
    "Categorical",
    "CheckpointError",
    "Fleet",
    "GemParameters",
    "InfeasibleError",
    "Integer",
    "Real",
    "StreamClassifier",
    "StreamOptimizer",
    "StreamRegressor",
    "load",
    "minimize",
]

_HOMES = {
    "checkpoint": ("CheckpointError", "load"),
    "classify": ("StreamClassifier",),
    "fleet": ("Fleet",),
    "regress.forecast": ("StreamRegressor",),
    "search": ("minimize",),
}
_PACKAGES = (*_HOMES, "optimize", "drift", "problems", "evaluate", "tables", "report")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import on first use, so that `gemcore --help` waits for neither NumPy nor the core."""
        if name in _PACKAGES:
            return importlib.import_module(f"gemcore.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'gemcore' has no attribute {name!r}")
        home = next((home for home, names in _HOMES.items() if name in names), "optimize")
        return globals().setdefault(name, getattr(__getattr__(home), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
