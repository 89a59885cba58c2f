"""Whole lines of text out of bytes, with every kind of line end made a line feed."""

import codecs
import re

import charset_normalizer

from gemcore.tables.blocks import MAX_LINE, Fault
from gemcore.tables.source import Source

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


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
        self._undecoded = b""
        self._after_return = False
        self._encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)() if encoding else None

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
        chunk = self.source.read()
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
        self._count += text.count("\n")
        return not self.ended

    def _unify_line_ends(self, text: str) -> str:
        # A final "\r" ends its line at once, so that a live pipe is not kept waiting.
        if text:
            text = text.removeprefix("\n") if self._after_return else text
            self._after_return = text.endswith("\r")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def _decode(self, chunk: bytes) -> str:
        data, self._undecoded = self._undecoded + chunk, b""
        if self._decoder is None:
            # Plain ASCII says nothing about the encoding, so the choice waits for other bytes.
            if data.isascii() and b"\0" not in data:
                return data.decode()
            end = max(data.rfind(b"\n"), data.rfind(b"\r"), 0)
            whole = data[: end + end % 2]  # cuts no character, in UTF-16 either
            if whole.isascii() and b"\0" not in whole:
                if chunk and len(data) < 4 * MAX_LINE:
                    end += data.startswith((b"\n", b"\r"), end)
                    self._undecoded = data[end:]
                    return data[:end].decode()
                whole = data
            self._encoding = _detect_encoding(whole)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        try:
            text = self._decoder.decode(data)
        except UnicodeError as error:
            before = data[: getattr(error, "start", 0)].count(b"\n")
            cause = f"the text is not {self._encoding}; give its encoding (--encoding)"
            raise Fault(cause, self.number + self._count + before) from None
        cut_short = not chunk and self._decoder.getstate()[0]
        return text + "\ufffd" if cut_short else text


def _detect_encoding(data: bytes) -> str:
    best = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    ).best()
    if best is None:
        raise Fault("it is not UTF-8, UTF-16 or cp1252 text; give its encoding (--encoding)")
    return best.encoding
