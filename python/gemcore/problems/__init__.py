"""Drifting landscapes and labelled streams, for trying and testing."""

from gemcore.problems.streams import DriftingClasses

__all__ = ["DriftingClasses"]
