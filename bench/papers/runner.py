"""Runs a study's tasks and keeps each result on disk, so that a stopped study resumes.

A study is a module in this package with three functions:

- ``tasks(settings)`` yields one dict of JSON values for each independent run;
- ``run(settings, **task)`` does one, and returns a dict of JSON values or NumPy arrays;
- ``report(settings, results)`` prints tables and draws plots from a data frame that has a row for
  each task and a column for each key of the task and its result.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import track

Task = dict[str, Any]
FIRST_SEED = 1000  # lower seeds are kept for tuning


@dataclass(frozen=True)
class Settings:
    """What the command line tells a study."""

    folder: Path  # for the study's results and plots
    quick: bool = False
    data: Path | None = None
    runs: int | None = None

    def seeds(self, runs: int) -> range:
        """A seed for each of the study's usual `runs`, unless --runs or --quick sets the number."""
        return range(FIRST_SEED, FIRST_SEED + (self.runs or (min(runs, 2) if self.quick else runs)))

    def data_file(self, name: str) -> Path:
        if self.data is None or not (self.data / name).is_file():
            raise SystemExit(f"This study reads {name}: name the folder that holds it with --data")
        return self.data / name


def result_path(settings: Settings, task: Task) -> Path:
    digest = hashlib.sha256(json.dumps(task, sort_keys=True).encode()).hexdigest()
    return settings.folder / "runs" / f"{digest[:16]}.json"


def run_tasks(
    run: Callable[..., Task],
    settings: Settings,
    tasks: list[Task],
    workers: int = 1,
    scheduler: str | None = None,
) -> None:
    """Run the tasks that have no result yet."""
    pending = [task for task in tasks if not result_path(settings, task).exists()]
    if not pending:
        return
    (settings.folder / "runs").mkdir(parents=True, exist_ok=True)
    finished = _finish(run, settings, pending, workers, scheduler)
    label = f"{len(pending)} of {len(tasks)} runs to do"
    for task, result in track(finished, label, len(pending), console=Console(stderr=True)):
        path = result_path(settings, task)
        draft = path.with_suffix(".tmp")
        draft.write_text(json.dumps(task | result, default=lambda array: array.tolist()))
        draft.replace(path)


def read_results(settings: Settings, tasks: list[Task]) -> pd.DataFrame:
    """The results of those tasks that have one, in the tasks' order."""
    paths = [result_path(settings, task) for task in tasks]
    return pd.DataFrame([json.loads(path.read_text()) for path in paths if path.exists()])


def _finish(
    run: Callable[..., Task],
    settings: Settings,
    tasks: list[Task],
    workers: int,
    scheduler: str | None,
) -> Iterator[tuple[Task, Task]]:
    if workers == 1 and scheduler is None:
        yield from ((task, run(settings, **task)) for task in tasks)
        return
    with _executor(workers, scheduler) as executor:
        futures = {executor.submit(_run_one, run, settings, task): task for task in tasks}
        try:
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        finally:
            for future in futures:
                future.cancel()


def _run_one(run: Callable[..., Task], settings: Settings, task: Task) -> Task:
    """Keeps a task's keys apart from the keywords that Dask takes for itself."""
    return run(settings, **task)


@contextmanager
def _executor(workers: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            yield pool
    else:
        from distributed import Client

        with Client(scheduler) as client:
            yield client.get_executor(pure=False)
