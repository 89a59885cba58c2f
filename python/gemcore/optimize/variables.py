"""The kinds of setting, and what users may say of their ranges."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Tree
from gemcore.checks import Floats, check_number, distinct_values
from gemcore.data.targets import LARGEST_VALUE


@dataclass(frozen=True)
class Integer:
    """A setting that takes whole values. An end that is None comes from the rows seen."""

    low: int | None = None
    high: int | None = None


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

    @classmethod
    def of(cls, name: Hashable, entry: Any) -> "Domain":
        if isinstance(entry, Categorical):
            if entry.choices is None:
                return cls(categorical=True)
            choices = distinct_values(f"the choices of {name!r}", list(entry.choices))
            if isinstance(entry.choices, str) or not choices:
                raise ValueError(f"the choices of {name!r} must be a list with at least one value")
            return cls(categorical=True, choices=choices)
        whole = isinstance(entry, Integer)
        low, high = interval(f"bounds of {name!r}", (entry.low, entry.high) if whole else entry)
        if whole and np.ceil(low) > np.floor(high):
            raise ValueError(f"bounds of {name!r} are ({low}, {high}), which hold no whole number")
        return cls(low, high, whole)

    def config(self) -> Tree:
        if self.categorical:
            return {"kind": "category", "choices": self.choices}
        low, high = (None if math.isinf(end) else end for end in (self.low, self.high))
        return {"kind": "integer" if self.whole else "number", "low": low, "high": high}


def entry_from(config: Tree) -> Any:
    """The entry of `bounds` that gives this `Domain.config`."""
    if config["kind"] == "category":
        return Categorical(config["choices"])
    ends = config["low"], config["high"]
    return Integer(*ends) if config["kind"] == "integer" else ends


class Setting(NamedTuple):
    name: Hashable
    columns: list[int]
    """Its one column, or one for each of its categories."""
    domain: Domain
    categories: list[Hashable] | None

    def read(self, x: Floats) -> NDArray[Any]:
        if self.categories is not None:
            choices = np.fromiter(self.categories, dtype=object)
            return np.asarray(choices[x[:, self.columns].argmax(axis=1)])
        values = x[:, self.columns[0]]
        return np.rint(values).astype(np.int64) if self.domain.whole else values


def interval(what: str, pair: Any) -> tuple[float, float]:
    """A (low, high) pair, with None as an open end."""
    try:
        low, high = (None, None) if pair is None else pair
    except (TypeError, ValueError):
        raise ValueError(f"{what} are {pair!r}; they must be a (low, high) pair") from None
    ends = -LARGEST_VALUE, LARGEST_VALUE
    low = -math.inf if low is None else check_number(f"the low end of the {what}", low, *ends)
    high = math.inf if high is None else check_number(f"the high end of the {what}", high, *ends)
    if low > high:
        raise ValueError(f"{what} are ({low}, {high}); low must not be above high")
    return low, high
