"""The `--state` file: the models, and beside them all that a run needs to go on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gemcore.checkpoint import Fields, Saveable, Tree
from gemcore.checkpoint.atomic import remove_drafts
from gemcore.checkpoint.file import reading, save
from gemcore.cli.console import CommandError
from gemcore.cli.job import ONLY, Job, stored_rows
from gemcore.cli.output import Written
from gemcore.fleet import Fleet
from gemcore.tables import Bookmark, Rows
from gemcore.tables.spelling import fold

_LEFT_ALONE = "The state is left as it is"


@dataclass
class Run:
    options: dict[str, Any]
    job: Job[Any]
    bookmark: Bookmark
    written: Written = field(default_factory=Written)
    written_rows: int = 0  # the input rows that the output file covers
    unfinished: Rows | None = None  # a last row with no line end, which is not yet learned

    def state(self) -> Tree:
        parts = {
            "job": self.job.state(),
            "bookmark": self.bookmark.state(),
            "written": asdict(self.written),
        }
        return vars(self) | parts

    @classmethod
    def resumed(cls, state: Fields, kind: type[Job[Any]]) -> "Run":
        return cls(
            state.value("options", dict),
            kind.resumed(state.part("job")),
            Bookmark.resumed(state.part("bookmark")),
            state.part("written").record(Written),
            state.integer("written_rows"),
            state.tree["unfinished"] and stored_rows(state, "unfinished"),
        )


def save_state(path: str, fleet: Fleet, run: Run) -> None:
    """Without --by the file's model is the one model, so that `gemcore.load` gives just that."""
    try:
        save(fleet if run.job.by else fleet.get(ONLY, fleet.template), path, run.state())
    except OSError as error:
        raise CommandError(f"{path} cannot be saved: {error.strerror}") from error


def load_state(path: str, kind: type[Job[Any]], options: dict[str, Any]) -> tuple[Fleet, Run]:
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
    for flag, value in options.items():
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
    return f"{flag} {','.join(value) if isinstance(value, list) else value}"


@contextmanager
def sole_use(path: str) -> Iterator[None]:
    """Keep a second run, such as the next one from cron, away from a state that is in use."""
    if os.name != "posix":
        yield
        return
    import fcntl

    target = Path(path).resolve()
    lock = target.with_name(f".{target.name}.lock")
    with lock.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = os.path.samestat(os.fstat(file.fileno()), lock.stat())
        except (BlockingIOError, FileNotFoundError):
            held = False
        if not held:
            raise CommandError(f"{path} is in use by another run")
        try:
            remove_drafts(target, age=0)
            yield
        finally:
            lock.unlink(missing_ok=True)
