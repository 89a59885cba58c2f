"""SciPy's sparse matrices as a schema's inputs and as tokens."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gemcore.checks import Floats, Ints, as_floats
from gemcore.data.schema import Schema
from gemcore.data.tokens import Tokens, blank_rows_with, most_in_a_row, row_numbers

DENSE_COLUMNS = 256  # a matrix with no more than these is read as a dense one is

_OWN_INPUTS = 32


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "tocsr")


@dataclass(frozen=True)
class SparseRows:
    """Every cell that is not 0 is a token, unless its column was among the first to have one.

    Those columns have inputs. They include any plain measurements, which every row has.
    """

    width: int
    most_cells: int  # in a row
    values: Tokens  # of the inputs: plain numbers, laid out as tokens are
    inputs: Tokens  # of those values
    first_rows: Ints  # of each input, which is absent before
    tokens: Tokens

    @classmethod
    def of(cls, schema: Schema, data: Any) -> tuple[Schema, SparseRows]:
        """`data` may be dense, if the schema began with a sparse matrix."""
        starts, columns, values, count = _compressed(schema.argument, data)
        if (expected := schema.sparse_columns or len(schema.inputs)) not in (0, count):
            raise ValueError(f"{schema.argument} has {count} columns, but the model has {expected}")
        if not expected and schema.policy.hashes and count > DENSE_COLUMNS:
            schema = replace(schema, sparse_columns=count)
        elif not expected:
            schema = replace(schema, inputs={at: at for at in range(count)})
        first_rows = [0] * len(schema.inputs)
        if schema.sparse_columns and len(known := dict(schema.inputs)) < _OWN_INPUTS:
            for at in np.sort(np.unique(columns, return_index=True)[1])[: 2 * _OWN_INPUTS]:
                if len(known) < _OWN_INPUTS and (column := int(columns[at])) not in known:
                    first_rows.append(int(starts.searchsorted(at, "right")) - 1)
                    known[column] = len(known)
            schema = replace(schema, inputs=known)
        own = np.array(schema.names if schema.sparse_columns else range(count), np.int64)
        has_input = np.isin(columns, own)
        own_starts, order = np.append(0, has_input.cumsum())[starts], own.argsort()
        inputs = order[own[order].searchsorted(columns[has_input])]
        rest = np.nan_to_num(values[~has_input])
        tokens = Tokens.of_sparse(starts - own_starts, columns[~has_input], rest)
        return schema, cls(
            len(own),
            len(own) + most_in_a_row([tokens], schema.argument),
            Tokens(own_starts, values[has_input]),
            Tokens(own_starts, inputs.astype(np.float64)),
            np.array(first_rows, np.int64),
            tokens,
        )

    def __len__(self) -> int:
        return len(self.tokens.starts) - 1

    def __getitem__(self, part: slice | Ints) -> Floats:
        numbers = row_numbers(part, len(self))
        rows = blank_rows_with([self.tokens], numbers, self.width)
        rows[:, : self.width][numbers[:, None] >= self.first_rows] = 0
        starts, values = self.values.take(numbers)
        inputs = self.inputs.take(numbers).cells.astype(np.int64)
        rows[np.arange(len(rows)).repeat(np.diff(starts)), inputs] = values
        return rows


def _compressed(name: str, data: Any) -> tuple[Ints, Ints, Floats, int]:
    """Each row's start, the columns and values of the cells that are not 0, and the columns."""
    from scipy import sparse  # who has a sparse matrix has SciPy

    matrix = sparse.csr_array(
        data.reshape(-1, data.shape[-1])
        if is_sparse(data)
        else np.atleast_2d(as_floats(name, data)),
        dtype=np.float64,
        copy=True,
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(infinite := np.flatnonzero(np.isinf(matrix.data))):
        row, column = (
            matrix.indptr.searchsorted(infinite[0], "right") - 1,
            matrix.indices[infinite[0]],
        )
        raise ValueError(f"{name} is infinite at row {row}, column {column}")
    return (
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int64),
        matrix.data,
        matrix.shape[1],
    )
