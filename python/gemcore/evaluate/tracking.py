"""Scores for optimisers on drifting problems, and the controls to report beside them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checks import Bools, Floats

if TYPE_CHECKING:
    from gemcore.optimize import StreamOptimizer
    from gemcore.problems import Batch, DriftingProblem

_RECENT_ROWS, _ELITE_ROWS = 200, 10


@dataclass(frozen=True)
class Track:
    """The true error of each batch's recommendation."""

    errors: Floats
    by_generation: Floats
    """The error of each generation's best point, with a row per batch."""
    last: Bools
    """Whether a batch is the last of its environment."""
    changed: Bools
    """Whether a batch's landscape differs from that of the batch before."""
    alarms: Bools

    @property
    def offline_error(self) -> float:
        return float(self.errors[self.last].mean())

    @property
    def online_error(self) -> float:
        return float(self.by_generation.mean())

    @property
    def tracking_error(self) -> float:
        return float(self.errors.mean())

    def detections(self, within: int = 2) -> int:
        """How many changes got an alarm of their own in their first `within` batches."""
        unused = self.alarms.copy()
        for change in np.flatnonzero(self.changed):
            unused[change + np.flatnonzero(unused[change : change + within])[:1]] = False
        return int(self.alarms.sum() - unused.sum())


def track(optimizer: StreamOptimizer, batches: Iterable[Batch]) -> Track:
    """Tell `optimizer` each batch's rows, and nothing else, and score what it recommends."""
    steps = []
    for batch in batches:
        update = optimizer.tell(batch.X, batch.y)
        best = optimizer.recommend()
        steps.append((batch, np.vstack([best.trace, best.x]), update.drifted))
    return _score(steps)


def track_controls(problem: DriftingProblem, batches: Iterable[Batch]) -> dict[str, Track]:
    """The centre of the box, the best of the last 200 rows, and the mean of their best 10."""
    steps: dict[str, list[tuple[Batch, Floats, bool]]] = {}
    X, y = np.empty((0, problem.dimension)), np.empty(0)
    for batch in batches:
        X, y = np.vstack([X, batch.X])[-_RECENT_ROWS:], np.append(y, batch.y)[-_RECENT_ROWS:]
        elite = X[np.argsort(y)[:_ELITE_ROWS]]
        points = {
            "centre": np.mean(problem.bounds, axis=1),
            "best row": elite[0],
            "elite mean": elite.mean(axis=0),
        }
        for name, point in points.items():
            steps.setdefault(name, []).append((batch, np.array([point, point]), False))
    return {name: _score(made) for name, made in steps.items()}


def paper_ratio(errors: ArrayLike, published: ArrayLike) -> float:
    """The geometric mean of errors over published ones, each ratio floored at 0.1."""
    ratios = np.maximum(np.asarray(errors) / np.asarray(published), 0.1)
    return float(np.exp(np.log(ratios).mean()))


def _score(steps: list[tuple[Batch, Floats, bool]]) -> Track:
    """Each step's points are its generations' best, then its recommendation."""
    errors = np.array([batch.landscape.error(points) for batch, points, _ in steps])
    landscapes = [batch.landscape for batch, _, _ in steps]
    return Track(
        errors=errors[:, -1],
        by_generation=errors[:, :-1],
        last=np.array([batch.last for batch, _, _ in steps]),
        changed=np.array([False] + [a is not b for a, b in itertools.pairwise(landscapes)]),
        alarms=np.array([alarm for _, _, alarm in steps]),
    )
