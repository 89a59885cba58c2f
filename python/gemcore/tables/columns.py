"""What each column holds, judged from the first rows."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from gemcore.tables import times
from gemcore.tables.arrays import as_text
from gemcore.tables.blocks import SAMPLE_ROWS, Block, Table
from gemcore.tables.spelling import (
    MISSING_CODES,
    decimal_mark,
    fold,
    is_missing_number,
    is_number,
    is_status,
    parse_number,
)

_WITH_UNIT = re.compile(r"([$€£¥]) ?[-+.,\d]+|[-+.,\d]+(?: ?([%€°]\D{0,2})| ([^\d\s]\S{0,7}))")
_DATE_WORDS = {"date", "datetime", "timestamp", "datum", "zeitstempel"}
_CLOCK_WORDS = {"time", "ts", "epoch", "zeit"}  # durations too, so the values must also rise
TIME_WORDS = _DATE_WORDS | _CLOCK_WORDS
_ID_WORDS = {"id", "uuid", "guid"}
_ID_NAMES = {"index", "idx", "row", "rownumber", "rownames", "#", "no.", "__index_level_0__"}
_ENOUGH_ROWS = 20


@dataclass(frozen=True)
class Dialect:
    """What holds for every cell of a table."""

    delimiter: str
    missing: tuple[str, ...] = ()  # the user's own words and codes

    @property
    def typed(self) -> bool:
        return not self.delimiter

    @cached_property
    def codes(self) -> set[float]:
        return {code for text in self.missing if (code := parse_number(text, ".")) is not None}

    def is_missing(self, cell: str) -> bool:
        if not self.missing:
            return False
        if fold(cell) in map(fold, self.missing):
            return True
        return bool(self.codes) and parse_number(cell.replace(",", "."), ".") in self.codes


@dataclass
class Column:
    """A column, and how its cells are read.

    Attributes
    ----------
    name : str
        As in the header; its position, from "1", if it has none.
    kind : {"number", "category", "text"}
        Numbers come as floats. Categories come as strings, in one spelling whatever their case
        and spaces. Text comes as it was written.
    role : {"", "time", "id"}
        Marks time stamps and identifiers, which are no features.
    """

    name: str
    kind: Literal["number", "category", "text"] = "number"
    role: Literal["", "time", "id"] = ""
    numeric: bool = True  # whether the cells look like numbers, whatever they are read as
    empty: bool = False  # so far; its first value then says whether it holds numbers
    decimal: str = ""  # empty until a cell settles it
    unit: str = ""
    declared: list[str] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)
    most_categories: int | None = None
    judged: bool = True  # false where the first rows held no value to judge by
    coded: bool = False  # said to hold categories, whatever they look like
    lowest: float = 0.0  # of the first readings; -999 is a missing code only if far below it

    @property
    def holds_words(self) -> bool:
        return self.judged and not (self.numeric or self.empty)

    @property
    def may_reach_codes(self) -> bool:
        return any(not self.is_code(code) for code in MISSING_CODES)

    def is_code(self, code: float) -> bool:
        """Of `MISSING_CODES`: whether it lies too far below the readings to be one."""
        return code < 2 * self.lowest


def describe_columns(
    table: Table, sample: Block, dialect: Dialect, decimal: str | None
) -> list[Column]:
    columns = []
    for place, name in enumerate(_unique_names(table.names)):
        column = describe_column(name, sample.cells[place], dialect)
        if place in table.declared:
            _declare(column, table.declared[place])
        if table.has_header and place == 0 and re.fullmatch(r"|Unnamed: 0", table.names[0]):
            column.role = column.role or "id"
            column.kind = "text" if column.kind == "category" else column.kind
        columns.append(column)
    marks = Counter(column.decimal for column in columns if column.decimal and not column.role)
    usual = max(marks, key=marks.__getitem__, default="." if table.delimiter in (",", "") else "")
    for column in columns:
        column.decimal = decimal or column.decimal or usual
    return columns


def describe_column(name: str, cells: pa.Array, dialect: Dialect) -> Column:
    column = _describe(name, _readings(as_text(cells.drop_null()[: 5 * SAMPLE_ROWS]), dialect))
    if column.role and column.kind == "category":
        column.kind = "text"
    return column


def settle_kind(column: Column, cells: pa.Array, dialect: Dialect) -> None:
    """Let the first value of a column that has been empty say what it holds."""
    values = _values(as_text(cells.drop_null().unique()).to_pylist(), dialect)
    if first := next((cell for cell in values if not is_status(cell)), None):
        column.empty = False
        if _describe(column.name, [first.lstrip("<>=≤≥") or first]).kind == "category":
            column.kind = "category"


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_named_time(name: str) -> bool:
    """As "Time (s)" and "local timestamp" are, and "time to failure" is not."""
    words = set(name_words(name)) - {"stamp", "utc", "local", "s", "ms", "min", "h", "elapsed"}
    return bool(words) and words <= TIME_WORDS


def _declare(column: Column, declared: list[str] | str | None) -> None:
    if declared == "date":
        column.kind, column.role, column.numeric = "text", "time", False
    elif isinstance(declared, str):
        column.kind, column.numeric = "text" if column.role else "category", False
    else:
        column.declared = declared or []
        column.kind, column.numeric = "category" if declared else "number", not declared
    column.empty, column.judged, column.coded = False, True, declared is not None


def _readings(texts: pa.Array, dialect: Dialect) -> list[str]:
    """The first values, without those that are missing and without status words."""
    first = pc.ascii_trim_whitespace(texts[:SAMPLE_ROWS])
    plain = pc.match_substring_regex(first, "^[-.,0-9]*[0-9]$")
    others = first.filter(pc.invert(plain)).unique().to_pylist()
    if not dialect.missing and all(map(is_missing_number, others)):
        return list(first.filter(plain).to_pylist())  # as is usual, and a table may be wide
    values = _values(first.to_pylist(), dialect)
    if not any(not _plainly_a_number(cell) and is_status(cell) for cell in set(values)):
        return values
    values = _values(texts.to_pylist(), dialect)
    statuses = set(filter(is_status, set(values)))
    # Words such as "timeout" and "error" that keep taking turns are categories of their own.
    if statuses.issuperset(values) and sum(a != b for a, b in pairwise(values)) > 20:
        statuses = set()
    return [cell for cell in values if cell not in statuses][:SAMPLE_ROWS]


def _plainly_a_number(cell: str) -> bool:
    return cell[-1:].isdigit() and not cell[:1].isalpha()


def _values(cells: list[str], dialect: Dialect) -> list[str]:
    cells = [cell.strip() for cell in cells if cell[-1:].isdigit() or not is_missing_number(cell)]
    return [cell for cell in cells if not dialect.is_missing(cell)] if dialect.missing else cells


def _unique_names(names: list[str]) -> list[str]:
    names = [" ".join(name.split()) or str(place) for place, name in enumerate(names, 1)]
    while len(counts := Counter(names)) < len(names):
        names = [f"{name}#{at}" if counts[name] > 1 else name for at, name in enumerate(names, 1)]
    return names


def _describe(name: str, cells: list[str]) -> Column:
    column = Column(name, numeric=bool(cells), empty=not cells, judged=bool(cells))
    if cells and 2 * sum(map(times.is_stamp, cells[:50])) > len(cells[:50]):
        return Column(name, "text", "time", numeric=False)
    units = {match and "".join(match.groups("")) for match in map(_WITH_UNIT.fullmatch, cells[:50])}
    if len(units) == 1 and (unit := units.pop()):
        column.unit, cells = unit, [cell.replace(unit, "") for cell in cells]
    if _holds_numbers(cells):
        column.decimal = decimal_mark(cells)
        mark = column.decimal or "."
        # Only a reading of three digits or more can come near a code.
        low = (parse_number(c, mark) for c in cells if c[:1] in "-−(" and mark not in c[:4])
        column.lowest = min([0.0, *(x for x in low if x is not None and x not in MISSING_CODES)])
    else:
        column.kind, column.numeric = "category", False
    column.role = _role(column, cells)
    return column


def _holds_numbers(cells: list[str]) -> bool:
    """Mostly numbers, or many different ones beside a few words, as while a plant stands still."""

    def numbers(probe: list[str]) -> int:
        return sum(is_number(cell.lstrip("<>=≤≥")) for cell in probe)

    probe = cells[:: 1 + len(cells) // 50]
    if 2 * numbers(probe) >= len(probe):
        return True
    distinct = list(dict.fromkeys(cells))[:50]
    return numbers(distinct) >= 0.85 * len(distinct)


def _role(column: Column, cells: list[str]) -> Literal["", "time", "id"]:
    words = name_words(column.name)
    if _DATE_WORDS.intersection(words):
        return "time"
    # "ID" at the start of a longer name is as often an inner diameter or an induced draught.
    if _ID_WORDS.intersection(words[-1:]) or fold(column.name) in _ID_NAMES:
        whole = not column.numeric or not any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells)
        return "id" if whole else ""
    many = len(cells) >= _ENOUGH_ROWS
    if column.kind == "category":
        return "id" if many and len(set(cells)) > 0.95 * len(cells) else ""
    values: list[float] = []
    rises = falls = False
    for value in (parse_number(cell, column.decimal or ".") for cell in cells):
        if value is not None:
            last = values[-1] if values else value
            rises, falls = rises or value > last, falls or value < last
            if rises and falls:
                return ""
            values.append(value)
    ranges = times.DATE_RANGES
    dates = (rises or falls) and any(a < min(values) and max(values) < b for a, b in ranges)
    clock = _CLOCK_WORDS.intersection(words)
    if falls:  # newest first, unless it is a level or a time to go
        return "time" if (clock and dates) or is_named_time(column.name) else ""
    if (clock and (rises or len(words) == 1)) or (many and dates):
        return "time"
    return "id" if many and all(b - a == 1 for a, b in pairwise(values)) else ""
