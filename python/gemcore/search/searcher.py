"""What every ask/tell searcher has in common."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checks import Floats


@runtime_checkable
class Searcher(Protocol):
    """A minimiser whose caller owns the loop. Any object with these three methods is one."""

    def ask(self) -> Floats:
        """The next points to evaluate, one to a row; no rows once the search has ended."""
        ...

    def tell(self, values: Floats, /) -> None:
        """Take the values of the points last asked for. Lower is better."""
        ...

    def restart(self, severity: float, /) -> None:
        """Begin a search on a changed objective, such as the next window of a stream.

        Earlier values no longer count. `severity` runs from 0 (no drift) to 1 (all has changed).
        """
        ...


def check_values(name: str, values: ArrayLike, count: int) -> Floats:
    """One real number for each of `count` points. NaN and infinities are allowed."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be real numbers, not {values!r:.80}")
    if array.shape != (count,) and array.shape != (count, 1):
        raise ValueError(
            f"{name} have shape {array.shape}; there must be one for each of the {count} points"
        )
    return array.astype(np.float64, copy=False).reshape(count)


def best_index(values: Floats) -> int:
    """Where the lowest value is. NaN ranks worst."""
    index = int(values.argmin())
    return index if values[index] == values[index] else int(values.argsort(kind="stable")[0])


def improves(value: float, incumbent: float) -> bool:
    """Whether `value` ranks before `incumbent`. NaN ranks worst."""
    return value < incumbent or (incumbent != incumbent and value == value)
