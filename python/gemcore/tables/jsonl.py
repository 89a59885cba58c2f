"""JSON Lines: one object to a line. Nested objects give columns with dotted names."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from gemcore.tables.arrays import from_records, from_table
from gemcore.tables.blocks import MAX_COLUMNS, Block, Declared, Fault, check_width
from gemcore.tables.lines import Text
from gemcore.tables.spelling import fold, shown, typed_text

OPENING = re.compile(r'\s*+(?:(?:```|#|//).*+\s*+)*+(?:\[\s*+)?\{\s*+["}]')


class _Number(str):
    """A JSON number, as it was written."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)


class JsonLines:
    has_header = True
    delimiter = ""

    def __init__(self, head: str, note: Callable[[str], None]) -> None:
        if head.lstrip().startswith("["):
            raise Fault("it is one JSON array; write it as JSON Lines, one object to a line")
        self._note = note
        self._places: dict[str, int] = {}  # of each spelling of a key that has been met
        self._folded: dict[str, int] = {}
        self.names: list[str] = []
        self.declared: Declared = {}
        kinds: dict[int, set[type]] = {}
        for _, row in _rows(head, 1):
            for key, value in row.items():
                if self._place(key, row) is None:
                    self._places[key] = self._folded[fold(key)] = len(self.names)
                    self.names.append(key)
                    check_width(len(self.names))
                if value is not None:
                    long = type(value) is _Number and len(value) > 15 and value.isdecimal()
                    kinds.setdefault(self._places[key], set()).add(str if long else type(value))
        types = {frozenset([_Number]): pa.float64(), frozenset([bool]): pa.bool_()}
        fields = [
            (name, types.get(frozenset(kinds.get(place, [_Number])), pa.string()))
            for place, name in enumerate(self.names)
        ]
        self._options = pyarrow.json.ParseOptions(
            pa.schema(fields), unexpected_field_behavior="error"
        )

    def parse(self, text: Text) -> tuple[Block, int]:
        cells = self._parse_flat(text.data, text.lines)
        if cells is not None:
            return Block(cells, text.numbers), text.lines
        rows = {number: self._record(row) for number, row in _rows(str(text), text.line)}
        return Block(from_records(list(rows.values()), len(self.names)), list(rows)), text.lines

    def _parse_flat(self, data: bytes, count: int) -> list[pa.Array] | None:
        if not data.startswith(b"{") or data.count(b"}\n{") != count - 1:
            return None
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        try:
            table = pyarrow.json.read_json(pa.BufferReader(data), reading, self._options)
            table.validate(full=True)
        except pa.ArrowInvalid:
            return None
        return from_table(table) if len(table) == count else None

    def _place(self, key: str, row: dict[str, Any]) -> int | None:
        """A key in another case is the same column, unless one row holds both spellings."""
        if key not in self._places:
            place = self._folded.get(fold(key))
            if place is None or self.names[place] in row:
                return None
            if len(self._places) > 10 * MAX_COLUMNS:
                return place
            self._places[key] = place
        return self._places[key]

    def _record(self, row: dict[str, Any]) -> list[str]:
        cells = [""] * len(self.names)
        for key, value in row.items():
            place = self._place(key, row)
            if place is None:
                self._note(f"the key {shown(key)} is not in the first rows, and is left out")
            elif type(value) is _Number:
                cells[place] = typed_text(value)
            elif value is not None:
                cells[place] = value if isinstance(value, str) else json.dumps(value)
        return cells


def _rows(text: str, first: int) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), first):
        line = line.strip().removesuffix(",")
        if not line or line.startswith(("```", "#", "//")):
            continue
        try:
            row = _DECODER.decode(line)
            if not isinstance(row, dict):
                raise Fault("the line is not a JSON object", number)
            yield number, dict(_flatten(row, ""))
        except json.JSONDecodeError as error:
            cause = f"the line is not one JSON object ({error.msg}, at character {error.colno})"
            raise Fault(cause, number) from None
        except RecursionError:
            raise Fault("the JSON is nested too deeply", number) from None


def _flatten(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield (prefix + key).encode(errors="replace").decode(), value
