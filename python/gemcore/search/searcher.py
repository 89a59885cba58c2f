"""What every ask/tell searcher has in common."""

import math
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from gemcore.checks import Floats, as_floats

MAX_BOUND = 1e300  # sums of a few coordinates must not overflow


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


def check_box(bounds: ArrayLike) -> Floats:
    """The lower and the upper bounds, as two rows."""
    cells = np.asarray(bounds, dtype=object)
    if cells.ndim != 2:
        raise ValueError(f"bounds is {bounds!r:.60}; it must be a list of (low, high) pairs")
    if any(cell is None or cell in (-math.inf, math.inf) for cell in cells.flat):
        raise ValueError("bounds must be finite: the search starts from all over the box")
    pairs = as_floats("bounds", bounds)
    if pairs.shape[1] != 2 or not len(pairs):
        raise ValueError(f"bounds has shape {pairs.shape}; it must be a list of (low, high) pairs")
    for index, (low, high) in enumerate(pairs.tolist()):
        if not low <= high:
            raise ValueError(f"bounds of {index} are ({low}, {high}); they must be (low, high)")
    box = pairs.T.copy()
    if np.abs(box).max() > MAX_BOUND:
        raise ValueError(f"bounds must lie between {-MAX_BOUND} and {MAX_BOUND}")
    return box


def check_start(x0: ArrayLike, box: Floats) -> Floats:
    start = as_floats("x0", x0)
    if start.shape != box[0].shape:
        raise ValueError(f"x0 has shape {start.shape}; the bounds need {box[0].shape}")
    for index in np.flatnonzero(~((box[0] <= start) & (start <= box[1]))):
        low, high = box[:, index]
        raise ValueError(f"x0[{index}] is {start[index]}; it must be from {low} to {high}")
    return start.copy()


def check_values(name: str, values: ArrayLike, count: int) -> Floats:
    """One real number for each of `count` points. NaN and infinities are allowed."""
    array = np.asarray(values)
    if array.shape == (count,) and array.dtype == np.float64:
        return array
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be real numbers, not {values!r:.80}")
    if array.shape[:1] != (count,) or array.size != count:
        raise ValueError(
            f"{name} have shape {array.shape}; there must be one for each of the {count} points"
        )
    return array.astype(np.float64).reshape(count)


def from_unit_cube(unit: Floats, box: Floats) -> Floats:
    points: Floats = box[0] + (box[1] - box[0]) * unit
    np.minimum(points, box[1], out=points)  # against rounding
    return points


def lowest(values: Floats) -> tuple[int, float, int]:
    """Where the lowest value is, that value, and how many values are NaN, which ranks worst."""
    index = int(values.argmin())  # the first NaN, if there is one
    value = values.item(index)
    if not math.isnan(value):
        return index, value, 0
    index = int(values.argsort(kind="stable")[0])
    return index, values.item(index), int(np.isnan(values).sum())


def improves(value: float, incumbent: float) -> bool:
    """Whether `value` ranks before `incumbent`. NaN ranks worst."""
    return value < incumbent or (math.isnan(incumbent) and not math.isnan(value))
