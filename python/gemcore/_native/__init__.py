"""The compiled core, at the best instruction-set level that this processor runs."""

import importlib
import importlib.util
import os
from types import ModuleType
from typing import TYPE_CHECKING

from gemcore._native import _cpu

__all__ = ["LEVEL", "available_levels", "core", "import_level"]


def available_levels() -> list[str]:
    """The levels that are both built and supported here, slowest first."""
    return [
        level
        for level in _cpu.supported_levels()
        if importlib.util.find_spec(f"{__name__}._core_{level}")
    ]


def import_level(level: str) -> ModuleType:
    """Import one level's module."""
    if level not in available_levels():
        raise ImportError(
            f"GEMCORE_ISA is {level!r}, but this build and processor offer only: "
            + ", ".join(available_levels())
        )
    # Threads that spin while they wait make a busy machine a thousand times slower. Our copy of
    # OpenMP reads the policy once, as it loads, so the environment can be put back afterwards.
    chosen_by_user = "OMP_WAIT_POLICY" in os.environ
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    try:
        module = importlib.import_module(f"{__name__}._core_{level}")
        module.thread_limit()  # LLVM's runtime reads its settings on the first call
    finally:
        if not chosen_by_user:
            del os.environ["OMP_WAIT_POLICY"]
    return module


LEVEL = os.environ.get("GEMCORE_ISA") or available_levels()[-1]

if TYPE_CHECKING:
    from gemcore._native import _core as core
else:
    core = import_level(LEVEL)
