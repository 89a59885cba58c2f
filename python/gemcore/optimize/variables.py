"""The kinds of setting, and what users may say of their ranges."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Tree
from gemcore.checks import Floats, check_number, distinct_values
from gemcore.data.scales import Scale
from gemcore.data.targets import LARGEST_VALUE


@dataclass(frozen=True)
class Integer:
    """A setting that takes whole values. An end that is None comes from the rows seen."""

    low: int | None = None
    high: int | None = None


@dataclass(frozen=True)
class Real:
    """A numeric setting. An end that is None comes from the rows seen.

    With a `step`, it takes only the values `low`, `low + step` and so on; multiples of `step` if
    `low` is None. With `log`, its ratios matter and not its differences, and `low` must be above 0.
    """

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    step: float | None = None
    log: bool = False


@dataclass(frozen=True)
class Categorical:
    """A setting that takes one of `choices` or, if that is None, of the values seen."""

    choices: Iterable[Hashable] | None = None


class Domain(NamedTuple):
    """One entry of `bounds`, checked. An infinite end stands for one that the rows decide."""

    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    categorical: bool = False
    choices: list[Hashable] | None = None
    step: float | None = None
    log: bool = False

    @classmethod
    def of(cls, name: Hashable, entry: Any) -> Domain:
        if isinstance(entry, Categorical):
            if entry.choices is None:
                return cls(categorical=True)
            choices = distinct_values(f"the choices of {name!r}", list(entry.choices))
            if isinstance(entry.choices, str) or not choices:
                raise ValueError(f"the choices of {name!r} must be a list with at least one value")
            return cls(categorical=True, choices=choices)
        if isinstance(entry, Real):
            return cls._real(name, entry)
        whole = isinstance(entry, Integer)
        low, high = interval(f"bounds of {name!r}", (entry.low, entry.high) if whole else entry)
        if whole and np.ceil(low) > np.floor(high):
            raise ValueError(f"bounds of {name!r} are ({low}, {high}), which hold no whole number")
        return cls(low, high, whole)

    @classmethod
    def _real(cls, name: Hashable, entry: Real) -> Domain:
        low, high = interval(f"bounds of {name!r}", (entry.low, entry.high))
        if entry.log and (entry.step is not None or low <= 0):
            raise ValueError(
                f"{name!r} has a log scale, so it needs a low end above 0, and no step"
            )
        step = (
            None
            if entry.step is None
            else check_number(f"the step of {name!r}", entry.step, 1e-100)
        )
        return cls(low, high, step=step, log=bool(entry.log))

    @property
    def is_on_grid(self) -> bool:
        """Whether the model sees it as a whole number."""
        return self.whole or self.step is not None

    @property
    def scale(self) -> Scale | None:
        if self.step:
            return Scale(self.low if math.isfinite(self.low) else 0.0, self.step)
        return Scale.logarithmic(self.low) if self.log else None

    def config(self) -> Tree:
        if self.categorical:
            return {"kind": "category", "choices": self.choices}
        low, high = (None if math.isinf(end) else end for end in (self.low, self.high))
        if self.whole:
            return {"kind": "integer", "low": low, "high": high}
        return {"kind": "number", "low": low, "high": high, "step": self.step, "log": self.log}


def entry_from(config: Tree) -> Any:
    """The entry of `bounds` that gives this `Domain.config`."""
    if config["kind"] == "category":
        return Categorical(config["choices"])
    ends = config["low"], config["high"]
    if config["kind"] == "integer":
        return Integer(*ends)
    return Real(*ends, step=config.get("step"), log=config.get("log", False))


class Setting(NamedTuple):
    name: Hashable
    columns: list[int]
    """Its one column, or one for each of its categories."""
    domain: Domain
    categories: list[Hashable] | None

    @property
    def is_bounded(self) -> bool:
        return bool(self.domain.choices) or math.isfinite(self.domain.high - self.domain.low)

    def read(self, x: Floats) -> NDArray[Any]:
        if self.categories is not None:
            choices = np.fromiter(self.categories, dtype=object)
            return np.asarray(choices[x[:, self.columns].argmax(axis=1)])
        values = x[:, self.columns[0]]
        return np.rint(values).astype(np.int64) if self.domain.whole else values

    def value_in(self, point: list[float]) -> Any:
        """None if it is missing."""
        if math.isnan(value := point[self.columns[0]]):
            return None
        is_plain = self.categories is None and not self.domain.whole
        return value if is_plain else self.read(np.array([point])).item()


def interval(what: str, pair: Any) -> tuple[float, float]:
    """A (low, high) pair, with None as an open end."""
    try:
        low, high = (None, None) if pair is None else pair
    except TypeError, ValueError:
        raise ValueError(f"{what} are {pair!r}; they must be a (low, high) pair") from None
    ends = -LARGEST_VALUE, LARGEST_VALUE
    low = -math.inf if low is None else check_number(f"the low end of the {what}", low, *ends)
    high = math.inf if high is None else check_number(f"the high end of the {what}", high, *ends)
    if low > high:
        raise ValueError(f"{what} are ({low}, {high}); low must not be above high")
    return low, high
