"""Cells into NumPy columns: floats with NaN for a missing number, or strings with None."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gemcore.checks import Bools, Floats
from gemcore.tables.arrays import only, text_bytes, to_floats, to_mask, to_numpy
from gemcore.tables.blocks import Fault
from gemcore.tables.columns import Column, Dialect, settle_kind
from gemcore.tables.spelling import (
    MISSING_CODES,
    decimal_mark,
    fold,
    is_missing_number,
    is_missing_text,
    is_number,
    is_status,
    parse_number,
    shown,
    typed_text,
)

EMPTY, AS_MISSING = "empty", "read as missing"

_REMEMBERED_SPELLINGS = 10_000
_FEW_WORDS, _MANY_NUMBERS = 3, 30
_WHOLE = re.compile(r"\+?(-?[0-9]+)(?:[.,]0{1,2}|\.0*)?")
_BOUND = re.compile(r"\s*(?:[<>]=?|[≤≥])(.+)")


class Finding(NamedTuple):
    """Cells of a block that were empty, or were not read as they stand."""

    column: str
    cause: str
    rows: Bools


class _BadCell(Exception):
    pass


class Conversion:
    """One column of one block: its `values`, and the `findings` made on the way."""

    values: NDArray[Any]

    def __init__(
        self, column: Column, cells: pa.Array, lines: Sequence[int], dialect: Dialect
    ) -> None:
        self._column, self._lines, self._dialect = column, lines, dialect
        self.findings: list[Finding] = []
        if cells.null_count:
            self._found(EMPTY, to_mask(cells.is_null()))
        if column.empty and column.kind == "number":
            settle_kind(column, cells, dialect)
        if column.kind == "number":
            self.values = self._numbers(cells)
        elif column.kind == "text":
            self.values = np.array(
                pc.utf8_trim_whitespace(cells.cast(pa.string())).to_pylist(), object
            )
        else:
            self.values = self._by_distinct_cell(cells.cast(pa.string()), self._category, None)

    def _found(self, cause: str, rows: Bools) -> None:
        self.findings.append(Finding(self._column.name, cause, rows))

    def _fault(self, cause: str, rows: Bools) -> Fault:
        return Fault(cause, self._lines[int(rows.argmax())], self._column.name)

    def _numbers(self, cells: pa.Array) -> Floats:
        column = self._column
        if cells.type != pa.string():
            values = to_floats(cells)
        else:
            column.decimal = column.decimal or self._settle_decimal(cells)
            values = self._numbers_of_text(_trimmed(cells))
        codes = set(self._dialect.codes)
        if not _are_usual(values):
            if (infinite := np.isinf(values)).any():
                cause = "the value is infinite; leave the cell empty if it is missing"
                raise self._fault(cause, infinite)
            codes.update(filter(column.is_code, MISSING_CODES))
        unexplained = np.isnan(values)
        for finding in self.findings:
            unexplained &= ~finding.rows
        if unexplained.any():
            self._found(EMPTY, unexplained)
        for code in sorted(codes):
            if (coded := values == code).any():
                values[coded] = np.nan
                self._found(f"{code:.15g} {AS_MISSING}", coded)
        return values

    def _numbers_of_text(self, cells: pa.Array) -> Floats:
        """Arrow reads the plain cells. Their last character mostly tells which those are."""
        decimal = self._column.decimal
        read = partial(self._by_distinct_cell, read=self._number, missing=np.nan)
        try:
            return _mixed_numbers(cells, _end_in_digits(cells), decimal, read)
        except pa.ArrowInvalid:
            pattern = rf"^-?[0-9]+([{decimal or '.'}][0-9]+)?([eE][-+]?[0-9]{{1,3}})?$"
            plain = to_mask(pc.match_substring_regex(cells, pattern))
            return _mixed_numbers(cells, plain, decimal, read)

    def _settle_decimal(self, cells: pa.Array) -> str:
        marked = pc.match_substring_regex(cells, "[0-9][.,]|[.,][0-9]")
        texts = [text.replace(self._column.unit, "") for text in cells.filter(marked).to_pylist()]
        texts = [text.lstrip("<>=≤≥ ") for text in texts if not is_status(text)]
        if not texts or (mark := decimal_mark(texts)):
            return mark if texts else ""
        # 1.234 is taken as it stands, except among whole numbers in a file from a comma country.
        among_whole = self._dialect.delimiter == ";" and len(texts) < len(cells) - cells.null_count
        if "," in texts[0] or among_whole:
            cause = (
                f"{shown(texts[0])} can be read with a decimal mark or a thousands separator; "
                "say which mark is the decimal one (--decimal)"
            )
            raise self._fault(cause, to_mask(marked))
        return "."

    def _by_distinct_cell(
        self, cells: pa.Array, read: Callable[[str], tuple[object, str]], missing: object
    ) -> NDArray[Any]:
        """`read` gives a cell's value, and what there is to say of it."""
        encoded = cells.dictionary_encode()
        codes = to_numpy(encoded.indices, np.int32, -1)
        values = np.full(len(encoded.dictionary) + 1, missing)
        causes: dict[str, list[int]] = {}
        for code, cell in enumerate(encoded.dictionary.to_pylist()):
            try:
                values[code], cause = read(cell)
            except _BadCell as error:
                raise self._fault(str(error), codes == code) from None
            if cause:
                rare = len(causes) > 20 and cause not in causes  # each cause costs a pass
                causes.setdefault("others not read as written" if rare else cause, []).append(code)
        for cause, found in causes.items():
            self._found(cause, np.isin(codes, found))
        return np.asarray(values[codes])

    def _number(self, cell: str) -> tuple[float, str]:
        column = self._column
        bare = cell.removeprefix(column.unit).removesuffix(column.unit)
        if (value := self._parsed(bare)) is not None:
            return value, ""
        if is_missing_number(cell):
            return np.nan, EMPTY
        if self._dialect.is_missing(cell) or is_status(cell):
            return np.nan, f"{shown(cell)} {AS_MISSING}"
        if (bound := _BOUND.fullmatch(bare)) and (value := self._parsed(bound[1])) is not None:
            return value, f"{shown(cell)} read as its bound"
        if fold(cell).lstrip("+-") in ("inf", "infinity", "∞"):
            return np.inf, ""
        if decimal_mark([bare]):
            raise _BadCell(
                f"{shown(cell)} does not have the column's decimal mark, {column.decimal!r}"
            )
        if not any(map(str.isdigit, cell)) and (column.numeric or not column.judged):
            return np.nan, f"{shown(cell)} {AS_MISSING}"
        raise _BadCell(
            f"{shown(cell)} is not a number (if it means that there is none: --missing; "
            "if the column holds categories: --categorical)"
        )

    def _parsed(self, text: str) -> float | None:
        value = parse_number(text, self._column.decimal or ".")
        if value is None and self._dialect.typed:  # real numbers lie among those typed as text
            return parse_number(text, "," if self._column.decimal == "." else ".")
        return value

    def _category(self, cell: str) -> tuple[str | None, str]:
        column = self._column
        text = " ".join(unicodedata.normalize("NFC", cell).strip("\0").split())
        if self._dialect.is_missing(text):
            return None, f"{shown(text)} {AS_MISSING}"
        if text in column.declared:
            return text, ""
        if is_missing_number(text) if column.numeric else is_missing_text(text):
            return None, EMPTY
        value = parse_number(text, column.decimal or ".") if column.numeric else None
        if column.numeric and (is_status(text) or value in MISSING_CODES):
            return None, f"{shown(text)} {AS_MISSING}"
        if whole := _WHOLE.fullmatch(text):
            text = whole[1]
        elif value is not None and "e" in text.lower() and value.is_integer():
            text = str(int(value))
        elif value is not None and self._dialect.typed and text == typed_text(value):
            text = repr(value)
        key = fold(text).removesuffix(".")
        if key not in column.spellings:
            self._check_room(text)
            if len(column.spellings) >= _REMEMBERED_SPELLINGS:
                return key, ""
            column.spellings[key] = next((n for n in column.declared if fold(n) == key), text)
        known = column.spellings[key]
        return known, "" if known == text else f"{shown(text)} read as {shown(known)}"

    def _check_room(self, text: str) -> None:
        column, known = self._column, self._column.spellings.values()
        if len(known) == column.most_categories:
            raise _BadCell(
                f"it has more than {column.most_categories:,} values, which is the limit"
            )
        if len(known) == _MANY_NUMBERS and not column.numeric and not column.declared:
            words = [word for word in known if not is_number(word)]
            if 0 < len(words) <= _FEW_WORDS and is_number(text) and not column.coded:
                raise _BadCell(
                    "the column began with words, and now holds numbers. If the words stand for "
                    f"no reading: --missing {shown(','.join(words))}; if not: --categorical"
                )


def usual_numbers(
    columns: Mapping[str, tuple[Column, pa.Array]], dialect: Dialect
) -> tuple[dict[str, Floats], dict[str, Bools]]:
    """The columns that hold only numbers of which there is nothing to say; and their gaps.

    They are converted together, since each call into Arrow or NumPy holds up the learning thread.
    """
    decimal = next((c.decimal for c, _ in columns.values() if c.kind == "number"), "")
    texts = {
        name: cells
        for name, (column, cells) in columns.items()
        if (column.kind, column.decimal, cells.type) == ("number", decimal, pa.string())
        and not (column.empty or column.unit)
    }
    if not (texts and decimal) or dialect.codes:
        return {}, {}
    cells = _trimmed(pa.concat_arrays(texts.values()))
    try:
        values = _mixed_numbers(cells, _end_in_digits(cells), decimal, _gaps)
    except pa.ArrowInvalid:
        return {}, {}
    values = values.reshape(len(texts), -1)
    numbers = dict(compress(zip(texts, values, strict=True), _are_usual(values)))
    gaps = np.isnan(values)
    return numbers, dict(compress(zip(texts, gaps, strict=True), np.ravel(gaps.any(axis=1))))


def _gaps(cells: pa.Array) -> Floats:
    """NaN for a cell that is as good as empty, and for any other a value that is never usual."""
    encoded = cells.dictionary_encode()
    found = [np.nan if is_missing_number(c) else np.inf for c in encoded.dictionary.to_pylist()]
    return np.asarray(np.take([*found, np.nan], to_numpy(encoded.indices, np.int32, -1)))


def _mixed_numbers(
    cells: pa.Array, plain: Bools, decimal: str, read: Callable[[pa.Array], Floats]
) -> Floats:
    """Arrow reads the `plain` cells. `read` gets the column with nulls in their places."""
    if np.count_nonzero(plain) + cells.null_count == len(cells):
        return _plain_numbers(cells, decimal)
    numbers = _plain_numbers(only(cells, plain), decimal)
    return np.where(plain, numbers, read(only(cells, ~plain)))


def _trimmed(cells: pa.Array) -> pa.Array:
    has_spaces = text_bytes(cells)[0].min(initial=255) <= ord(" ")
    return pc.ascii_trim_whitespace(cells) if has_spaces else cells


def _end_in_digits(cells: pa.Array) -> Bools:
    """It is asked before a cast, since Arrow is slow to fail."""
    characters, edges = text_bytes(cells)
    if not len(characters):
        return np.zeros(len(cells), np.bool_)
    found: Bools = characters.take(edges[1:] - 1) - np.uint8(ord("0")) < 10
    found &= edges[1:] > edges[:-1]
    return found & ~to_mask(cells.is_null()) if cells.null_count else found


def _plain_numbers(cells: pa.Array, decimal: str) -> Floats:
    if decimal == ",":  # a point here groups thousands, and must fail the cast
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    return to_floats(cells)


def _are_usual(values: Floats) -> Any:
    """Along the last axis: whether there is no infinity, and nothing as low as a code."""
    low, high = np.fmin.reduce(values, -1, initial=0), np.fmax.reduce(values, -1, initial=0)
    return (low > max(MISSING_CODES)) & (high < np.inf)
