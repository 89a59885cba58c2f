"""An endless labelled stream whose concept drifts."""

from collections.abc import Iterator

import numpy as np

from gemcore.checks import Floats, Ints, check_choice, check_integer, check_number, check_seed

_CLUSTERS_PER_CLASS = 3
_SEPARATION = 6.0  # the typical distance between two clusters, in standard deviations


class DriftingClasses:
    """Classes made of Gaussian clusters that take new places every `period` rows.

    Parameters
    ----------
    features, classes : int
    drift : {"abrupt", "gradual", "incremental", "none"}
        The clusters jump; or rows come more and more often from the next concept; or the
        clusters glide to their next places; or they stay.
    period : int
        Rows from one concept to the next.
    noise : float
        The share of labels that are drawn again at random.
    imbalance : float
        How many times more common the first class is than the last.
    persistence : float
        The chance that a row keeps the class of the row before it.
    seed : int, optional

    Examples
    --------
    >>> X, y = DriftingClasses(features=4, classes=3, seed=0).take(1000)
    >>> X.shape, y.shape
    ((1000, 4), (1000,))
    """

    def __init__(
        self,
        features: int = 10,
        classes: int = 2,
        *,
        drift: str = "abrupt",
        period: int = 5000,
        noise: float = 0.0,
        imbalance: float = 1.0,
        persistence: float = 0.0,
        seed: int | None = None,
    ) -> None:
        self.features = check_integer("features", features, 1)
        self.classes = check_integer("classes", classes, 2)
        self.drift = check_choice("drift", drift, ("abrupt", "gradual", "incremental", "none"))
        self.period = check_integer("period", period, 1)
        self.noise = check_number("noise", noise, 0, 1)
        self.persistence = check_number("persistence", persistence, 0, 1)
        self.seed = check_seed(seed)
        self.position = 0
        shares = np.geomspace(check_number("imbalance", imbalance, 1), 1, self.classes)
        self._class_edges = np.cumsum(shares / shares.sum())[:-1]
        self._last_class = 0
        # One generator for each kind of draw, so that the rows do not depend on the batch sizes.
        self._uniform, self._normal = np.random.default_rng(self.seed).spawn(2)

    def take(self, rows: int) -> tuple[Floats, Ints]:
        """The next `rows` rows and their labels, which count from 0."""
        rows = check_integer("rows", rows, 0)
        fresh, keep, cluster, early, corrupt, wrong = self._uniform.random((rows, 6)).T
        labels = self._sticky_classes(fresh, keep)
        clusters = labels * _CLUSTERS_PER_CLASS + (cluster * _CLUSTERS_PER_CLASS).astype(np.int64)
        X = self._normal.standard_normal((rows, self.features))
        concepts, progress = np.divmod(self.position + np.arange(rows), self.period)
        blend = self._share_of_next_concept(progress / self.period, early)[:, None]
        for concept in np.unique(concepts).tolist():
            part = slice(*np.searchsorted(concepts, [concept, concept + 1]))
            X[part] += (1 - blend[part]) * self._centres(concept)[clusters[part]]
            X[part] += blend[part] * self._centres(concept + 1)[clusters[part]]
        self.position += rows
        return X, np.where(corrupt < self.noise, self._class_at(wrong), labels)

    def batches(self, rows: int, size: int = 500) -> Iterator[tuple[Floats, Ints]]:
        """The next `rows` rows, `size` at a time."""
        for start in range(0, rows, check_integer("size", size, 1)):
            yield self.take(min(size, rows - start))

    def _class_at(self, quantiles: Floats) -> Ints:
        return np.searchsorted(self._class_edges, quantiles)

    def _sticky_classes(self, fresh: Floats, keep: Floats) -> Ints:
        drawn = np.append(self._last_class, self._class_at(fresh))
        source = np.arange(len(drawn)) * np.append(True, keep >= self.persistence)
        labels: Ints = drawn[np.maximum.accumulate(source)]
        self._last_class = int(labels[-1])
        return labels[1:]

    def _share_of_next_concept(self, progress: Floats, chance: Floats) -> Floats:
        if self.drift == "incremental":
            return progress
        if self.drift == "gradual":
            return (chance < 2 * progress - 1).astype(np.float64)
        return np.zeros_like(progress)

    def _centres(self, concept: int) -> Floats:
        rng = np.random.default_rng([self.seed, 0 if self.drift == "none" else concept])
        shape = (self.classes * _CLUSTERS_PER_CLASS, self.features)
        return rng.normal(scale=_SEPARATION / np.sqrt(2 * self.features), size=shape)
