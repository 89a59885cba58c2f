"""A pipe's rows since the last save. A pipe cannot be read again, so a killed run reads these."""

import os
from collections.abc import Iterator
from pathlib import Path

from gemcore.cli.console import CommandError
from gemcore.exports.piece import Piece

_SIZE_BYTES = 8


class Journal:
    def __init__(self, state: str) -> None:
        target = Path(state).resolve()
        self._path = target.with_name(f".{target.name}.rows")

    def add(self, piece: Piece) -> None:
        data = piece.to_bytes()
        with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(len(data).to_bytes(_SIZE_BYTES) + data)

    def pieces(self) -> Iterator[Piece]:
        """One that is cut short was never answered."""
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            end = self._path.stat().st_size
            while 0 < (size := int.from_bytes(file.read(_SIZE_BYTES))) <= end - file.tell():
                try:
                    yield Piece.from_bytes(file.read(size))
                except (OSError, ValueError, KeyError, TypeError) as error:
                    raise CommandError(
                        f"{self._path} is damaged ({error}). Remove it to go on without the rows "
                        "that came after the last save"
                    ) from None

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
