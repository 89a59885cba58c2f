"""ARFF, dense and sparse, as Weka and MOA write it."""

import re

from gemcore.tables.arrays import from_records
from gemcore.tables.blocks import Block, Fault, check_width
from gemcore.tables.delimited import split_cells
from gemcore.tables.spelling import shown

OPENING = re.compile(r"(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\b", re.IGNORECASE)
DATA_LINE = re.compile(r"^[ \t]*+@data\b.*\n", re.IGNORECASE | re.MULTILINE)

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,]*+)\s*+,")
_SPARSE_ENTRY = re.compile(r"([0-9]{1,9})\s+(.+)")


class Arff:
    has_header = True
    delimiter = ","

    def __init__(self, header: str) -> None:
        self.names: list[str] = []
        self.declared: dict[int, list[str] | None] = {}
        self._omitted: list[str] = []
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
            categories = [_unquote(value) for value in _values(kind[1 : kind.rindex("}")])]
            self.declared[column], omitted = categories, categories[0]
        elif kind.lower().startswith(("numeric", "real", "integer")):
            self.declared[column], omitted = None, "0"
        elif not kind.lower().startswith(("string", "date")):
            raise Fault(f"{shown(line)} is no numeric, nominal, string or date attribute", number)
        assert attribute is not None
        self.names.append(_unquote(attribute[1]))
        self._omitted.append(omitted)
        check_width(len(self.names))

    def parse(self, text: str, line: int) -> tuple[Block, int]:
        width = len(self.names)
        if not any(mark in text for mark in "'\"{%"):
            cells = split_cells(text.replace(",\n", "\n"), ",", width)
            if cells is not None:
                return Block(cells, range(line, line + len(cells[0]))), len(cells[0])
        lines = [part.strip() for part in text.split("\n")[:-1]]
        rows = {
            number: self._sparse(row, number) if row[0] == "{" else self._dense(row, number)
            for number, row in enumerate(lines, line)
            if row and row[0] != "%"
        }
        return Block(from_records(list(rows.values()), width), list(rows)), len(lines)

    def _dense(self, row: str, line: int) -> list[str]:
        values = _values(row.removesuffix(","))
        if len(values) != len(self.names):
            cause = f"the row has {len(values)} values, and there are {len(self.names)} attributes"
            raise Fault(cause, line)
        return [_unquote(value) for value in values]

    def _sparse(self, row: str, line: int) -> list[str]:
        if not row.rstrip(",").endswith("}"):
            raise Fault("the sparse row has no closing brace", line)
        cells = self._omitted.copy()
        for value in filter(None, _values(row.rstrip(",")[1:-1])):
            entry = _SPARSE_ENTRY.fullmatch(value)
            if not entry or int(entry[1]) >= len(cells):
                raise Fault(f"{shown(value)} is not an index below {len(cells)} and a value", line)
            cells[int(entry[1])] = _unquote(entry[2])
        return cells


def _values(text: str) -> list[str]:
    return [value.strip() for value in _VALUE.findall(text + ",")]


def _unquote(value: str) -> str:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", r"\1", value[1:-1])
    return value
