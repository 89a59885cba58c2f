"""What each column holds, judged from the first rows."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import pyarrow as pa

from gemcore.tables.blocks import SAMPLE_ROWS, Block, Table
from gemcore.tables.spelling import decimal_mark, fold, is_missing_number, is_number, parse_number

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_TIME = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d{4}|\d\d)"
    rf"|\d\d?[-/. ]*{_MONTH}[-/, ]*\d{{2,4}}|{_MONTH}[- ]\d{{1,4}}(?:,? \d{{4}})?|\d{{8}}(?=t)"
    r"|\d{4}-\d\d$|\d\d?:\d\d)(?:[t ,:_+-].*)?",
    re.IGNORECASE,
)
_WITH_UNIT = re.compile(r"([$€£¥]) ?[-+.,\d]+|[-+.,\d]+(?: ?([%€°]\D{0,2})| ([^\d\s]\S{0,7}))")
_TIME_WORDS = {"date", "datetime", "timestamp", "datum", "zeitstempel"}
_CLOCK_WORDS = {"time", "ts", "epoch", "zeit"}  # durations too, so the values must also rise
_ID_WORDS = {"id", "uuid", "guid"}
_ID_NAMES = {"index", "idx", "row", "rownumber", "rownames", "#", "no.", "__index_level_0__"}
# Where dates lie as numbers: a spreadsheet's days, yyyymmdd, and (milli...)seconds since 1970.
_DATE_RANGES = [(36_500, 55_000), (1.99e7, 2.1e7), (1.99e13, 2.1e13)]
_DATE_RANGES += [(1e9 * 1000**power, 4e9 * 1000**power) for power in range(4)]
_ENOUGH_ROWS = 20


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


def describe_columns(table: Table, sample: Block, decimal: str | None) -> list[Column]:
    columns = []
    for place, name in enumerate(_unique_names(table.names)):
        cells = sample.cells[place].drop_null()[:SAMPLE_ROWS].cast(pa.string()).to_pylist()
        cells = [
            cell.strip() for cell in cells if cell[-1:].isdigit() or not is_missing_number(cell)
        ]
        column = _describe(name, cells)
        if place in table.declared:
            column.declared = table.declared[place] or []
            column.kind = "category" if column.declared else "number"
            column.numeric, column.empty = not column.declared, False
        if table.has_header and place == 0 and re.fullmatch(r"|Unnamed: 0", table.names[0]):
            column.role = column.role or "id"
        if column.role and column.kind == "category" and not column.declared:
            column.kind = "text"
        columns.append(column)
    marks = Counter(column.decimal for column in columns if column.decimal and not column.role)
    usual = max(marks, key=marks.__getitem__, default="." if table.delimiter == "," else "")
    for column in columns:
        column.decimal = decimal or column.decimal or usual
    return columns


def settle_kind(column: Column, cells: pa.Array) -> None:
    """Let the first value of a column that has been empty say what it holds."""
    values = cells.drop_null().unique().cast(pa.string()).to_pylist()
    first = next((cell.strip() for cell in values if not is_missing_number(cell)), None)
    if first is not None:
        column.empty = False
        if _describe(column.name, [first]).kind == "category":
            column.kind = "category"


def _unique_names(names: list[str]) -> list[str]:
    names = [" ".join(name.split()) or str(place) for place, name in enumerate(names, 1)]
    while len(counts := Counter(names)) < len(names):
        names = [f"{name}#{at}" if counts[name] > 1 else name for at, name in enumerate(names, 1)]
    return names


def _describe(name: str, cells: list[str]) -> Column:
    column = Column(name, numeric=bool(cells), empty=not cells)
    if cells and 2 * sum(bool(_TIME.fullmatch(cell)) for cell in cells[:50]) > len(cells[:50]):
        return Column(name, "text", "time", numeric=False)
    units = {match and "".join(match.groups("")) for match in map(_WITH_UNIT.fullmatch, cells[:50])}
    if len(units) == 1 and (unit := units.pop()):
        column.unit, cells = unit, [cell.replace(unit, "") for cell in cells]
    probe = cells[:: 1 + len(cells) // 50]
    if 2 * sum(map(is_number, probe)) < len(probe):
        column.kind, column.numeric = "category", False
    else:
        column.decimal = decimal_mark(cells)
    column.role = _role(column, cells)
    return column


def _role(column: Column, cells: list[str]) -> Literal["", "time", "id"]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name).casefold())
    if _TIME_WORDS.intersection(words):
        return "time"
    # "ID" at the start of a longer name is as often an inner diameter or an induced draught.
    if _ID_WORDS.intersection(words[-1:]) or fold(column.name) in _ID_NAMES:
        whole = not column.numeric or not any(re.search(r"[.,]\d*[1-9]", cell) for cell in cells)
        return "id" if whole else ""
    many = len(cells) >= _ENOUGH_ROWS
    if column.kind == "category":
        return "id" if many and len(set(cells)) > 0.95 * len(cells) else ""
    values = (parse_number(cell, column.decimal or ".") for cell in cells)
    rising: list[float] = []
    for value in values:
        if value is not None:
            if rising and value < rising[-1]:
                return ""
            rising.append(value)
    moves = bool(rising) and rising[-1] > rising[0]
    dates = moves and any(low < rising[0] and rising[-1] < high for low, high in _DATE_RANGES)
    clock = _CLOCK_WORDS.intersection(words) and (moves or len(words) == 1)
    if clock or (many and dates):
        return "time"
    return "id" if many and all(b - a == 1 for a, b in pairwise(rising)) else ""
