"""Talking to the person at the terminal: messages, tables, progress and exit codes."""

import re
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from gemcore.report import Section

FAILED, MISUSED, INFEASIBLE, INTERRUPTED, CLOSED_PIPE = 1, 2, 3, 130, 141

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_PROGRESS_SECONDS = 10


class CommandError(Exception):
    """A mistake that the user can mend. It is shown without a traceback."""

    def __init__(self, message: str, code: int = FAILED) -> None:
        super().__init__(message)
        self.code = code


def say(text: str, file: TextIO | None = None) -> None:
    """Print, by default to standard error. Text from a file cannot steer the terminal."""
    print(_CONTROLS.sub("?", text), file=file or sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith(("ch", "ss")) else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def summary_text(section: Section) -> str:
    heading = [section.heading] if section.heading else []
    opening, notes = "\n".join([*heading, *section.sentences]), "\n".join(section.notes)
    return "\n\n".join(filter(None, [opening, *map(_table_text, section.tables), notes]))


def _table_text(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)])
        for row in rows
    )
    return "\n".join(f"  {line}".rstrip() for line in lines)


@contextmanager
def noting_signals(note: Callable[[int], None]) -> Iterator[None]:
    """The first signal asks for a stop at the next whole block. A second ends the process."""

    def handle(number: int, _: object) -> None:
        note(number)
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def progress(bar: bool) -> Iterator[Callable[[int, float | None], None]]:
    """A function of the rows and the share done, which shows a bar, or a line now and then."""
    if bar:
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as shown:
            task = shown.add_task("", total=None)
            yield lambda rows, share: shown.update(
                task, description=counted(rows, "row"), completed=share, total=share and 1
            )
        return
    last = time.monotonic()

    def report(rows: int, share: float | None) -> None:
        nonlocal last
        if share is not None and time.monotonic() - last > _PROGRESS_SECONDS:
            say(f"{counted(rows, 'row')} so far ({share:.0%})")
            last = time.monotonic()

    yield report
