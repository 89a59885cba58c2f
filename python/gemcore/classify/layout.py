"""Which of the user's columns each of the ensemble's inputs comes from."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Ints
from gemcore.classify.history import HISTORY_RATES
from gemcore.data.schema import Schema


class Layout(NamedTuple):
    """It may reach beyond the inputs that the ensemble has met so far."""

    names: list[Hashable]  # of the columns
    column: Ints  # of each input
    feature: Ints  # of each input; see FeatureMap in cpp/gemcore/classify/trees.hpp
    code: NDArray[np.float32]
    features: list[int]  # how many the first so many inputs make
    may_have_tokens: bool

    @classmethod
    def of(cls, schema: Schema, tracked: int) -> Layout:
        """The history of the first `tracked` inputs comes before the schema's own."""
        column, code = np.zeros(schema.width, np.int64), np.zeros(schema.width, np.float32)
        for number, name in enumerate(schema.inputs):
            column[inputs := schema.inputs_of(name)] = number
            if name in schema.levels:
                code[inputs] = range(1, len(inputs) + 1)
        history = np.tile(column[:tracked], len(HISTORY_RATES))
        feature = np.append(np.arange(len(history)), len(history) + column)
        return cls(
            schema.names,
            np.append(history, column),
            feature,
            np.pad(code, (len(history), 0)),
            [0, *(np.maximum.accumulate(feature) + 1).tolist()],
            schema.may_have_tokens,
        )


_NONE = np.zeros(0, np.int64)
NO_COLUMNS = Layout([], _NONE, _NONE, np.zeros(0, np.float32), [0], False)
