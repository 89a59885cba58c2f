"""Drifting landscapes and labelled streams, for trying and testing."""

from gemcore.problems.cones import MovingCones
from gemcore.problems.landscapes import Batch, DriftingProblem, Landscape
from gemcore.problems.sddobench import SDDObench
from gemcore.problems.streams import DriftingClasses

__all__ = ["Batch", "DriftingClasses", "DriftingProblem", "Landscape", "MovingCones", "SDDObench"]
