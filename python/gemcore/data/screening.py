"""Readings that are no readings: codes for a missing value, a stopped plant, and a frozen meter."""

from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats

# What loggers and historians write in place of a reading, with either sign.
CODES = np.sort(
    [
        *(10.0**digits - last for digits in range(2, 10) for last in (1, 0.1, 0.01)),
        999.25,
        32767,
        32768,
        65535,
    ]
)
# The ranges that count as those, and one for an overflow.
_CODES_FROM, _CODES_TO = np.append(CODES, 1e30) * (1 - 1e-7), np.append(CODES * (1 + 1e-7), np.inf)
_FAR, _ABSURD = 3.0, 1e3  # in ranges of the other values
_OFF, _RUNNING = 0.05, 0.15  # shares of a column's usual size
_COINCIDENCE = 0.9
_FROZEN_ROWS, _RARE = 6, 0.05
_LEAST_ROWS = 10


class Findings(NamedTuple):
    coded_x: Bools
    coded_y: Bools
    stopped: Bools
    """By row."""
    frozen: Bools
    """By row and target."""

    @classmethod
    def of(cls, x: Floats, targets: Floats, settings: list[int]) -> Findings | None:
        """For rows in their order. None if all is well."""
        coded_x, coded_y = _coded(x, any_value=True), _coded(targets, any_value=False)
        if is_coded := bool(np.count_nonzero(coded_x) or np.count_nonzero(coded_y)):
            x, targets = np.where(coded_x, np.nan, x), np.where(coded_y, np.nan, targets)
        stopped = _stopped(x, targets[:, 0], settings)
        frozen = np.array([_frozen(x, y, stopped) for y in targets.T]).T
        is_faulty = is_coded or np.count_nonzero(stopped) or np.count_nonzero(frozen)
        return cls(coded_x, coded_y, stopped, frozen) if is_faulty else None

    def part(self, rows: slice) -> Findings:
        return Findings(*(each[rows] for each in self))

    def faulty(self) -> Bools:
        """The rows that would mislead a model which had learned them."""
        return np.asarray(self.coded_x.any(axis=1) | self.coded_y.any(axis=1) | self.stopped)


def _coded(values: Floats, any_value: bool) -> Bools:
    """A code lies far outside the other values of its column.

    With `any_value`, so does any that is repeated and absurdly far. An outcome like that may be a
    penalty that the user has logged on purpose.
    """
    found = np.zeros(values.shape, bool)
    if core.largest_size(values) < CODES[0]:
        return found
    ends = core.summarise_columns(values)[:2]
    are_codes = _is_code(ends)
    is_suspect = are_codes[0] | are_codes[1]
    if any_value:
        is_suspect |= ends[1] - ends[0] > _ABSURD
    for at in is_suspect.nonzero()[0].tolist():
        column = values[:, at]
        suspects = _is_code(column)
        if any_value:
            extremes = (column == end for end in ends[:, at])
            suspects |= (
                sum(
                    (end for end in extremes if 1 < np.count_nonzero(end) < len(end) / 2),
                    np.zeros(len(column)),
                )
                > 0
            )
        rest = column[~suspects & ~np.isnan(column)]
        if len(rest) >= 3 and suspects.any() and (span := np.ptp(rest) or 0.1 * abs(rest[0])):
            beyond = np.maximum(rest.min() - column, column - rest.max())
            found[:, at] = suspects & (beyond > span * np.where(_is_code(column), _FAR, _ABSURD))
    return found


def _is_code(values: Floats) -> Bools:
    sizes = np.abs(values)
    return np.asarray(_CODES_FROM.searchsorted(sizes) > _CODES_TO.searchsorted(sizes))


def _off(values: Floats) -> Bools | None:
    """The rows in which a quantity is all but zero, if it is otherwise well away from zero."""
    sizes = np.abs(values)
    if not np.fmin.reduce(sizes) < _OFF * np.fmax.reduce(sizes):
        return None
    ordered = np.sort(sizes)[: len(sizes) - core.count_missing(sizes)]
    usual = ordered[max(len(ordered) - 3 - len(ordered) // 50, 0)]
    running = ordered[ordered.searchsorted(_OFF * usual) :]
    if (
        not _LEAST_ROWS <= len(running) < len(ordered)
        or running[len(running) // 20] < _RUNNING * usual
    ):
        return None
    return np.asarray(sizes < _OFF * usual)


def _stopped(x: Floats, y: Floats, settings: list[int]) -> Bools:
    """A plant has stopped where the outcome and a setting, such as a flow, fall to zero."""
    stopped = np.zeros(len(y), bool)
    if (idle := _off(y)) is None or core.has_ties(y[~idle & ~np.isnan(y)]):
        return stopped
    for at in settings:
        if (off := _off(x[:, at])) is not None:
            both = np.count_nonzero(off & idle)
            if (
                both >= _COINCIDENCE * np.count_nonzero(off & ~np.isnan(y))
                and 2 * both > idle.sum()
            ):
                stopped |= off
    return stopped


def _frozen(x: Floats, y: Floats, stopped: Bools) -> Bools:
    """A meter is frozen while it repeats a value that is otherwise rare, though the inputs move.

    The first reading of such a run stands. A penalty, which is above all other readings, does too.
    """
    frozen = np.zeros(len(y), bool)
    if np.count_nonzero(y[1:] == y[:-1]) < _FROZEN_ROWS - 1:
        return frozen
    (rows,) = (~np.isnan(y) & ~stopped).nonzero()
    (starts,) = (np.diff(y[rows], prepend=np.nan) != 0).nonzero()
    lengths, values = np.diff(starts, append=len(rows)), y[rows[starts]]
    if len(starts) < _LEAST_ROWS:
        return frozen
    distinct, which = np.unique(values, return_inverse=True)
    # A value that also comes in short runs is one of the few that the outcome takes.
    short = np.bincount(which, lengths < _FROZEN_ROWS)
    is_rare = (short[which] <= _RARE * len(starts)) & (len(distinct) >= _LEAST_ROWS)
    for run in np.flatnonzero((lengths >= _FROZEN_ROWS) & is_rare & (values < distinct[-1])):
        own = rows[starts[run] : starts[run] + lengths[run]]
        if (np.nan_to_num(x[own[1:]]) != np.nan_to_num(x[own[0]])).any():
            frozen[own[1:]] = True
    return frozen
