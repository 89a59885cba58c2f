"""Whole lines of text out of bytes, with every kind of line end made a line feed."""

import codecs
import re
from typing import NamedTuple

import numpy as np

from gemcore.tables.blocks import MAX_LINE, Fault
from gemcore.tables.source import Source

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 1 << 16


class Text(NamedTuple):
    """Whole lines in UTF-8. They stay bytes, since that is what Arrow parses."""

    data: bytes
    line: int  # the number of the first
    lines: int

    @classmethod
    def of(cls, text: str, line: int) -> "Text":
        return cls(text.encode(), line, text.count("\n"))

    def __str__(self) -> str:
        return self.data.decode()

    @property
    def numbers(self) -> range:
        return range(self.line, self.line + self.lines)


class Lines:
    """A window on the text: the whole lines that have arrived and have not been dropped."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source = source
        self.number = 1  # of the first line in the window
        self.rest = b""  # what follows the last line end
        self.ended = False
        self._data = b""
        self._edges = np.zeros(1, np.int64)  # where each line starts, and where the last one ends
        self._after_return = False
        self._first = source.read()
        self.encoding = encoding or _detect_encoding(self._sample())
        self._decoder = codecs.getincrementaldecoder(self.encoding)()

    def __len__(self) -> int:
        return len(self._edges) - 1

    @property
    def size(self) -> int:
        """The bytes in the window."""
        return int(self._edges[-1] - self._edges[0])

    def peek(self, lines: int | None = None) -> Text:
        """The window, or its first `lines` lines."""
        lines = len(self) if lines is None else min(lines, len(self))
        return Text(self._data[self._edges[0] : self._edges[lines]], self.number, lines)

    def drop(self, lines: int) -> None:
        lines = min(lines, len(self))
        self._edges, self.number = self._edges[lines:], self.number + lines

    def extend(self) -> bool:
        """Read once more, waiting if need be. False at the end of the input."""
        if self.ended:
            return False
        chunk, self._first = self._first or self.source.read(), b""
        self.ended = not chunk
        data = self._unify_line_ends(self._as_utf_8(chunk))
        ends = 1 + np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
        first_line = self.rest + data[: ends[0] - 1 if len(ends) else None]
        if len(first_line) > MAX_LINE and len(first_line.decode()) > MAX_LINE:
            cause = f"the line is longer than {MAX_LINE:,} characters, which is the limit"
            raise Fault(cause, self.number + len(self))
        if len(ends):
            old, edges = self.peek().data + self.rest, self._edges - self._edges[0]
            self._data, self.rest = old + memoryview(data)[: ends[-1]], data[ends[-1] :]
            self._edges = np.append(edges, len(old) + ends)
        else:
            self.rest = first_line
        return not self.ended

    def _unify_line_ends(self, data: bytes) -> bytes:
        # A final "\r" ends its line at once, so that a live pipe is not kept waiting.
        if data:
            data = data.removeprefix(b"\n") if self._after_return else data
            self._after_return = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

    def _sample(self) -> bytes:
        """Bytes that tell the encoding: a file's first that are not ASCII, or a pipe's first."""
        chunk = self._first
        if not self.source.live and b"\0" not in chunk:
            while chunk.isascii() and (b"\n" in chunk or b"\r" in chunk):
                chunk = self.source.read()
            chunk += self.source.read()
            self.source.rewind()
            self._first = b""
        if chunk.isascii() or not (accent := re.search(rb"[\x80-\xff]", chunk)):
            return chunk[:_SAMPLE_BYTES]
        return chunk[max(0, accent.start() - 1000) // 4 * 4 :][:_SAMPLE_BYTES]

    def _as_utf_8(self, chunk: bytes) -> bytes:
        if self.encoding == "utf-8" and chunk.isascii() and not self._decoder.getstate()[0]:
            return chunk
        try:
            text = self._decoder.decode(chunk)
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].count(b"\n")
            cause = f"the text is not {self.encoding}; give its encoding (--encoding)"
            raise Fault(cause, self.number + len(self) + before) from None
        if self.number + len(self) == 1 and not self.rest:
            text = text.removeprefix("\ufeff")
        cut_short = not chunk and self._decoder.getstate()[0]
        return (text + "\ufffd" if cut_short else text).encode()


def _detect_encoding(sample: bytes) -> str:
    if sample.isascii() and b"\0" not in sample:
        return "utf-8"
    import chardet  # slow to import

    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"
