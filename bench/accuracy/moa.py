"""CapyMOA's streaming random patches, with 10 trees like the forest, and its SAM-kNN.

They need Java, and take numbers only.
"""

from typing import Any

import numpy as np
import pandas as pd


def moa_answers(name: str, X: pd.DataFrame, y: Any, block: int, seed: int) -> list[Any]:
    """Predict `block` rows, then learn them, and so on."""
    from capymoa.classifier import SAMkNN, StreamingRandomPatches
    from capymoa.stream import NumpyStream

    classes, codes = np.unique(y, return_inverse=True)
    # Distances need a scale. Taking it from the whole stream can only help them.
    stream = NumpyStream(((X - X.min()) / (X.max() - X.min())).to_numpy(), codes)
    if name == "SRP":
        model = StreamingRandomPatches(stream.get_schema(), seed, ensemble_size=10)
    else:
        model = SAMkNN(stream.get_schema(), seed)
    rows, answers = list(stream), []
    for start in range(0, len(rows), block):
        answers += map(model.predict, rows[start : start + block])
        for row in rows[start : start + block]:
            model.train(row)
    return [None if code is None else classes[code] for code in answers]
