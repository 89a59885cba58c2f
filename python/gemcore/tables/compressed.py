"""bzip2 and xz files of several streams. Python's own readers take a damaged stream, or the
padding between two, for the end of the file."""

import io
from collections.abc import Callable
from typing import Any


class Streams(io.RawIOBase):
    def __init__(self, file: Any, decompressor: Callable[[], Any]) -> None:
        self._read = getattr(file, "read1", file.read)
        self._new = decompressor
        self._stream = decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            packed = b""
            if self._stream.eof:
                packed = self._stream.unused_data.lstrip(b"\0")
                while not packed:
                    if not (packed := self._read(1 << 16)):
                        return 0
                    packed = packed.lstrip(b"\0")
                self._stream = self._new()
            elif self._stream.needs_input and not (packed := self._read(1 << 16)):
                raise EOFError("it ends in the middle of a stream")
            if data := self._stream.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
