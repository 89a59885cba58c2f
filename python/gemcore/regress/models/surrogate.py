"""What a member of the ensemble is fitted from, and what it must offer."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Bools, Floats, Ints
from gemcore.data.observations import Observations, without_outliers
from gemcore.data.summary import Summary
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.parameters import GemParameters

_USUAL_BATCH = 50
_SUSPECT_SHARE = 0.2  # of a column's variance, in one row


@dataclass
class TrainingSet:
    """The rows that one target is fitted to, newest first: the regime's own, then borrowed ones."""

    x: Floats
    y: Floats
    source: Floats
    """0 for the regime's own rows; borrowed rows are numbered by the regime that they came from."""
    staleness: Floats
    """The share of y's variance by which a row's regime differs from the present one."""
    count: Floats
    """How many readings each y is the mean of."""

    @classmethod
    def from_cache(cls, cache: Fields, width: int) -> TrainingSet:
        x = cache.array("x", None, None)
        if not x.size or x.shape[1] > width:
            raise ValueError("the training rows do not fit the columns")
        return cls(
            x, *(cache.array(name, len(x)) for name in ("y", "source", "staleness", "count"))
        )

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: slice | Ints | Bools) -> TrainingSet:
        return TrainingSet(
            self.x[which],
            self.y[which],
            self.source[which],
            self.staleness[which],
            self.count[which],
        )

    def without_outlying_inputs(self) -> TrainingSet:
        """One spike in a column would squeeze all its other values together."""
        columns = Summary.of(self.x)
        farthest = np.maximum(columns.high - columns.mean, columns.mean - columns.low)
        suspects = farthest**2 > _SUSPECT_SHARE * columns.present * columns.spread**2
        if not suspects.any():
            return self
        kept = np.ones(len(self), dtype=bool)
        for column in self.x.T[suspects & (columns.spread > 0)]:
            kept &= without_outliers(column) | np.isnan(column)
        return self if kept.all() or not kept.any() else self[kept]


class FitContext(NamedTuple):
    """The circumstances of one fit."""

    parameters: GemParameters
    related: list[Observations]
    """The rows of the most relevant earlier regimes."""
    box: Floats
    """The width of each column's bounds; infinite if it has none."""
    new_rows: int
    """Since the last fit."""
    changed: bool
    """Whether a new regime has just begun."""
    seed: int
    threads: int

    @property
    def novelty(self) -> float:
        """From 0 to 1: how much there is to learn, and so how hard to work."""
        return min(self.new_rows / _USUAL_BATCH, 1)

    @property
    def chance(self) -> float:
        """A number from 0 to 1, spread evenly over the fits, for work that is done now and then."""
        return (self.seed * 0x9E3779B97F4A7C15 % 2**64) / 2**64


@dataclass(frozen=True)
class Surrogate:
    """A member of the ensemble. It needs a `name` and `fit`; the rest is optional."""

    name: ClassVar[str]
    """In checkpoints, so it never changes."""
    version: ClassVar[int] = 1
    """Of what `hyperparameters` gives."""

    mean: MeanFunction

    @classmethod
    def fit(
        cls, rows: TrainingSet, prior: MeanFunction | None, learned: Tree, context: FitContext
    ) -> Self | None:
        """None if the rows are too few.

        `prior` is its last mean or, after a change, that of the most relevant earlier regime.
        `learned` is its last `hyperparameters`, or empty.
        """
        raise NotImplementedError

    def mean_to_search(self) -> MeanFunction:
        return self.mean

    def promising_points(self) -> list[Floats]:
        """Matrices of points for a search to start from."""
        return []

    def hyperparameters(self) -> Tree:
        """What it has learned that one fit to its rows would not give back."""
        return {}

    @classmethod
    def read(cls, arrays: Fields, version: int) -> Tree:
        """The `hyperparameters` in a checkpoint, checked."""
        return {}

    def cache(self) -> Tree:
        return {"mean": self.mean.cache()}

    @classmethod
    def from_cache(cls, cache: Fields, learned: Tree, width: int) -> Self:
        return cls(MeanFunction.from_cache(cache.part("mean"), width))


@dataclass(frozen=True)
class Lead(Surrogate):
    """The first member, which says how unsure the ensemble is and which rows the others get."""

    held_out: Floats
    """An estimate of the error on each row, had the row been left out."""
    unit: float
    """The standard deviation of the outcome, under the warp of `mean`."""
    flexibility: float
    """The share of the rows' degrees of freedom that the fit uses up."""

    @classmethod
    def fit_and_screen(
        cls, rows: TrainingSet, prior: MeanFunction | None, learned: Tree, context: FitContext
    ) -> tuple[Self, TrainingSet]:
        """As `fit`, with the rows that it finds neither outlying nor stale."""
        raise NotImplementedError

    def std(self, x: Floats, threads: int) -> Floats:
        """The uncalibrated standard deviation of a reading at each row, in `unit`s."""
        raise NotImplementedError

    def covariance(self, x: Floats) -> Floats:
        """Of the mean among a few points, in squared `unit`s. By default they are independent."""
        same = (x[:, None] == x).all(axis=2)
        return np.asarray(same * self.flexibility * self.std(x, threads=1) ** 2)

    @property
    def is_settled(self) -> bool:
        """Whether more fits to rows of the same kind would change it little."""
        return True

    def after_calm(self, rows: int) -> Self:
        """Once so many rows have gone by that held nothing new."""
        return self

    def cache(self) -> Tree:
        return super().cache() | {
            "held_out": self.held_out,
            "unit": self.unit,
            "flexibility": self.flexibility,
        }

    @staticmethod
    def _shared_fields(cache: Fields, width: int) -> tuple[MeanFunction, Floats, float, float]:
        mean, held_out = (
            MeanFunction.from_cache(cache.part("mean"), width),
            cache.array("held_out", None),
        )
        if not len(held_out):
            raise ValueError("a model has no rows")
        return mean, held_out, cache.number("unit"), cache.number("flexibility")
