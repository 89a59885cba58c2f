"""Saving and loading models: one versioned file of arrays and JSON."""

from gemcore.checkpoint.codec import CheckpointError
from gemcore.checkpoint.file import load
from gemcore.checkpoint.state import Fields, Saveable, State, Tree

__all__ = ["CheckpointError", "Fields", "Saveable", "State", "Tree", "load"]
