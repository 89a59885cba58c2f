"""Bytes from a file or a pipe, decompressed, as they arrive."""

import bz2
import gzip
import io
import lzma
import os
import select
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, BinaryIO, TypeAlias

import pyarrow as pa

from gemcore.tables.blocks import Fault

Origin: TypeAlias = str | os.PathLike[str] | BinaryIO

CHUNK_BYTES = 1 << 19
_IDLE_SECONDS = 0.05
_WORKBOOK = "it is a spreadsheet workbook; save the sheet as CSV"


def origin_name(origin: Origin) -> str:
    if isinstance(origin, str | os.PathLike):
        return "standard input" if origin == "-" else os.fspath(origin)
    return str(getattr(origin, "name", "the input"))


class Source:
    """An open input. `on_idle` is called now and then while a pipe has nothing to give."""

    def __init__(self, origin: Origin, resources: ExitStack) -> None:
        self.on_idle: Callable[[], None] = lambda: None
        file: Any = origin
        if origin == "-":
            file = sys.stdin.buffer
        elif isinstance(origin, str | os.PathLike):
            file = resources.enter_context(open(origin, "rb"))  # noqa: SIM115
        elif isinstance(origin, io.TextIOBase):
            raise TypeError("the file is open as text; open it with mode 'rb'")
        self.file = file
        self.live = not file.seekable()
        if self.live:
            file = io.BufferedReader(_Pipe(self))
            self.signature = file.peek(8)[:8]
            self.size = None
        else:
            start = file.tell()
            self.signature = file.read(8)
            self.size = file.seek(0, os.SEEK_END)
            file.seek(start)
        with _decompressing():
            self._stream = self._decompressed(file)
        self._guard = nullcontext if self._stream is file else _decompressing

    def read(self) -> bytes:
        """The next bytes; none at the end. A pipe gives what it has, without waiting for more."""
        with self._guard():
            read = getattr(self._stream, "read1" if self.live else "read")
            return bytes(read(CHUNK_BYTES))

    def ready(self, seconds: float) -> bool:
        """Whether `read` has something to give within that time."""
        if not self.live or os.name != "posix":  # Windows cannot poll a pipe
            return not self.live
        return bool(select.select([self.file], [], [], seconds)[0])

    def _decompressed(self, file: Any) -> Any:
        starts = self.signature.startswith
        if starts(b"\x1f\x8b"):
            return gzip.GzipFile(fileobj=file, mode="rb")
        if starts(b"BZh") and self.signature[4:] == b"1AY&":
            return bz2.BZ2File(file)
        if starts(b"\xfd7zXZ"):
            return lzma.LZMAFile(file)
        if starts(b"\x28\xb5\x2f\xfd"):
            return pa.CompressedInputStream(file, "zstd")
        if starts(b"\x04\x22\x4d\x18"):
            return pa.CompressedInputStream(file, "lz4")
        if starts(b"\xd0\xcf\x11\xe0"):
            raise Fault(_WORKBOOK)
        if starts((b"PK\x03\x04", b"PAR1")) and self.live:
            raise Fault("Parquet and zip cannot be read from a pipe; give the file's name")
        return _only_member(zipfile.ZipFile(file)) if starts(b"PK\x03\x04") else file


def _only_member(archive: zipfile.ZipFile) -> Any:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise Fault(_WORKBOOK)
    if len(names) != 1:
        raise Fault(f"it is a zip of {len(names)} files; unpack the one to read")
    return archive.open(names[0])


@contextmanager
def _decompressing() -> Iterator[None]:
    failures = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
    try:
        yield
    except (*failures, zipfile.BadZipFile) as error:
        raise Fault(f"it is damaged or cut short ({error})") from error


class _Pipe(io.RawIOBase):
    def __init__(self, source: Source) -> None:
        self._source = source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        source = self._source
        while os.name == "posix" and not source.ready(_IDLE_SECONDS):
            source.on_idle()
        read = getattr(source.file, "read1", source.file.read)
        size = 0
        while arrived := read(len(buffer) - size):
            buffer[size : size + len(arrived)] = arrived
            size += len(arrived)
            if not source.ready(0):
                break
        return size
