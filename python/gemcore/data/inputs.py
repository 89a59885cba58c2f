"""Users' rows as a model's inputs, by the quickest way that fits them."""

from typing import Any, TypeAlias

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, is_missing
from gemcore.data.encoding import EncodedRows
from gemcore.data.frames import numeric_matrix
from gemcore.data.schema import Schema

InputRows: TypeAlias = Floats | EncodedRows


def encode(schema: Schema, X: Any, most_inputs: int) -> tuple[Schema, InputRows, bool]:
    """The schema with what is new in `X` added, the rows, and whether they may lack values."""
    if type(X) is dict:
        settles = schema.empty and not all(is_missing(X.get(name)) for name in schema.empty)
        if schema.named and not settles:
            found = core.read_dict_row(X, schema.inputs, schema.levels, schema.width)
            if found:
                return schema, found[0], found[1] < len(schema.inputs)
    elif schema.is_numeric:
        if type(X) is np.ndarray and core.is_plain_row(X, schema.width):
            return schema, X, False
        rows = numeric_matrix(X, schema.names)
        if rows is not None and (missing := core.count_missing(rows)) >= 0:
            return schema, rows, missing > 0
    table = schema.table(X)
    if not table.rows:
        return schema, np.empty((0, schema.width)), False
    schema = schema.extended(table, schema.width)
    if schema.width > most_inputs:
        raise ValueError(
            f"X brings the numeric columns and categories to {schema.width:,}, "
            f"and the limit is {most_inputs:,}"
        )
    return schema, EncodedRows.of(schema, table), True


def missing_values(schema: Schema, rows: Floats) -> int:
    """Each value that is present fills exactly one input."""
    return len(rows) * len(schema.inputs) - rows.size + core.count_missing(rows)
