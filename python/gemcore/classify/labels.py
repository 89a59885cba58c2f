"""Users' labels as codes, numbered in the order in which they first came."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Floats, Ints, factorized
from gemcore.classify.arrays import enlarged
from gemcore.data.frames import value_list
from gemcore.data.pending import UNLABELLED

MAX_CLASSES = 1000

_FEW = 100  # rows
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
            labels = sorted(self.codes)  # type: ignore[type-var]
            self.order = np.fromiter((self.codes[label] for label in labels), np.int64)
        except TypeError:
            self.order = np.arange(len(self.codes))

    def encode(self, y: Any, rows: int) -> tuple[Labels, Ints, int]:
        """The classes with those of `y` added, the codes of `y`, and how many are missing."""
        values = value_list("y", y, rows)
        if rows <= _FEW:
            try:
                if rows == 1:
                    code = self.codes[values[0]]
                    return self, _ALL_CODES[code : code + 1], 0
                return self, np.fromiter(map(self.codes.__getitem__, values), np.int64, rows), 0
            except KeyError, TypeError:
                pass  # one is new, missing or unfit
        found, which = factorized("y", values)
        found = [_plain(label) for label in found]
        new = [label for label in found if label not in self.codes]
        labels = Labels([*self.codes, *new]) if new else self
        codes = np.array([*(labels.codes[label] for label in found), UNLABELLED])[which]
        return labels, codes, int(np.count_nonzero(which < 0))

    def sorted_columns(self, probabilities: Floats) -> Floats:
        """Probabilities by code, as sorted classes. Classes that are not yet learned get 0."""
        if len(self.order) > probabilities.shape[1]:
            probabilities = enlarged(probabilities, len(probabilities), len(self.order))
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
