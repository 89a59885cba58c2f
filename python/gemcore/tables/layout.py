"""Finds, from the first lines of delimited text, its delimiter, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from gemcore.tables.blocks import Fault, check_width
from gemcore.tables.spelling import fold, is_missing_number, is_number, is_status
from gemcore.tables.times import is_stamp

SPACES = " "
LAYOUT_LINES = 300

_MOST_UNIT_ROWS = 3
_PROBED_COLUMNS = 200


class Record(NamedTuple):
    cells: list[str]
    first: int  # line, counted from 0
    end: int


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    header: Record | None
    start: int  # lines before the data
    settled: bool  # whether a live pipe has shown enough
    rows: list[list[str]]
    has_comments: bool = True  # false where most rows start like one, as with a pump "# 2"


def find_layout(
    text: str, expected: Collection[str], header_line: int | None, delimiter: str = ""
) -> Layout:
    """`expected` are names that the header may hold. `header_line` 0 says that there is none."""
    written = text.split("\n")[:-1]
    lines = [re.sub(r"^# +|^```.*|^sep=.$", "", line) for line in written]
    if header_line:
        lines[: header_line - 1] = [""] * min(header_line - 1, len(lines))
    if delimiter:
        records = list(_records(lines, delimiter))
    else:
        delimiter, records = _choose_delimiter(lines)
    if not records:
        return Layout(delimiter, 0, None, len(lines), False, [])
    width = _usual_width(records)
    check_width(width - 1)
    body = [record.cells for record in records if len(record.cells) == width]
    numeric = _numeric_columns(body[len(body) // 2 :])
    if header_line is None:
        header = _find_header(records, width, numeric, {fold(name) for name in expected})
    else:
        header = records[0] if header_line else None

    if header is None:
        start = next(record.first for record in records if _is_data(record.cells, width, numeric))
    else:
        start = header.end
        below = (record for record in records if record.first >= start)
        units = list(takewhile(lambda record: _holds_units(record.cells, numeric), below))
        if 0 < len(units) <= _MOST_UNIT_ROWS:  # more are rows of a plant that stands still
            start = units[-1].end
    rows = [record.cells for record in records if record.first >= start]
    settled = width > 1 and len(rows) >= (1 if header and numeric else 3)
    has_comments = 2 * sum(line.startswith("# ") for line in written[start:]) <= len(rows)
    return Layout(delimiter, width, header, start, settled, rows, has_comments)


def squeeze_spaces(line: str) -> str:
    return line.strip().replace("\t", " ") if '"' in line else " ".join(line.split())


def _records(lines: list[str], delimiter: str) -> Iterator[Record]:
    if delimiter == SPACES:
        lines = [squeeze_spaces(line) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    first = 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Record([cell.strip() for cell in cells], first, reader.line_num)
            first = reader.line_num
    except csv.Error:
        return  # the parser reports it, once the delimiter is known


def _usual_width(records: list[Record]) -> int:
    """The commonest number of cells below any title; of two as common, the earlier."""
    widths = Counter(len(record.cells) for record in records[(len(records) - 1) // 2 :])
    return max(widths, key=lambda width: (width > 1, widths[width]))


def _choose_delimiter(lines: list[str]) -> tuple[str, list[Record]]:
    splits = {mark: list(_records(lines, mark)) for mark in ("\t", ";", ",", "|", SPACES)}

    def agreement(mark: str) -> float:
        widths = [len(record.cells) for record in splits[mark]]
        width = _usual_width(splits[mark]) if widths else 0
        later = widths[len(widths) // 2 :]
        if width < 2 or 2 * sum(count > 1 for count in later) < len(later):
            return 0.0
        return widths.count(width) / len(widths)

    words = (word for record in splits[SPACES] for word in record.cells if "," in word)
    decimal_commas = agreement(SPACES) and all(map(is_number, words))
    best = max("\t;|" if decimal_commas else "\t;,|", key=agreement)
    if not agreement(best):
        best = SPACES if agreement(SPACES) else ","
    if not splits[best] and any(len(line) > csv.field_size_limit() for line in lines):
        raise Fault(f"a cell is longer than {csv.field_size_limit():,} characters")
    return best, splits[best]


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    numeric = []
    for column, cells in enumerate(
        zip(*(row[:_PROBED_COLUMNS] for row in rows[-20:]), strict=True)
    ):
        present = [cell for cell in cells if not is_missing_number(cell) and not is_status(cell)]
        if present and 2 * sum(map(is_number, present)) >= len(present):
            numeric.append(column)
    return numeric


def _numbers_and_words(cells: list[str], numeric: list[int]) -> tuple[int, int]:
    """How many of the numeric columns hold a number in this row, and how many hold a word."""
    present = [cells[at] for at in numeric if at < len(cells) and not is_missing_number(cells[at])]
    numbers = sum(map(is_number, present))
    return numbers, len(present) - numbers


def _is_data(cells: list[str], width: int, numeric: list[int]) -> bool:
    """In a file with no header: whether this is a row, be it a faulty one, and not a title."""
    return len(cells) == width or _numbers_and_words(cells, numeric)[0] > len(numeric) / 2


def _holds_units(cells: list[str], numeric: list[int]) -> bool:
    numbers, words = _numbers_and_words(cells, numeric)
    dashes = "-" in "".join(cells) and all(map(is_missing_number, cells))
    return not numbers and (words > 0 or dashes) and not _is_logged(cells, numeric)


def _is_logged(cells: list[str], numeric: list[int]) -> bool:
    """Whether a row with words in place of numbers is a row of data nonetheless."""
    words = [cells[at] for at in numeric if at < len(cells) and not is_number(cells[at])]
    words = [word for word in words if not is_missing_number(word)]
    return any(map(is_stamp, cells[:3])) or (bool(words) and all(map(is_status, words)))


def _find_header(
    records: list[Record], width: int, numeric: list[int], expected: set[str]
) -> Record | None:
    def merit(record: Record) -> tuple[int, int]:
        words = {cell for cell in record.cells if cell and not is_number(cell)}
        names = sum(word[0] not in "[(" for word in words)  # as units are written
        return len(expected.intersection(map(fold, words))), names if names <= width else 1

    candidates = []
    for index, record in enumerate(records):
        numbers, words = _numbers_and_words(record.cells, numeric)
        if (numbers or is_stamp(record.cells[0])) and _is_logged(record.cells, numeric):
            words = 0
        if merit(record)[0] or words or (not numeric and not _recurs(record, records[index + 1 :])):
            if 2 * len(record.cells) > width:
                candidates.append(record)
        elif not candidates and _counts_up(record.cells):
            return record
        full_row = len(record.cells) == width and 2 * sum(map(bool, record.cells)) > width
        if full_row and not words and (numbers > 1 or index > 10 or numbers == len(numeric) > 0):
            break
    if not numeric:  # a row of text is as wordy as a header, so only names and order can tell
        filled = [record for record in candidates if 2 * merit(record)[1] > width]
        first_rows = [record for record in filled if len(record.cells) == width][:1]
        if any(
            _recurs(record, records[1:]) for record in records[:1] if len(record.cells) == width
        ):
            first_rows = []
        candidates = [record for record in filled if merit(record)[0]] or first_rows
    return max(candidates, key=merit, default=None)


def _recurs(record: Record, later: list[Record]) -> bool:
    """Whether most of a row's cells come again in their columns, as names do not."""
    others = [other.cells for other in later if other.cells != record.cells]
    again = sum(
        any(cells[column : column + 1] == [cell] for cells in others)
        for column, cell in enumerate(record.cells[:_PROBED_COLUMNS])
        if cell
    )
    return 2 * again > min(len(record.cells), _PROBED_COLUMNS)


def _counts_up(cells: list[str]) -> bool:
    """Whether this is the header that pandas gives to unnamed columns: 0, 1, 2 and so on."""
    cells = cells[1:] if not cells[0] else cells
    return len(cells) > 2 and cells == [str(position) for position in range(len(cells))]
