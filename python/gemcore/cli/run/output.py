"""Output that a resumed run continues with no row lost or repeated."""

import os
import stat
import sys
import zlib
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import IO

from gemcore.cli.console import CommandError
from gemcore.cli.options import RunOptions
from gemcore.cli.run.cells import Csv, JsonLines, Lines

_FEW_LINES = 1000  # are written sooner than another thread is woken


@dataclass(frozen=True)
class Written:
    """How much of an output file is final."""

    size: int = 0
    checksum: int = 0
    json: bool = False
    path: int = 0  # its checksum, by which alone a file can be known that is still empty


def chosen_style(options: RunOptions, written: Written) -> Csv:
    path = options.output or "-"
    json = path.lower().endswith((".jsonl", ".ndjson"))
    if written.size and os.path.isfile(path):
        json = written.json
    if options.format == "jsonl" or (json and not options.format):
        return JsonLines()
    return Csv(short=path == "-" and sys.stdout.isatty())


class Output:
    """A file, or standard output if `path` is "-".

    A file is cut back to what had been `written` when the state was saved, since the rows after
    that will be read again.
    """

    def __init__(
        self,
        path: str,
        header: Sequence[str],
        style: Csv,
        written: Written | None,
        resources: ExitStack,
    ) -> None:
        self._style, self._path = style, zlib.crc32(os.fsencode(os.path.realpath(path)))
        self._name = "standard output" if path == "-" else path
        self._written = Written(json=isinstance(style, JsonLines))
        self.can_retract = path != "-" and (os.path.isfile(path) or not os.path.exists(path))
        self.is_new = not (
            self.can_retract and written and os.path.exists(path) and os.path.getsize(path)
        )
        self._set_header(header)
        self._file: IO[bytes]
        if path == "-":
            self._file = sys.stdout.buffer
        else:
            mode = "wb" if self.is_new else "r+b"
            self._file = resources.enter_context(open(path, mode, 0))  # noqa: SIM115
        if written and not self.is_new:
            self._continue(path, written)
        if self._written.size or (written and _holds_data(self._file)):
            self._header = b""
        self.is_new &= not written or written.path != self._path
        self.is_terminal = self._file.isatty()
        self._writer = resources.enter_context(ThreadPoolExecutor(1))
        self._writing: Future[None] | None = None

    @property
    def written(self) -> Written:
        return self._written if self._written.size else replace(self._written, path=self._path)

    def write(self, lines: Lines, *, behind: bool = False) -> None:
        """After the header, if that is still due.

        `behind` writes many lines on another thread, and leaves any error to the next call.
        """
        self.wait()
        if behind and len(lines) > _FEW_LINES:
            self._writing = self._writer.submit(self._write, lines)
        else:
            self._write(lines)

    def wait(self) -> None:
        """Until all lines are out."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def start_over(self, header: Sequence[str]) -> None:
        """Of a file that `can_retract`."""
        self.wait()
        self._file.truncate(self._file.seek(0))
        self._written = Written(json=self._written.json)
        self._set_header(header)

    def sync(self) -> None:
        self.wait()
        if self.can_retract:
            os.fsync(self._file.fileno())

    def _write(self, lines: Lines) -> None:
        text = self._style.text(self._names, lines) if lines else memoryview(b"")
        if self._header:  # in one piece with the first lines
            text, self._header = memoryview(self._header + text), b""
        if self.can_retract:
            self._count(text)
        try:
            while text:  # an unbuffered file may take only a part
                text = text[self._file.write(text) :]
            self._file.flush()
        except OSError as error:
            error.filename = self._name
            raise

    def _set_header(self, header: Sequence[str]) -> None:
        self._names = _distinct(header)
        self._header = self._style.header(self._names)

    def _continue(self, path: str, written: Written) -> None:
        while data := self._file.read(min(1 << 20, written.size - self._written.size)):
            self._count(data)
        if self.written != written:
            # A run that was killed may have begun a new file, and not yet have saved.
            self._file.seek(0)
            if self._file.read(len(self._header) + 1) != self._header:
                raise CommandError(
                    f"{path} is not the output that the state goes with, or it has been changed. "
                    "It is left as it is; move it away, or name another file"
                )
            self.is_new, self._written = True, Written(json=self._written.json)
        self._file.truncate(self._file.seek(self._written.size))

    def _count(self, data: bytes | memoryview) -> None:
        size, checksum = self._written.size + len(data), zlib.crc32(data, self._written.checksum)
        self._written = Written(size, checksum, self._written.json)


def _distinct(names: Sequence[str]) -> list[str]:
    """Users' columns come before ours, except for `row`, and keep their names."""
    taken: dict[str, None] = {}
    for name in [*names[1:], names[0]]:
        while name in taken:
            name += "_"
        taken[name] = None
    *others, first = taken
    return [first, *others]


def _holds_data(file: IO[bytes]) -> bool:
    """As standard output does after `>> advice.csv`."""
    try:
        status = os.fstat(file.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 0
