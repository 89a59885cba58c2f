"""Rows as they were written, which a state keeps so that they can be read again."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gemcore.exports.rearranged import joined_cells
from gemcore.tables import Rows
from gemcore.tables.arrays import from_numpy, from_texts
from gemcore.tables.blocks import Block
from gemcore.tables.catalog import Catalog
from gemcore.tables.columns import Column, Dialect


class Piece(NamedTuple):
    cells: dict[str, pa.Array]
    delimiter: str
    spelling: dict[str, list[str]]  # each column's decimal mark and unit
    about: dict[str, Any]  # whatever its keeper wants to know again

    @classmethod
    def of(cls, table: Catalog, block: Block, names: list[str], rows: Any) -> Piece:
        places = from_numpy(rows)
        columns = {name: column for name in names if (column := table.find(name))}
        cells = {name: table.cells(name, block).take(places) for name in columns}
        spelling = {name: [column.decimal, column.unit] for name, column in columns.items()}
        return cls(cells, table.dialect.delimiter, spelling, {})

    @classmethod
    def of_rows(cls, rows: Rows) -> Piece:
        """gemcore 0.1 kept a last row as it had read it."""
        cells = {
            name: from_texts(v or "" for v in values)
            if values.dtype == object
            else from_numpy(values)
            for name, values in rows.items()
        }
        return cls(cells, "", {name: [".", ""] for name in rows}, {})

    @property
    def rows(self) -> int:
        return len(next(iter(self.cells.values())))

    def table(self, like: Catalog) -> Catalog:
        """With the columns of `like`, which go on learning spellings. Those it lacks are empty."""
        own = {column.name: name for name in self.cells if (column := like.find(name))}
        columns: list[Column] = []
        for column in like.columns:
            decimal, unit = self.spelling.get(own.get(column.name, ""), (".", ""))
            columns.append(replace(column, decimal=decimal, unit=unit))
        nothing = pa.nulls(self.rows, pa.string())
        cells = [self.cells.get(own.get(column.name, ""), nothing) for column in columns]
        block, dialect = (
            Block(cells, [0] * self.rows),
            Dialect(self.delimiter, like.dialect.missing),
        )
        return Catalog(like.name, columns, block, dialect, like.has_header)

    def to_bytes(self) -> bytes:
        about = {"about": json.dumps([self.delimiter, self.spelling, self.about])}
        batch = pa.RecordBatch.from_arrays(
            list(self.cells.values()), list(self.cells), metadata=about
        )
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as writer:
            writer.write_batch(batch)
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, data: bytes) -> Piece:
        batch = pa.ipc.open_stream(data).read_next_batch()
        batch.validate(full=True)
        delimiter, spelling, about = json.loads(batch.schema.metadata[b"about"])
        spelling = {name: [str(mark), str(unit)] for name, (mark, unit) in spelling.items()}
        return cls(
            dict(zip(batch.schema.names, batch.columns, strict=True)), delimiter, spelling, about
        )

    def state(self) -> Any:
        return np.frombuffer(self.to_bytes(), np.uint8)


def extended(pieces: list[Piece], piece: Piece) -> list[Piece]:
    """Pieces that are spelled alike become one."""
    if not pieces or pieces[-1][1:3] != piece[1:3]:
        return [*pieces, piece]
    cells = {name: joined_cells([old, piece.cells[name]]) for name, old in pieces[-1].cells.items()}
    return [*pieces[:-1], piece._replace(cells=cells)]
