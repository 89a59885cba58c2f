"""ARFF, dense and sparse, as Weka and MOA write it."""

import re

import pyarrow as pa

from gemcore.tables.arrays import from_records
from gemcore.tables.blocks import Block, Declared, Fault, check_width
from gemcore.tables.delimited import split_cells
from gemcore.tables.lines import Text
from gemcore.tables.spelling import shown

OPENING = re.compile(r"(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\b", re.IGNORECASE)
DATA_LINE = re.compile(r"^[ \t]*+@data\b.*\n", re.IGNORECASE | re.MULTILINE)

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
# As in Weka, commas and white space both part values, and a brace or a comment ends one.
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%'"]++|['"]""")
_BETWEEN_COMMAS = re.compile(rf"\s*+({_QUOTED}|[^,]*+)\s*+,")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Arff:
    has_header = True
    delimiter = ","

    def __init__(self, header: str) -> None:
        self.names: list[str] = []
        self.declared: Declared = {}
        self._omitted: list[str] = []
        self._allowed: dict[int, set[str]] = {}
        for number, line in enumerate(header.split("\n"), 1):
            if line.lstrip().lower().startswith("@attribute"):
                self._declare(line.strip(), number)
        if not self.names:
            raise Fault("the ARFF header declares no attribute")

    def _declare(self, line: str, number: int) -> None:
        attribute = _ATTRIBUTE.fullmatch(line)
        kind = attribute[2] if attribute else ""
        column, omitted = len(self.names), ""
        if kind.startswith("{") and "}" in kind:
            listing = kind[1 : kind.rindex("}")]
            values = _between_commas(listing) if "," in listing else _tokens(listing)
            categories = [_unquote(value) for value in values]
            self.declared[column], omitted = categories, categories[0] if categories else ""
            self._allowed[column] = set(categories)
        elif kind.lower().startswith(("numeric", "real", "integer")):
            self.declared[column], omitted = None, "0"
        elif word := re.match("string|date", kind.lower()):
            self.declared[column] = word[0]
        else:
            raise Fault(f"{shown(line)} is no numeric, nominal, string or date attribute", number)
        assert attribute is not None
        self.names.append(_unquote(attribute[1]))
        self._omitted.append(omitted)
        check_width(len(self.names))

    def parse(self, text: Text) -> tuple[Block, int]:
        width = len(self.names)
        if not any(mark in text.data for mark in b"'\"{%"):
            cells = split_cells(text._replace(data=text.data.replace(b",\n", b"\n")), ",", width)
            if cells is not None and self._all_declared(cells):
                return Block(cells, text.numbers), text.lines
        rows = {
            number: self._row(row, tokens, number)
            for number, row in enumerate(str(text).split("\n")[:-1], text.line)
            if (tokens := _tokens(row))
        }
        return Block(from_records(list(rows.values()), width), list(rows)), text.lines

    def _all_declared(self, cells: list[pa.Array]) -> bool:
        found = (
            (set(cells[at].unique().to_pylist()), known) for at, known in self._allowed.items()
        )
        return all(values <= known and "?" not in values for values, known in found)

    def _row(self, row: str, tokens: list[str], line: int) -> list[str]:
        if tokens[-3:-2] == ["{"] and tokens[-1] == "}" and len(tokens) > 3:
            raise Fault("the row has a weight, and weights are not read", line)
        if tokens[0] == "{":
            cells = self._sparse(tokens, line)
        else:
            if len(tokens) != len(self.names):  # MOA leaves values with spaces unquoted
                tokens = _between_commas(row.strip().removesuffix(","))
            if len(tokens) != len(self.names):
                cause = (
                    f"the row has {len(tokens)} values, and there are {len(self.names)} attributes"
                )
                raise Fault(cause, line)
            cells = list(map(_cell, tokens))
        for column, allowed in self._allowed.items():
            if cells[column] and cells[column] not in allowed:
                cause = f"{shown(cells[column])} is not among the values that the header declares"
                raise Fault(cause, line, self.names[column])
        return cells

    def _sparse(self, tokens: list[str], line: int) -> list[str]:
        if tokens[-1] != "}":
            raise Fault("the sparse row has no closing brace", line)
        cells = self._omitted.copy()
        for index, value in zip(tokens[1:-1:2], tokens[2::2], strict=False):
            if not re.fullmatch("[0-9]{1,9}", index) or int(index) >= len(cells) or value == "}":
                entry = shown(f"{index} {value}")
                raise Fault(f"{entry} is not an index below {len(cells)} and a value", line)
            cells[int(index)] = _cell(value)
        return cells


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token[0] != "%"]


def _between_commas(text: str) -> list[str]:
    return [value.strip() for value in _BETWEEN_COMMAS.findall(text + ",")]


def _cell(token: str) -> str:
    return "" if token == "?" else _unquote(token)


def _unquote(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return value
