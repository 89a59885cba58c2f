"""Scores, always beside simple baselines."""

from gemcore.evaluate.classification import ClassificationScores
from gemcore.evaluate.loop import LoopScore, OptimizerPolicy, Policy, closed_loop
from gemcore.evaluate.regression import RegressionScores
from gemcore.evaluate.tracking import Track, paper_ratio, track, track_controls

__all__ = [
    "ClassificationScores",
    "LoopScore",
    "OptimizerPolicy",
    "Policy",
    "RegressionScores",
    "Track",
    "closed_loop",
    "paper_ratio",
    "track",
    "track_controls",
]
