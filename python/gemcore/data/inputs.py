"""Users' rows as a model's inputs, by the quickest way that fits them."""

from typing import Any

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, is_missing
from gemcore.data.encoding import EncodedRows, shares_inputs
from gemcore.data.frames import numeric_matrix
from gemcore.data.schema import Schema
from gemcore.data.sparse import SparseRows, is_sparse
from gemcore.data.tokens import MOST_TOKENS, value_tokens

type InputRows = Floats | EncodedRows | SparseRows


def encode(schema: Schema, X: Any, most_inputs: int) -> tuple[Schema, InputRows, bool]:
    """The schema with what is new in `X` added, the rows, and whether they may lack values."""
    if type(X) is dict:
        settles = schema.empty and not all(is_missing(X.get(name)) for name in schema.empty)
        if schema.named and not settles:
            found = core.read_dict_row(X, schema.inputs, schema.levels, schema.width)
            if not found and schema.hashed:
                found = _dict_row_with_tokens(schema, X)
            if found:
                return schema, found[0], found[1] < len(schema.inputs)
    elif schema.is_numeric:
        if type(X) is np.ndarray and core.is_plain_row(X, schema.width):
            return schema, X, False
        rows = numeric_matrix(X, schema.names)
        if rows is not None and (missing := core.count_missing(rows)) >= 0:
            return schema, rows, missing > 0
    if is_sparse(X) and (schema.declared or schema.levels or schema.empty):
        X = X.toarray()
    if schema.sparse_columns or is_sparse(X):
        extended, sparse = SparseRows.of(schema, X)
        _check_width(extended, most_inputs)
        return extended, sparse, not extended.sparse_columns
    table = schema.table(X)
    if not table.rows:
        return schema, np.empty((0, schema.width)), False
    was_numeric, schema = schema.is_numeric, schema.extended(table, schema.width)
    _check_width(schema, most_inputs)
    if schema.is_numeric and not was_numeric and not isinstance(X, dict | list):
        return encode(schema, X, most_inputs)  # which may now take the quick way
    return schema, EncodedRows.of(schema, table), True


def _check_width(schema: Schema, most_inputs: int) -> None:
    if schema.width > most_inputs:
        raise ValueError(
            f"X brings the numeric columns and categories to {schema.width:,}, "
            f"and the limit is {most_inputs:,}"
        )


def _dict_row_with_tokens(schema: Schema, row: dict[Any, Any]) -> tuple[Floats, int] | None:
    listed, tokens = dict(row), []
    for name, column in schema.hashed.items():
        if type(value := row.get(name)) in (str, int) and value not in schema.levels[name]:
            if shares_inputs(schema, name):
                return None
            tokens += value_tokens(column, listed.pop(name))
    found = core.read_dict_row(listed, schema.inputs, schema.levels, schema.width)
    if not found or len(tokens) > MOST_TOKENS:
        return None
    cells = np.concatenate([found[0][0], np.array(tokens, np.int64).view(np.float64)])
    return cells[None], found[1] + len(row) - len(listed)


def most_cells(rows: InputRows) -> int:
    """In any one row."""
    return int(rows.shape[1]) if isinstance(rows, np.ndarray) else rows.most_cells


def missing_values(schema: Schema, rows: Floats) -> int:
    """Each value that is present fills exactly one input, or else has one whole token."""
    present = rows.size - core.count_missing(rows)
    if schema.hashed:
        tokens = rows[:, schema.width :]
        present += core.count_tokens(tokens)[1]
    return len(rows) * len(schema.inputs) - present
