"""The command line against the Python batch interface, the reader against pyarrow, and waits."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv

from bench.logs import CLASSIFY, FEATURES, GEMCORE, OPTIMIZE, SETTINGS, write_log
from bench.peers.timing import Comparison, seconds_per_call
from gemcore import StreamClassifier, StreamOptimizer
from gemcore.tables import TableReader, read_table

_CLASSIFIED_ROWS, _OPTIMIZED_ROWS, _BATCH = 3_000_000, 30_000, 50
_EXPORTED_ROWS, _PIPED_BATCHES = 500_000, 40


def comparisons() -> Iterator[Comparison]:
    yield from _starting()
    with tempfile.TemporaryDirectory() as folder:
        large = write_log(Path(folder, "large.csv"), _CLASSIFIED_ROWS)
        small = write_log(Path(folder, "small.csv"), _OPTIMIZED_ROWS)
        yield _reading(large)
        yield from _classifying(large)
        yield from _exports(large)
        yield _optimizing(small)
        yield from _piping(small)


def _seconds(command: list[str], budget: float = 0.01) -> float:
    quiet = subprocess.DEVNULL
    return seconds_per_call(
        lambda: subprocess.run(command, check=True, stdout=quiet, stderr=quiet), budget
    )


def _starting() -> Iterator[Comparison]:
    yield Comparison("`gemcore --help`", _seconds([*GEMCORE, "--help"], 1), "the target", 0.3)
    for statement in ("import gemcore", "from gemcore import *"):
        script = f"import numpy, time; t = time.time(); {statement}; print(time.time() - t)"
        times = [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5)]
        yield Comparison(f"`{statement}` after NumPy", statistics.median(times), "the target", 0.05)


def _reading(log: Path) -> Comparison:
    def ours() -> None:
        with TableReader(log) as table:
            for _ in table.batches():
                pass

    def plain() -> None:
        for _ in pyarrow.csv.open_csv(log, pyarrow.csv.ReadOptions(use_threads=False)):
            pass

    case = f"`TableReader`, {_CLASSIFIED_ROWS:,} rows of 12 columns"
    return Comparison(case, seconds_per_call(ours), "pyarrow alone", seconds_per_call(plain))


def _classifying(log: Path) -> Iterator[Comparison]:
    rows = read_table(log)
    X, y = np.column_stack([rows[name] for name in FEATURES]), rows["label"]
    python = seconds_per_call(lambda: StreamClassifier(seed=0).test_then_train(X, y))
    for case, options in (("", []), (" with `--output`", ["-o", str(log.with_name("out.csv"))])):
        ours = _seconds([*GEMCORE, "classify", str(log), *CLASSIFY, *options])
        case = f"`gemcore classify`{case}, {len(y):,} rows"
        yield Comparison(case, ours, "`test_then_train` on arrays in memory", python)


def _exports(log: Path) -> Iterator[Comparison]:
    header, *lines = log.read_text().splitlines(keepends=True)[: _EXPORTED_ROWS + 1]
    times = (np.datetime64("2024-01-01T00:00") + np.arange(len(lines))).tolist()

    def seconds(spelling: str, direction: int) -> float:
        rows = [f"{at:{spelling}},{line}" for at, line in zip(times, lines, strict=True)]
        (path := log.with_name("export.csv")).write_text(
            f"time,{header}" + "".join(rows[::direction])
        )
        return _seconds([*GEMCORE, "classify", str(path), *CLASSIFY])

    clean = seconds("%Y-%m-%d %H:%M", 1)
    for case, direction in (("day-first dates", 1), ("day-first dates, newest first", -1)):
        ours = seconds("%d.%m.%Y %H:%M", direction)
        yield Comparison(f"`gemcore classify`, {case}", ours, "ISO dates in order", clean)


def _optimizing(log: Path) -> Comparison:
    rows = read_table(log)
    X, y = np.column_stack([rows[name] for name in SETTINGS]), rows["cost"]

    def python() -> None:
        optimizer = StreamOptimizer(seed=0)
        for start in range(0, len(y), _BATCH):
            optimizer.tell(X[start : start + _BATCH], y[start : start + _BATCH])
            optimizer.recommend()

    ours = _seconds([*GEMCORE, "optimize", str(log), *OPTIMIZE])
    case, peer = f"`gemcore optimize`, {len(y):,} rows", "`tell` and `recommend` on arrays"
    return Comparison(case, ours, peer, seconds_per_call(python))


def _piping(log: Path) -> Iterator[Comparison]:
    header, *lines = log.read_bytes().splitlines(keepends=True)
    for command, options, size in (
        ("optimize", OPTIMIZE, _BATCH),
        ("classify", [*CLASSIFY, "-o", "-"], 1),
    ):
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*GEMCORE, command, "-", *options], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdin
            assert process.stdout
            process.stdin.write(header)
            process.stdin.flush()
            time.sleep(1.5)  # for the process to start
            waits = []
            for batch in range(_PIPED_BATCHES):
                start = time.perf_counter()
                process.stdin.write(b"".join(lines[batch * size : (batch + 1) * size]))
                process.stdin.flush()
                for _ in range(1 if batch else 2):
                    process.stdout.readline()
                waits.append(time.perf_counter() - start)
                time.sleep(0.01)
        for name, wait in (("median", statistics.median(waits)), ("longest", max(waits))):
            yield Comparison(f"`gemcore {command} -`: {name} wait", wait, "the target", 0.05)
