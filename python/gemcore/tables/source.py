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
from typing import Any, BinaryIO

import pyarrow as pa

from gemcore.tables.blocks import Fault
from gemcore.tables.compressed import Streams

type Origin = str | os.PathLike[str] | BinaryIO

CHUNK_BYTES = 1 << 20
_IDLE_SECONDS = 0.05
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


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
        self.is_workbook = False
        if self.live:
            file = io.BufferedReader(_Pipe(self))
            self.signature = file.peek(8)[:8]
            self.size = None
        else:
            start, self.signature = file.tell(), file.read(8)
            self.size = file.seek(0, os.SEEK_END)
            file.seek(start)
        with _decompressing():
            self._stream = self._decompressed(file)
        self._guard = nullcontext if self._stream is file else _decompressing

    def read(self, chunks: int = 1) -> bytes:
        """The next bytes; none at the end. A pipe gives what it has, without waiting for more."""
        with self._guard():
            read = getattr(self._stream, "read1" if self.live else "read")
            return bytes(read(chunks * CHUNK_BYTES))

    def ready(self, seconds: float) -> bool:
        """Whether `read` has something to give within that time."""
        if not self.live or os.name != "posix":  # Windows cannot poll a pipe
            return not self.live
        return bool(select.select([self.file], [], [], seconds)[0])

    def _decompressed(self, file: Any) -> Any:
        starts = self.signature.startswith
        if starts(b"\x1f\x8b"):
            return gzip.GzipFile(fileobj=_Arrived(file) if self.live else file, mode="rb")
        if starts(b"BZh") and self.signature[4:] == b"1AY&":
            return io.BufferedReader(Streams(file, bz2.BZ2Decompressor))
        if starts(b"\xfd7zXZ"):
            return io.BufferedReader(Streams(file, lzma.LZMADecompressor))
        if starts(b"\x28\xb5\x2f\xfd"):
            return pa.CompressedInputStream(_Arrived(file), "zstd")
        if starts(b"\x04\x22\x4d\x18"):
            return pa.CompressedInputStream(_Arrived(file), "lz4")
        if starts((_ZIP, _OLD_OFFICE, b"PAR1")) and self.live:
            raise Fault("a workbook, Parquet or zip cannot come from a pipe; give the file's name")
        self.is_workbook = starts(_OLD_OFFICE)
        if starts(_ZIP):
            archive = zipfile.ZipFile(file)
            self.is_workbook = bool({"[Content_Types].xml", "mimetype"} & set(archive.namelist()))
            return file if self.is_workbook else _only_member(archive)
        return file


def _only_member(archive: zipfile.ZipFile) -> Any:
    names = [name for name in archive.namelist() if not name.endswith("/")]
    names = [name for name in names if not name.startswith("__MACOSX/")]
    if len(names) != 1:
        raise Fault(f"it is a zip of {len(names)} files; unpack it, and give the folder")
    return archive.open(names[0])


class _Arrived(io.RawIOBase):
    """A view of a file that waits for no more than one read, and that pyarrow may close."""

    def __init__(self, file: Any) -> None:
        self._read = getattr(file, "read1", file.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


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
