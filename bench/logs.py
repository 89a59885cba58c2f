"""Made-up log files, and the command line that reads them."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.signal import lfilter

from gemcore.checks import Floats
from gemcore.problems import DriftingClasses

GEMCORE = [sys.executable, "-m", "gemcore"]
FEATURES = [f"x{position}" for position in range(10)]
SETTINGS = FEATURES[:3]
CLASSIFY = ["--target", "label", "--ignore", "cost"]
REGRESS = ["--target", "cost", "--ignore", "label"]
OPTIMIZE = ["--minimize", "cost", "--settings", ",".join(SETTINGS)]


def write_log(path: Path, rows: int) -> Path:
    """Ten readings with four decimals, a cost and a label of two classes, all of which drift."""
    with path.open("wb") as file:
        file.write((",".join([*FEATURES, "cost", "label"]) + "\n").encode())
        stream = DriftingClasses(len(FEATURES), seed=1000)
        for X, y in stream.batches(rows, 100_000):
            best = np.sin(np.arange(stream.position - len(y), stream.position) // 2000)
            cost = ((X[:, : len(SETTINGS)] - best[:, None]) ** 2).sum(axis=1)
            columns = [*X.round(4).T, cost.round(4), pa.array(["sound", "worn"]).take(y)]
            table = pa.table(columns, names=[*FEATURES, "cost", "label"])
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(table, file, options)
    return path


def wandering(rng: np.random.Generator, shape: tuple[int, ...], retention: float) -> Floats:
    """Series of unit variance, each value much like the last."""
    noise = rng.normal(size=shape)
    noise[1:] *= np.sqrt(1 - retention**2)
    return lfilter([1], [1, -retention], noise, axis=0)
