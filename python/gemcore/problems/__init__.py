"""Drifting landscapes, simulated plants and labelled streams, for trying and testing."""

from gemcore.problems.cones import MovingCones
from gemcore.problems.landscapes import Batch, DriftingProblem, Landscape
from gemcore.problems.plant import Plant, Readings
from gemcore.problems.plants import Extruder, Fermenter, Flotation, Furnace, Kiln
from gemcore.problems.reactor import LimitedReactor, Reactor
from gemcore.problems.sddobench import SDDObench
from gemcore.problems.streams import DriftingClasses

PLANTS: tuple[type[Plant], ...] = (
    Furnace,
    Reactor,
    LimitedReactor,
    Kiln,
    Extruder,
    Fermenter,
    Flotation,
)

__all__ = [
    "PLANTS",
    "Batch",
    "DriftingClasses",
    "DriftingProblem",
    "Extruder",
    "Fermenter",
    "Flotation",
    "Furnace",
    "Kiln",
    "Landscape",
    "LimitedReactor",
    "MovingCones",
    "Plant",
    "Reactor",
    "Readings",
    "SDDObench",
]
