"""Saving and loading models: one versioned file of arrays and JSON."""

from gemcore.checkpoint.file import Saveable, load, save
from gemcore.checkpoint.tree import CheckpointError, stored

__all__ = ["CheckpointError", "Saveable", "load", "save", "stored"]
