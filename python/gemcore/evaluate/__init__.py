"""Scores, always beside simple baselines."""

from gemcore.evaluate.classification import ClassificationScores
from gemcore.evaluate.tracking import Track, paper_ratio, track, track_controls

__all__ = ["ClassificationScores", "Track", "paper_ratio", "track", "track_controls"]
