"""The time of each row: which columns tell it, and whether their day or month comes first."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

from gemcore.checkpoint import Fields
from gemcore.checks import Floats, Ints
from gemcore.tables.arrays import to_floats
from gemcore.tables.blocks import Block, TableError
from gemcore.tables.catalog import Catalog
from gemcore.tables.columns import TIME_WORDS, is_named_time, name_words
from gemcore.tables.spelling import is_number, parse_number, shown
from gemcore.tables.times import (
    DAY,
    NO_TIME,
    Stamps,
    parse_stamps,
    stamps_of_numbers,
    swap_day_and_month,
    usual_date,
)

Direction = Literal["forward", "backward", "mixed"]


@dataclass
class Clock:
    columns: list[str] = field(default_factory=list)  # a stamp, or a date and a time of day
    dated: bool = False
    day_first: bool = False
    certainty: Literal["", "guess", "proof"] = ""  # of `day_first`
    last: int = NO_TIME
    usual: float | None = None  # the `usual_date` of the first rows, if they hold numbers

    @classmethod
    def of(cls, table: Catalog, named: list[str], ignored: Collection[str], dates: str) -> Clock:
        """With no columns named: the first time stamp whose rows are in an order."""
        found = cls([table.column(name).name for name in named])
        if not named:
            candidates = [cls(names) for names in _candidates(table, ignored)]
            usable = (clock for clock in candidates if clock._suits(table))
            found = next(usable, found)
        elif table.sample.lines and not found._can_read(table):
            cell = table.cells(named[0], table.sample)[0].as_py()
            raise TableError(f"{table.name}: {named[0]!r} holds no times, but {shown(str(cell))}")
        if found.columns:
            found.dated = found.stamps(table, table.sample).dated
            cells = table.cells(found.columns[0], table.sample).drop_null()
            if len(cells) and _are_numbers(cells):
                found.usual = usual_date(numbers_of(cells, table.column(found.columns[0]).decimal))
            first = cells[:1].to_pylist()
            found.day_first = "." in str(first)[:6] or table.dialect.delimiter == ";"
        if dates:
            found.day_first, found.certainty = dates == "day-first", "proof"
        return found

    @classmethod
    def resumed(cls, state: Fields) -> Clock:
        state.items("columns", str)
        state.integer("last", NO_TIME, 2**62)
        return state.record(cls)

    def stamps(self, table: Catalog, block: Block) -> Stamps:
        if not self.columns:
            none = np.full(len(block.lines), NO_TIME)
            return Stamps(none, none, False)
        date, *of_day = (
            stamps_of(table.cells(name, block), table.column(name).decimal, usual)
            for name, usual in zip(self.columns, (self.usual, 0.0), strict=False)
        )
        if not of_day:
            return date
        clock = of_day[0].day_first
        whole = [
            np.where((day == NO_TIME) | (clock == NO_TIME), NO_TIME, day + clock % DAY)
            for day in date[:2]
        ]
        return Stamps(whole[0], whole[1], date.dated)

    def reading(self, stamps: Stamps) -> Ints:
        return stamps.day_first if self.day_first else stamps.month_first

    def learn(self, stamps: Stamps) -> bool:
        """Settle the order of day and month. True if earlier stamps prove to have been misread."""
        if stamps.day_first is stamps.month_first or np.array_equal(*stamps[:2]):
            return False
        own, other = stamps[:2] if self.day_first else stamps[1::-1]
        own_fails, other_fails = int(np.sum(own == NO_TIME)), int(np.sum(other == NO_TIME))
        guessed = self.certainty == "guess"
        swapped = int(swap_day_and_month(np.array([self.last]))[0]) if guessed else self.last
        if self.certainty == "proof":  # one mistyped date proves nothing
            turn = own_fails - other_fails > max(len(own) / 2, 5)
        elif own_fails != other_fails:
            turn, self.certainty = own_fails > other_fails, "proof"
        else:
            turn, self.certainty = _travel(swapped, other) < _travel(self.last, own), "guess"
        if turn:
            self.day_first, self.last = not self.day_first, swapped
        return bool(turn) and guessed

    def read(self, table: Catalog, block: Block) -> Ints:
        """For a clock whose earlier times are not kept."""
        self.learn(stamps := self.stamps(table, block))
        return self.reading(stamps)

    def direction(self, table: Catalog) -> Direction:
        """Of the first rows. Stamps that only jitter run forward."""
        times = Clock(**vars(self)).read(table, table.sample)
        times = times[times != NO_TIME]
        steps = np.diff(times)
        back, forward = -steps[steps < 0], np.count_nonzero(steps > 0)
        if len(back) > 4 * forward and times[-1] < times[0]:
            return "backward"
        scattered = len(back) > max(2, 0.1 * len(steps)) and back.mean() > 0.1 * np.ptp(times)
        return "mixed" if scattered else "forward"

    def _can_read(self, table: Catalog) -> bool:
        times = Clock(self.columns).read(table, table.sample)
        return bool(2 * np.count_nonzero(times != NO_TIME) > len(times))

    def _suits(self, table: Catalog) -> bool:
        """A date of birth is no clock, and neither is a meter that reads as high as dates do."""
        words, column = set(name_words(self.columns[0])), table.column(self.columns[0])
        if not self._can_read(table):
            return False
        if column.numeric and not words & TIME_WORDS:
            first = table.cells(column.name, table.sample).drop_null()[0].as_py()
            return (parse_number(str(first), column.decimal or ".") or 0) > 1e9
        return is_named_time(column.name) or self.direction(table) != "mixed"


def filled(times: Ints, last: int) -> Ints:
    """A row with no time has that of the row before."""
    if times.min(initial=0) != NO_TIME:
        return times
    known = np.where(times != NO_TIME, np.arange(1, len(times) + 1), 0)
    return np.asarray(np.take(np.append(last, times), np.maximum.accumulate(known)))


def _candidates(table: Catalog, ignored: Collection[str]) -> list[list[str]]:
    names = [c.name for c in table.columns if c.role == "time" and c.name not in ignored]
    stamps = {name: Clock([name]).stamps(table, table.sample) for name in names[:8]}
    times = {name: np.maximum(*found[:2]) for name, found in stamps.items()}
    of_day = [n for n in stamps if not table.column(n).numeric and times[n].max(initial=0) <= DAY]
    dated = [
        [name, *of_day[:1]] if not (times[name][times[name] != NO_TIME] % DAY).any() else [name]
        for name, found in stamps.items()
        if found.dated
    ]
    # A column that never changes, such as the date of the export, is the last resort.
    dated.sort(key=lambda names: len(names) == 1 and len(set(times[names[0]].tolist())) == 1)
    return dated + [[name] for name, found in stamps.items() if not found.dated]


def stamps_of(cells: pa.Array, decimal: str, usual: float | None) -> Stamps:
    if not _are_numbers(cells):
        return parse_stamps(cells)
    numbers = numbers_of(cells, decimal)
    # A count of seconds passes through the sizes of dates, and must stay a count meanwhile.
    return stamps_of_numbers(numbers, 0 if usual == 0 else usual_date(numbers) or usual or 0)


def _are_numbers(cells: pa.Array) -> bool:
    first = (cell.as_py() for cell in cells if cell.is_valid)
    return cells.type != pa.string() or is_number(next(first, ""))


def numbers_of(cells: pa.Array, decimal: str) -> Floats:
    try:
        return to_floats(cells)
    except pa.ArrowInvalid:
        read = [parse_number(cell or "", decimal or ".") for cell in cells.to_pylist()]
        return np.array(read, np.float64)


def _travel(last: int, times: Ints) -> float:
    """How far the stamps move in all. A swapped day and month make them jump."""
    times = np.append(last, times)
    return float(np.abs(np.diff(times[times != NO_TIME])).sum(dtype=float))
