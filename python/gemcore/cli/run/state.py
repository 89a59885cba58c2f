"""The `--state` file: the models, and beside them all that a run needs to go on."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gemcore.checkpoint import Fields, Saveable, Tree
from gemcore.checkpoint.atomic import remove_drafts
from gemcore.checkpoint.file import reading, save
from gemcore.cli.console import CommandError
from gemcore.cli.job import ONLY, Job, stored_rows
from gemcore.cli.options import RunOptions
from gemcore.cli.run.output import Written
from gemcore.exports import Progress
from gemcore.fleet import Fleet
from gemcore.tables import Bookmark
from gemcore.tables.spelling import fold

_LEFT_ALONE = "The state is left as it is"


@dataclass
class Run:
    options: dict[str, Any]
    job: Job[Any]
    progress: Progress
    written: Written = field(default_factory=Written)
    written_rows: int = 0  # the input rows that the output file covers
    lines_stand: bool = False  # the output answered a pipe or has gaps, and is never rewritten
    rewriting: bool = False  # the output is being written again from the first row
    request: dict[str, Any] = field(default_factory=dict)  # the last run's; see RunOptions

    def state(self) -> Tree:
        parts = {"job": self.job.state(), "progress": self.progress.state()}
        return vars(self) | parts | {"written": asdict(self.written)}

    @classmethod
    def resumed(cls, state: Fields, kind: type[Job[Any]]) -> Run:
        job = kind.resumed(state.part("job"))
        if stored := state.optional("progress"):
            progress = Progress.resumed(stored)
        else:
            last = state.tree["unfinished"] and stored_rows(state, "unfinished")
            bookmark = Bookmark.resumed(state.part("bookmark"))
            progress = Progress.of_first_release(bookmark, job.rows, last)
        if not job.rows <= job.last_row <= progress.ledger.rows:
            raise ValueError("the counts of rows do not fit together")
        return cls(
            state.value("options", dict),
            job,
            progress,
            state.part("written").record(Written),
            state.integer("written_rows"),
            bool(state.tree.get("lines_stand")),
            bool(state.tree.get("rewriting")),
        )


def fixed_options[Options: RunOptions](
    kind: type[Job[Options]], options: Options
) -> dict[str, Any]:
    """By flag, the options that must stay the same for as long as a state is used."""
    return kind.fixed_options(options) | {
        "--by": options.by,
        "--method": options.method,
        "--seed": options.seed,
        "--where": sorted(options.where, key=fold),
        "--time": options.time,
        "--long": options.long,
    }


def save_state(path: str, fleet: Fleet, run: Run, logs: list[str]) -> None:
    """Without --by the file's model is the one model, so that `gemcore.load` gives just that."""
    try:
        with _as_private_as(logs, path):
            save(fleet if run.job.by else fleet.get(ONLY, fleet.template), path, run.state())
    except OSError as error:
        raise CommandError(f"{path} cannot be saved: {error.strerror}") from error


@contextmanager
def _as_private_as(logs: list[str], path: str) -> Iterator[None]:
    """A state holds logged rows, so whoever may not read the log may not read the state."""
    folder, barred = Path(path).resolve().parent.stat(), 0
    group = folder.st_gid if folder.st_mode & stat.S_ISGID or os.name != "posix" else os.getegid()
    for log in filter(lambda log: log == "-" or os.path.exists(log), logs):
        status = None if log == "-" else os.stat(log)
        if status is None or not stat.S_ISREG(status.st_mode):
            barred |= 0 if os.path.exists(path) else 0o077  # a pipe does not say who may read
        elif not status.st_mode & stat.S_IROTH:
            barred |= 0o007 if status.st_mode & stat.S_IRGRP and status.st_gid == group else 0o077
    if os.path.exists(path) and (mode := stat.S_IMODE(os.stat(path).st_mode)) & barred:
        os.chmod(path, mode & ~barred)
    before = os.umask(0o077)
    os.umask(before | barred)
    try:
        yield
    finally:
        os.umask(before)


def load_state[Options: RunOptions](
    path: str, kind: type[Job[Options]], options: Options
) -> tuple[Fleet, Run]:
    with reading(path) as document:
        state = document.optional("run")
        command = state and state.part("job").value("command", str)
        if state and command == kind.command:
            run = Run.resumed(state, kind)
            model: Any = document.model("model", Fleet if run.job.by else Saveable)
    if not state:
        raise CommandError(f"{path} is a model saved from Python, not a run's state. {_LEFT_ALONE}")
    if command != kind.command:
        raise CommandError(f"{path} is a state of 'gemcore {command}'. {_LEFT_ALONE}")
    for flag, value in fixed_options(kind, options).items():
        if fold(_spelled(flag, value)) != fold(before := _spelled(flag, run.options.get(flag))):
            raise CommandError(
                f"{path} was made with {before}, and this run has {_spelled(flag, value)}. "
                f"{_LEFT_ALONE}; use the same options, or another state file"
            )
    return model if run.job.by else Fleet(model, {ONLY: model}), run


def _spelled(flag: str, value: Any) -> str:
    if value is None or value is False or value == []:
        return f"no {flag}"
    if value is True:
        return flag
    return f"{flag} {','.join(map(str, value)) if isinstance(value, list) else value}"


@contextmanager
def sole_use(path: str) -> Iterator[None]:
    """Keep a second run, such as the next one from cron, away from a state that is in use."""
    import filelock  # only a run with a state waits for it

    target = Path(path).resolve()
    lock = target.with_name(f".{target.name}.lock")
    try:
        held = filelock.FileLock(lock).acquire(blocking=False)
    except filelock.Timeout:
        raise CommandError(f"{path} is in use by another run") from None
    with held:
        try:
            remove_drafts(target, age=0)
            yield
        finally:
            with suppress(OSError):  # filelock takes no lock on a file that was removed meanwhile
                lock.unlink()
