"""Scores, always beside simple baselines."""

from gemcore.evaluate.classification import ClassificationScores

__all__ = ["ClassificationScores"]
