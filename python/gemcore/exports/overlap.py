"""Which rows of an export have been read before.

Each way of telling gives every batch back with the places of its rows in the ledger.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Protocol

import numpy as np

from gemcore.checks import Floats, Ints
from gemcore.exports.hashing import Hashes, mixed
from gemcore.exports.ledger import REMEMBERED_ROWS, Extent, Ledger, Marks, opening_of, total_of
from gemcore.tables.blocks import Fault, changed_log
from gemcore.tables.times import NO_TIME, may_repeat

NEW, FORGOTTEN = -1, -2  # in place of a place

_WINDOW = 200  # rows at the end of an overlap that must agree
_MOST_TRIALS = 300
_ENOUGH_EVIDENCE, _MISMATCH = 7.0, 4.0  # in nats


class Marked(Protocol):
    marks: Marks


class OtherLog(Exception):
    pass


def all_new[B: Marked](batches: Iterator[B]) -> Iterator[tuple[B, Ints]]:
    return ((batch, np.full(len(batch.marks), NEW)) for batch in batches)


def time_tells(marks: Marks) -> bool:
    """Whether a stream has one row for each time, so that the time identifies the row."""
    timed = marks[marks["time"] != NO_TIME]
    slots = _slots(timed[~may_repeat(timed["time"])])
    return len(timed) > 0.9 * len(marks) and _distinct(slots) >= 0.999 * len(slots)


def rows_differ(marks: Marks) -> bool:
    return _distinct(_whole(marks)) > 0.9 * len(marks)


def same_log[B: Marked](
    batches: Iterator[B], ledger: Ledger, read: Extent
) -> tuple[Extent, Iterator[tuple[B, Ints]]]:
    """For an export that must begin with all the rows of the last one, unchanged but for blanks
    that have been filled. It is checked at once. The extent is of the batches that are left off."""
    known, passed = ledger.latest(), Extent()
    if not read.rows:
        raise OtherLog
    held: list[B] = []
    count, start = 0, max(0, read.rows - len(known))
    for batch in batches:
        if not count and len(batch.marks) and batch.marks["key"][0] != read.first:
            raise OtherLog
        count += len(batch.marks)
        passed.add(batch.marks) if count <= start else held.append(batch)
        if count >= read.rows:
            break
    else:
        raise changed_log()
    marks = np.concatenate([batch.marks for batch in held])[: read.rows - passed.rows]
    again, before = marks[start - passed.rows :], known[start - read.rows :]
    alike = again["key"] == before["key"]
    if (again["time"] != before["time"])[alike].any():
        raise OtherLog if again["time"][0] != before["time"][0] else changed_log()
    filled = alike & (again["blanks"] < before["blanks"])
    total = passed.total + total_of(marks) - total_of(again[filled]) + total_of(before[filled])
    if total % 2**64 != read.total:
        raise changed_log()
    placed = _placed(held, read.rows - passed.rows, ledger.rows, len(known))
    return passed, chain(placed, all_new(batches))


def by_time[B: Marked](
    batches: Iterator[B], ledger: Ledger, exact: bool
) -> Iterator[tuple[B, Ints]]:
    """Unless `exact`, a row with other values at a time that was read is that row, mended."""
    end, newest = ledger.rows, ledger.latest()["time"].max()
    forgotten, alike, unlike = ledger.forgotten(), 0, 0
    for batch in batches:
        marks, places = batch.marks, np.full(len(batch.marks), NEW)
        if len(marks) and marks["time"].min() <= newest:
            first = ledger.rows - len(known := ledger.latest())
            known, times = known[: max(0, end - first)], marks["time"]
            near = np.flatnonzero((known["time"] >= times.min()) & (known["time"] <= times.max()))
            places = _look_up(_contents(marks), _contents(known[near]), near + first)
            if not exact:
                mended = _look_up(_slots(marks), _slots(known[near]), near + first)
                claimed, claims = np.unique(mended, return_counts=True)
                tied = np.isin(mended, np.append(claimed[claims > 1], places))
                mended[tied | may_repeat(times) | (times == NO_TIME)] = NEW
                alike += int(np.sum(places >= 0))
                unlike += int(np.sum((places < 0) & (mended >= 0)))
                if unlike > max(alike, 20):
                    raise Fault(
                        "it has other values for times that were read before. If it is another "
                        "machine's log, give each machine a run of its own, or use --by"
                    )
                places = np.where(places < 0, mended, places)
        if not exact:
            places[forgotten(marks) & (places < 0)] = FORGOTTEN
        yield batch, places


def by_sequence[B: Marked](
    batches: Iterator[B], ledger: Ledger, openings: dict[int, int], live: bool
) -> Iterator[tuple[B, Ints]]:
    """Rows are held until it is clear where among them the rows that were read end.

    `openings` has the number of rows of each export that was read, by its opening.
    """
    marks, end = ledger.latest(), ledger.rows
    known, newest = _contents(marks), marks["time"].max()
    forgotten, oldest = ledger.forgotten(), marks["time"].min()
    whole = _whole(marks)
    held: list[B] = []
    count = passed = repeated = 0
    overlap = None
    for batch in batches:
        times, own = batch.marks["time"], _contents(batch.marks)
        if not count + passed:
            repeated = openings.get(opening_of(batch.marks), 0) if newest == NO_TIME else 0
        dated = len(own) and times.max() < oldest and forgotten(batch.marks).all()
        if not count and (dated or passed + len(own) <= repeated - len(known)):
            passed += len(own)
            yield batch, np.full(len(own), FORGOTTEN)
            continue
        held.append(batch)
        count += len(own)
        if not len(own) or (live and own[-1] != known[-1] and _whole(batch.marks)[-1] in whole):
            continue
        if live or count >= 2 * REMEMBERED_ROWS or NO_TIME < newest < times[-1]:
            overlap = _overlap(held, marks)
            if overlap <= count and (overlap or count + passed >= repeated):
                break
            overlap = None
    overlap = _overlap(held, marks) if overlap is None else overlap
    if repeated and count and not overlap:
        raise Fault("it begins like an export that was read before, but its rows have changed")
    yield from _placed(held, overlap, end, len(known))
    yield from all_new(batches)


def _overlap[B: Marked](held: list[B], known: Marks) -> int:
    """The rows from the first of `held` to the last of `known`; 0 if they do not meet."""
    rows = np.concatenate([known[:0], *(batch.marks for batch in held)])
    # Rows agree wholly, or in their inputs where a result was blank.
    new, old = (
        np.array([_whole(rows), _contents(rows)]),
        np.array([_whole(known), _contents(known)]),
    )
    evidence = np.array(list(map(_evidence, old)))
    best, most = 0, (0.0, 0)
    for end in sorted({*_likely_ends(new[0], old[0]), *_likely_ends(new[1], old[1])}):
        ours = slice(max(0, end - len(known)), min(end, len(rows)))
        theirs = slice(ours.start + len(known) - end, ours.stop + len(known) - end)
        near = [slice(max(part.start, part.stop - _WINDOW), part.stop) for part in (ours, theirs)]
        alike = new[:, near[0]] == old[:, near[1]]
        alike[1] &= rows["blanks"][near[0]] != known["blanks"][near[1]]
        agree = alike.any(axis=0)
        proof = evidence[:, near[1]][alike].sum() - _MISMATCH * np.sum(~agree)
        needed = _ENOUGH_EVIDENCE + (np.log(len(known)) if end > len(rows) else 0)
        if len(agree) and agree.mean() >= 0.5 and proof >= needed:
            merit = round(agree.mean(), 1), int(np.sum(new[1, ours] == old[1, theirs]))
            best, most = (end, merit) if merit > most else (best, most)
    return best


def _likely_ends(rows: Hashes, known: Hashes) -> Iterator[int]:
    """Three rows are tried at either edge, since one may have been mended."""
    for back, row in enumerate(known[:-4:-1]):
        yield from (np.flatnonzero(rows == row) + 1 + back)[:_MOST_TRIALS].tolist()
    for ahead, row in enumerate(rows[:3]):
        found = (len(known) - np.flatnonzero(known == row) + ahead).tolist()
        yield from found[:_MOST_TRIALS] + found[-_MOST_TRIALS:]


def _evidence(known: Hashes) -> Floats:
    """What it proves to meet each row again: little, if it is common or like the one before."""
    _, kinds, counts = np.unique(known, return_inverse=True, return_counts=True)
    evidence: Floats = -np.log((counts[kinds] - 1 + 1e-4) / len(known))
    evidence[1:][known[1:] == known[:-1]] = 0
    return evidence


def _placed[B: Marked](
    held: list[B], overlap: int, end: int, remembered: int
) -> Iterator[tuple[B, Ints]]:
    first = end - overlap
    for batch in held:
        places = first + np.arange(len(batch.marks))
        first += len(places)
        yield (
            batch,
            np.where(places >= end, NEW, np.where(places < end - remembered, FORGOTTEN, places)),
        )


def _slots(marks: Marks) -> Hashes:
    return mixed(
        mixed(np.zeros(len(marks), np.uint64), marks["time"].astype(np.uint64)),
        marks["stream"].astype(np.uint64),
    )


def _contents(marks: Marks) -> Hashes:
    return mixed(_slots(marks), marks["key"])


def _whole(marks: Marks) -> Hashes:
    return mixed(_contents(marks), marks["results"].astype(np.uint64))


def _distinct(hashes: Hashes) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)))) + bool(len(hashes))


def _look_up(wanted: Hashes, known: Hashes, places: Ints) -> Ints:
    if not len(known):
        return np.full(len(wanted), NEW)
    order = np.argsort(known, kind="stable")
    found = order[np.searchsorted(known[order], wanted).clip(max=len(known) - 1)]
    return np.where(known[found] == wanted, places[found], NEW)
