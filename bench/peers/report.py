"""`gemcore optimize` with a report, against the same advice from Python."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.logs import GEMCORE, OPTIMIZE, SETTINGS, write_log
from bench.peers.timing import Comparison, seconds_per_call
from gemcore import StreamOptimizer
from gemcore.tables import read_table

_ROWS, _BATCH = 300_000, 50


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        rows = read_table(log := write_log(Path(folder, "log.csv"), _ROWS))
        X, y = np.column_stack([rows[name] for name in SETTINGS]), rows["cost"]
        report = ["--report", str(log.with_suffix(".html"))]

        def command() -> None:
            arguments = [*GEMCORE, "optimize", str(log), *OPTIMIZE, *report]
            subprocess.run(arguments, check=True, capture_output=True)

        def python() -> None:
            optimizer = StreamOptimizer(seed=0)
            for start in range(0, _ROWS, _BATCH):
                optimizer.tell(X[start : start + _BATCH], y[start : start + _BATCH])
                optimizer.recommend()

        case, peer = f"`optimize --report`, {_ROWS:,} rows", "`tell` and `recommend` on arrays"
        yield Comparison(case, seconds_per_call(command), peer, seconds_per_call(python))
