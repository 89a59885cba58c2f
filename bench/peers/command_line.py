"""The command line against the Python batch interface, the reader against pyarrow, and waits."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.logs import CLASSIFY, FEATURES, GEMCORE, OPTIMIZE, REGRESS, SETTINGS, write_log
from bench.peers.timing import Comparison, seconds_per_call
from gemcore import StreamClassifier, StreamOptimizer, StreamRegressor
from gemcore.tables import TableReader, read_table

_CLASSIFIED_ROWS, _OPTIMIZED_ROWS, _BATCH = 2_000_000, 30_000, 50
_EXPORTED_ROWS, _PIPED_BATCHES = 500_000, 40
_REGRESSED_ROWS, _CONTEXTS = 500_000, 2000
_OUTPUT = ["--output", "{}/out.csv"]
_FILTER_AND_REPORT = ["--where", "abs(x0)<5", "--report", "{}/out.html"]
# The least that `predict` must do: it checks no cell, and writes nothing.
_BARE_PREDICT = f"""import sys, concurrent.futures, numpy, gemcore
from pyarrow import csv
model, types = gemcore.load(sys.argv[1]), dict.fromkeys({FEATURES}, "float64")
options = csv.ConvertOptions(column_types=types, include_columns=list(types), null_values=[])
batches = csv.open_csv(sys.argv[2], csv.ReadOptions(block_size=2 << 20), convert_options=options)
with concurrent.futures.ThreadPoolExecutor(1) as pool:
    coming = pool.submit(next, batches, None)
    while (batch := coming.result()) is not None:
        coming = pool.submit(next, batches, None)
        columns = [numpy.frombuffer(cells.buffers()[1]) for cells in batch.columns]
        model.predict(numpy.column_stack(columns))"""


def comparisons() -> Iterator[Comparison]:
    yield from _starting()
    with tempfile.TemporaryDirectory() as folder:
        large = write_log(Path(folder, "large.csv"), _CLASSIFIED_ROWS)
        small = write_log(Path(folder, "small.csv"), _OPTIMIZED_ROWS)
        yield _reading(large)
        yield from _classifying(large)
        yield from _exports(large)
        yield from _regressing(write_log(Path(folder, "middle.csv"), _REGRESSED_ROWS))
        yield from _optimizing(small)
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


def _against_python(
    log: Path, command: list[str], python: Callable[[], object], *extras: list[str]
) -> Iterator[Comparison]:
    """The command as it is, and with each of the `extras`. The filter keeps nearly every row."""
    theirs, folder = seconds_per_call(python), str(log.parent)
    for extra in ([], *extras):
        ours = _seconds([*GEMCORE, *command, *(each.format(folder) for each in extra)])
        case = " ".join(["gemcore", command[0], *(each for each in extra if each[0] == "-")])
        yield Comparison(f"`{case}`", ours, "Python, on arrays in memory", theirs)


def _supervised(log: Path, command: list[str], model: Any, formula: str) -> Iterator[Comparison]:
    rows, saved = read_table(log), log.with_suffix(".gem")
    X, y = np.column_stack([rows[name] for name in FEATURES]), rows[command[3]]
    heavy = ["--target", formula, *_FILTER_AND_REPORT]
    yield from _against_python(log, command, lambda: model.test_then_train(X, y), _OUTPUT, heavy)
    model.save(saved)
    predict = ["predict", str(saved), str(log), "--features", ",".join(FEATURES)]
    for each in _against_python(log, predict, lambda: model.predict(X)):
        yield (each := replace(each, case=f"{each.case}, from `{command[0]}`"))
    bare = _seconds([sys.executable, "-c", _BARE_PREDICT, str(saved), str(log)])
    yield replace(each, case="a bare script that reads and predicts, and writes nothing", ours=bare)
    theirs = seconds_per_call(lambda: _predict_file(model, log))
    yield replace(each, peer_name="Python and pyarrow, from file to file", peer=theirs)
    predict[2] = str(write_log(log.with_name("few.csv"), 10))
    ours = _seconds([*GEMCORE, *predict], 1)
    theirs = _seconds([sys.executable, "-c", "import numpy, pyarrow.compute, pyarrow.csv"], 1)
    yield Comparison(f"{each.case}, on 10 rows", ours, "importing NumPy and pyarrow", theirs)


def _predict_file(model: Any, log: Path) -> None:
    """The same work as the command's: it reads the file, and writes such columns."""
    table = pyarrow.csv.read_csv(log)
    X = np.column_stack([table[name].to_numpy() for name in FEATURES])
    if isinstance(model, StreamClassifier):
        shares = model.predict_proba(X)
        answers = [pa.array(model.classes_).take(shares.argmax(1)), shares.max(1), *shares.T]
    else:
        mean, std = model.predict(X, return_std=True)
        answers = [mean, std, mean - 1.645 * std, mean + 1.645 * std]
    table = pa.table({str(at): each for at, each in enumerate([np.arange(len(X)), *answers])})
    pyarrow.csv.write_csv(table, log.with_name("out.csv"))


def _classifying(log: Path) -> Iterator[Comparison]:
    command = ["classify", str(log), *CLASSIFY]
    return _supervised(log, command, StreamClassifier(seed=0), "label=='worn'")


def _regressing(log: Path) -> Iterator[Comparison]:
    return _supervised(log, ["regress", str(log), *REGRESS], StreamRegressor(seed=0), "cost/2")


def _exports(log: Path) -> Iterator[Comparison]:
    header, *lines = log.read_text().splitlines(keepends=True)[: _EXPORTED_ROWS + 1]
    times = (np.datetime64("2024-01-01T00:00") + np.arange(len(lines)).astype("m8[m]")).tolist()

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


def _optimizing(log: Path) -> Iterator[Comparison]:
    rows, optimizer = read_table(log), StreamOptimizer(seed=0)
    X, y = np.column_stack([rows[name] for name in SETTINGS]), rows["cost"]

    def python() -> None:
        for start in range(0, len(y), _BATCH):
            optimizer.tell(X[start : start + _BATCH], y[start : start + _BATCH])
            optimizer.recommend()

    heavy = ["--minimize", "cost/2", *_FILTER_AND_REPORT]
    yield from _against_python(log, ["optimize", str(log), *OPTIMIZE], python, heavy)

    optimizer, context = StreamOptimizer(seed=0), FEATURES[-1]
    optimizer.tell(X, y, {context: rows[context]})
    optimizer.save(saved := log.with_suffix(".gem"))
    values = rows[context][:_CONTEXTS].tolist()
    (table := log.with_name("contexts.csv")).write_text("\n".join(map(str, [context, *values])))
    for each in _against_python(
        log,
        ["predict", str(saved), str(table)],
        lambda: [optimizer.recommend({context: value}) for value in values],
    ):
        yield replace(each, case=f"{each.case}, from `optimize`")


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
