"""What a classifier or a regressor says of some rows, as columns of the output."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gemcore.checks import Floats
from gemcore.cli.job import Groups
from gemcore.cli.run.cells import Lines
from gemcore.regress.noise_map import NORMAL_90
from gemcore.tables.spelling import fold

ESTIMATE_COLUMNS = ["predicted", "std", "low", "high"]


class Classified(NamedTuple):
    labels: NDArray[Any]
    probabilities: Floats
    classes: list[str]


def estimate_cells(rows: int, groups: Groups, served: Mapping[str, Floats]) -> Lines:
    """`groups` has each stream's rows, and `served` its means above its standard deviations."""
    mean, std = both = np.full((2, rows), np.nan)
    for key, part in groups.items():
        both[:, part] = served[key]
    return Lines([mean, std, mean - NORMAL_90 * std, mean + NORMAL_90 * std])


def class_columns(shown: list[str]) -> list[str]:
    return ["predicted", "probability", *(f"p_{label}" for label in shown), "p_other"]


def class_cells(
    rows: int,
    groups: Groups,
    served: Mapping[str, Classified],
    shown: list[str],
) -> Lines:
    predicted = np.empty(rows, object)
    shares = np.zeros((len(shown) + 2, rows))  # the highest, each class, the others
    places = {fold(label): place for place, label in enumerate(shown, 1)}
    exact = {label: place for place, label in enumerate(shown, 1)}
    for key, part in groups.items():
        predicted[part], probabilities, classes = served[key]
        # NumPy is slow to reduce along short rows, hence the copy.
        shares[0, part] = probabilities.T.copy().max(axis=0, initial=0)
        for label, column in zip(classes, probabilities.T, strict=True):
            shares[exact.get(label) or places.get(fold(label), -1), part] += column
    shares[:, shares[0] == 0] = np.nan
    return Lines([predicted], shares)
