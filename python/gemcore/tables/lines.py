"""Whole lines of text out of bytes, with every kind of line end made a line feed."""

import codecs
import re

from gemcore.tables.arrays import count_lines
from gemcore.tables.blocks import MAX_LINE, Fault
from gemcore.tables.source import Source

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 1 << 16


class Lines:
    """A window on the text: the whole lines that have arrived and have not been dropped."""

    def __init__(self, source: Source, encoding: str | None) -> None:
        self.source = source
        self.number = 1  # of the first line in the window
        self.rest = ""  # what follows the last line end
        self.ended = False
        self._text = ""
        self._start = 0
        self._count = 0
        self._after_return = False
        self._first = source.read()
        self.encoding = encoding or _detect_encoding(self._sample())
        self._decoder = codecs.getincrementaldecoder(self.encoding)()

    def __len__(self) -> int:
        return self._count

    @property
    def size(self) -> int:
        """The characters in the window."""
        return len(self._text) - self._start

    def peek(self, lines: int | None = None) -> str:
        """The window, or its first `lines` lines."""
        if lines is None or lines >= self._count:
            return self._text[self._start :]
        match = re.compile(rf"(?:.*+\n){{{lines}}}").match(self._text, self._start)
        assert match is not None
        return match.group()

    def drop(self, text: str) -> None:
        """Move past `text`, which starts the window."""
        self._start += len(text)
        lines = self._count if self._start == len(self._text) else text.count("\n")
        self._count -= lines
        self.number += lines

    def extend(self) -> bool:
        """Read once more, waiting if need be. False at the end of the input."""
        if self.ended:
            return False
        chunk, self._first = self._first or self.source.read(), b""
        self.ended = not chunk
        text = self._unify_line_ends(self._decode(chunk))
        first_end = text.find("\n")
        if len(self.rest) + (len(text) if first_end < 0 else first_end) > MAX_LINE:
            cause = f"the line is longer than {MAX_LINE:,} characters, which is the limit"
            raise Fault(cause, self.number + self._count)
        text = self.rest + text
        if self.number + self._count == 1:
            text = text.removeprefix("\ufeff")
        end = text.rfind("\n") + 1
        self._text, self._start, self.rest = self.peek() + text[:end], 0, text[end:]
        self._count += count_lines(text.encode())
        return not self.ended

    def _unify_line_ends(self, text: str) -> str:
        # A final "\r" ends its line at once, so that a live pipe is not kept waiting.
        if text:
            text = text.removeprefix("\n") if self._after_return else text
            self._after_return = text.endswith("\r")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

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

    def _decode(self, chunk: bytes) -> str:
        try:
            text = self._decoder.decode(chunk)
        except UnicodeError as error:
            before = chunk[: getattr(error, "start", 0)].count(b"\n")
            cause = f"the text is not {self.encoding}; give its encoding (--encoding)"
            raise Fault(cause, self.number + self._count + before) from None
        cut_short = not chunk and self._decoder.getstate()[0]
        return text + "\ufffd" if cut_short else text


def _detect_encoding(sample: bytes) -> str:
    if sample.isascii() and b"\0" not in sample:
        return "utf-8"
    import chardet  # slow to import

    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"
