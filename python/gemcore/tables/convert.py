"""Cells into NumPy columns: floats with NaN for a missing number, or strings with None."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gemcore.checks import Floats
from gemcore.tables.arrays import to_mask, to_numpy
from gemcore.tables.blocks import Fault
from gemcore.tables.columns import Column, settle_kind
from gemcore.tables.spelling import (
    decimal_mark,
    fold,
    is_missing_number,
    is_missing_text,
    parse_number,
    shown,
)

_REMEMBERED_SPELLINGS = 10_000
_WHOLE = re.compile(r"\+?(-?[0-9]+)(?:[.,]0{1,2}|\.0*)?")


class _BadCell(Exception):
    pass


def convert(column: Column, cells: pa.Array, lines: Sequence[int], delimiter: str) -> NDArray[Any]:
    if column.empty and column.kind == "number":
        settle_kind(column, cells)
    if column.kind == "number":
        return _numbers(column, cells, lines, delimiter)
    cells = cells.cast(pa.string())
    if column.kind == "text":
        return np.array(pc.utf8_trim_whitespace(cells).to_pylist(), dtype=object)
    return _by_distinct_cell(column, cells, lines, _category, None)


def _numbers(column: Column, cells: pa.Array, lines: Sequence[int], delimiter: str) -> Floats:
    if cells.type != pa.string():
        values = to_numpy(cells.cast(pa.float64(), safe=False), np.float64, np.nan)
    else:
        column.decimal = column.decimal or _settle_decimal(column, cells, lines, delimiter)
        try:
            values = _plain_numbers(cells, column.decimal)
        except pa.ArrowInvalid:
            values = _mixed_numbers(column, pc.ascii_trim_whitespace(cells), lines)
    infinite = np.isinf(values)
    if infinite.any():
        cause = "the value is infinite; leave the cell empty if it is missing"
        raise Fault(cause, lines[int(infinite.argmax())], column.name)
    return values


def _plain_numbers(cells: pa.Array, decimal: str) -> Floats:
    if decimal == ",":  # a point here groups thousands, and must fail the cast
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    return to_numpy(cells.cast(pa.float64()), np.float64, np.nan)


def _mixed_numbers(column: Column, cells: pa.Array, lines: Sequence[int]) -> Floats:
    pattern = rf"^-?[0-9]+([{column.decimal or '.'}][0-9]+)?([eE][-+]?[0-9]{{1,3}})?$"
    plain = pc.match_substring_regex(cells, pattern)
    values = np.full(len(cells), np.nan)
    values[to_mask(plain)] = _plain_numbers(cells.filter(plain), column.decimal)
    odd = pc.invert(plain)
    rows = np.flatnonzero(to_mask(odd))
    odd_lines = [lines[row] for row in rows.tolist()]
    values[rows] = _by_distinct_cell(column, cells.filter(odd), odd_lines, _number, np.nan)
    return values


def _settle_decimal(column: Column, cells: pa.Array, lines: Sequence[int], delimiter: str) -> str:
    marked = pc.match_substring_regex(cells, "[0-9][.,]|[.,][0-9]")
    texts = [text.replace(column.unit, "") for text in cells.filter(marked).to_pylist()]
    if not texts or (mark := decimal_mark(texts)):
        return mark if texts else ""
    # 1.234 is taken as it stands, except among whole numbers in a file from a comma country.
    among_whole = delimiter == ";" and len(texts) < len(cells) - cells.null_count
    if "," in texts[0] or among_whole:
        cause = (
            f"{shown(texts[0])} can be read with a decimal mark or a thousands separator; "
            "say which mark is the decimal one (--decimal)"
        )
        raise Fault(cause, lines[int(to_mask(marked).argmax())], column.name)
    return "."


def _by_distinct_cell(
    column: Column,
    cells: pa.Array,
    lines: Sequence[int],
    read: Callable[[Column, str], object],
    missing: object,
) -> NDArray[Any]:
    encoded = cells.dictionary_encode()
    codes = to_numpy(encoded.indices, np.int32, -1)
    values = np.full(len(encoded.dictionary) + 1, missing)
    for code, cell in enumerate(encoded.dictionary.to_pylist()):
        try:
            values[code] = read(column, cell)
        except _BadCell as error:
            raise Fault(str(error), lines[int((codes == code).argmax())], column.name) from None
    return np.asarray(values[codes])


def _number(column: Column, cell: str) -> float:
    bare = cell.removeprefix(column.unit).removesuffix(column.unit)
    value = parse_number(bare, column.decimal or ".")
    if value is not None:
        return value
    if is_missing_number(cell):
        return np.nan
    if fold(cell).lstrip("+-") in ("inf", "infinity", "∞"):
        return np.inf
    if decimal_mark([bare]):
        raise _BadCell(f"{shown(cell)} does not have the column's decimal mark, {column.decimal!r}")
    raise _BadCell(f"{shown(cell)} is not a number (if the column holds categories: --categorical)")


def _category(column: Column, cell: str) -> str | None:
    text = " ".join(unicodedata.normalize("NFC", cell).strip("\0").split())
    if text in column.declared:
        return text
    if is_missing_number(text) if column.numeric else is_missing_text(text):
        return None
    if whole := _WHOLE.fullmatch(text):
        text = whole[1]
    elif column.numeric and (value := parse_number(text, column.decimal or ".")) is not None:
        text = str(int(value)) if "e" in text.lower() and value.is_integer() else text
    key = fold(text).removesuffix(".")
    if key not in column.spellings:
        if len(column.spellings) == column.most_categories:
            raise _BadCell(
                f"it has more than {column.most_categories:,} values, which is the limit"
            )
        if len(column.spellings) >= _REMEMBERED_SPELLINGS:
            return key
        column.spellings[key] = next((name for name in column.declared if fold(name) == key), text)
    return column.spellings[key]
