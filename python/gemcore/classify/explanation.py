"""Which columns the classifier's answers depend on."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from gemcore.checks import Floats
from gemcore.classify.ensemble import Ensemble
from gemcore.classify.recent_rows import RecentRows
from gemcore.data import tokens

OTHER_COLUMNS = "other columns"

_MOST_ROWS, _FEWEST_ROWS = 2000, 64
_MOST_CELLS = 1 << 27  # that are predicted in all
_MOST_COLUMNS = 256  # that are tried; of more, those to which the members respond most


@dataclass(frozen=True)
class Explanation:
    """What `StreamClassifier.explain` gives.

    Attributes
    ----------
    importance : dict
        Each column's share, the largest first: how much the probabilities of the latest rows move,
        in mean square, when it is shuffled. They add up to 1, or are all 0 if nothing matters yet.
    """

    importance: dict[Hashable, float]


def importance(ensemble: Ensemble, is_sparse: bool) -> dict[Hashable, float]:
    """The tokens of a sparse matrix count together, as `OTHER_COLUMNS`."""
    recent, width = ensemble.recent, ensemble.width
    names = [*recent.layout.names, *[OTHER_COLUMNS] * is_sparse]
    moves = np.zeros(len(names))
    if ensemble.classes > 1:
        column_of, relevance = recent.layout.column[:width], ensemble.relevance()
        ranking = (-np.bincount(column_of, relevance, len(names))).argsort(kind="stable")
        tried = {*ranking[:_MOST_COLUMNS].tolist(), len(names) - 1}
        rows = _latest_rows(recent, ensemble.time, _MOST_CELLS // (len(tried) * (width + 1)))
        inputs = np.where(tokens.column_of(rows[:, :width]) < 0, rows[:, :width], np.nan)
        # While inputs are being added, an older row's tokens may lie among them.
        cells = rows[:, (tokens.column_of(rows) >= 0).any(axis=0)]
        owners = tokens.column_of(cells)
        usual = ensemble.predict(np.hstack([inputs, cells]))
        order = np.random.default_rng(0).permutation(len(rows))
        for column in tried:
            is_own = owners == column % tokens.COLUMNS
            if is_sparse:
                is_own = (owners >= 0) & (column == len(names) - 1)
            shuffled = (
                np.where(column_of == column, inputs[order], inputs),
                np.where(is_own, np.nan, cells),
                np.where(is_own, cells, np.nan)[order],
            )
            moves[column] = np.square(ensemble.predict(np.hstack(shuffled)) - usual).sum()
    shares = moves / total if (total := moves.sum()) > 1e-9 else 0 * moves
    return {names[at]: float(shares[at]) for at in (-shares).argsort(kind="stable")}


def _latest_rows(recent: RecentRows, time: int, most: int) -> Floats:
    if not recent.with_tokens:
        count = min(max(most, _FEWEST_ROWS), _MOST_ROWS, len(recent.labels))
        start = min(max(recent.oldest, time - count), max(0, time - _FEWEST_ROWS))
        return recent.rows[recent.slots(start, time)]
    cells = max(recent.width, *map(len, recent.with_tokens))
    rows = np.full((len(recent.with_tokens), cells), np.nan)
    for row, values in zip(rows, recent.with_tokens, strict=True):
        row[: len(values)] = values
    return rows
