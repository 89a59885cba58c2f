"""Judging the columns again, when a short first run or a pipe showed too few rows at first."""

import copy
from dataclasses import replace

from gemcore.exports.piece import Piece
from gemcore.exports.rearranged import joined
from gemcore.tables import Column
from gemcore.tables.blocks import Block
from gemcore.tables.catalog import Catalog
from gemcore.tables.columns import describe_column


def judged_by(pieces: list[Piece], table: Catalog) -> Catalog:
    """The columns of `table` as these rows show them. What was declared of them stays."""
    sample = joined([piece.table(table).sample for piece in pieces])
    columns: list[Column] = []
    for old, cells in zip(table.columns, sample.cells, strict=True):
        new = describe_column(old.name, cells, table.dialect)
        stays = old.declared or old.coded or (new.empty and not old.empty)
        new.decimal = new.decimal or old.decimal
        columns.append(copy.deepcopy(old) if stays else new)
    # The pieces may have different decimal marks.
    dialect = replace(table.dialect, delimiter="")
    return Catalog(table.name, columns, sample, dialect, table.has_header)


def mend_kinds(names: list[str], pieces: list[Piece], table: Catalog, block: Block) -> bool:
    """Give these columns the kinds that they have with `block`. True if any had another."""
    sample, mended = joined([*(piece.table(table).sample for piece in pieces), block]), False
    for column in map(table.column, names):
        new = describe_column(column.name, table.cells(column.name, sample), table.dialect)
        if new.numeric != column.numeric and not (column.coded or new.empty):
            column.kind = "number" if new.numeric else "category"
            column.numeric, column.judged, mended = new.numeric, True, True
            column.decimal = new.decimal or column.decimal
    return mended
