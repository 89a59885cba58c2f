"""Users' labels as codes, numbered in the order in which they first came."""

from collections.abc import Hashable, Iterable
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Floats, Ints, distinct_values
from gemcore.data.frames import value_list
from gemcore.data.pending import UNLABELLED

MAX_CLASSES = 1000

_FEW = 500  # rows
_ALL_CODES = np.arange(MAX_CLASSES)


class Labels:
    """The classes seen so far. It never changes: new classes give a new `Labels`."""

    codes: dict[Hashable, int]
    by_code: NDArray[Any]  # ends with the answer for UNLABELLED
    order: Ints  # the codes, sorted by label if labels can be compared

    def __init__(self, classes: Iterable[Hashable] = ()) -> None:
        self.codes = {label: code for code, label in enumerate(classes)}
        if len(self.codes) > MAX_CLASSES:
            raise ValueError(
                f"y brings the classes to {len(self.codes):,}, and the limit is {MAX_CLASSES:,}. "
                "Is it a measurement or an identifier, and not a class?"
            )
        self.by_code = _typed_array(list(self.codes))
        try:
            self.order = np.array([self.codes[label] for label in sorted(self.codes)], np.int64)  # type: ignore[type-var]
        except TypeError:
            self.order = np.arange(len(self.codes))

    def encode(self, y: Any, rows: int) -> tuple["Labels", Ints, int]:
        """The classes with those of `y` added, the codes of `y`, and how many are missing."""
        if rows > _FEW and (found := self._encode_small_integers(y, rows)):
            return found
        values = value_list("y", y, rows)
        try:
            if rows == 1:
                code = self.codes[values[0]]
                return self, _ALL_CODES[code : code + 1], 0
            return self, np.fromiter(map(self.codes.__getitem__, values), np.int64, rows), 0
        except (KeyError, TypeError):
            return self._encode_unfamiliar(values)

    def _encode_small_integers(self, y: Any, rows: int) -> tuple["Labels", Ints, int] | None:
        """Through a table, and so with no Python object for each row."""
        if type(y) is not np.ndarray or y.shape != (rows,) or y.dtype.kind not in "biu":
            return None
        if y.min() < 0 or y.max() >= MAX_CLASSES:
            return None
        places, first = y.astype(np.int64), np.full(int(y.max()) + 1, rows)
        np.minimum.at(first, places, np.arange(rows))
        firsts = np.sort(first[first < rows])
        labels, codes, _ = self.encode(y[firsts].tolist(), len(firsts))
        first[places[firsts]] = codes
        return labels, first[places], 0

    def _encode_unfamiliar(self, values: list[Any]) -> tuple["Labels", Ints, int]:
        new = [label for label in distinct_values("y", values) if label not in self.codes]
        labels = Labels([*self.codes, *map(_plain, new)]) if new else self
        codes = np.fromiter(map(labels.codes.get, values, repeat(UNLABELLED)), np.int64)
        return labels, codes, int(np.count_nonzero(codes == UNLABELLED))

    def sorted_columns(self, probabilities: Floats) -> Floats:
        """Probabilities by code, as sorted classes. Classes that are not yet learned get 0."""
        if unlearned := len(self.order) - probabilities.shape[1]:
            probabilities = np.pad(probabilities, [(0, 0), (0, unlearned)])
        return probabilities.take(self.order, axis=1)


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _typed_array(labels: list[Any]) -> NDArray[Any]:
    """The labels and then a blank, in a plain dtype if one holds them exactly.

    A blank number lies below them all, and below -1, which may yet come.
    """
    kinds = {type(label) for label in labels}
    if kinds in ({bool}, {int}, {float}, {str}, {int, float}):
        is_number = kinds <= {int, float}
        array = np.array([*labels, min(-1, *labels) - 1 if is_number else type(labels[0])()])
        if array[:-1].tolist() == labels:
            return array
    return np.fromiter([*labels, None], object)
