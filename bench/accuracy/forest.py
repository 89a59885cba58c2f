"""river's adaptive random forest, with its defaults: 10 trees."""

from typing import Any

import pandas as pd
from river.forest import ARFClassifier


def forest_answers(X: pd.DataFrame, y: Any, block: int, seed: int) -> list[Any]:
    """Predict `block` rows, then learn them, and so on."""
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    forest = ARFClassifier(nominal_attributes=text or None, seed=seed)
    rows, labels, answers = X.to_dict("records"), y.tolist(), []
    for start in range(0, len(rows), block):
        part = slice(start, start + block)
        answers += map(forest.predict_one, rows[part])
        for row, label in zip(rows[part], labels[part], strict=True):
            forest.learn_one(row, label)
    return answers
