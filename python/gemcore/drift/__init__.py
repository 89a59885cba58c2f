"""Detectors that tell when a stream has changed, and how much."""

from gemcore.drift.errors import ErrorDrift
from gemcore.drift.inputs import InputDrift

__all__ = ["ErrorDrift", "InputDrift"]
