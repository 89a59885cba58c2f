"""Replacing a file so that it is never seen half written."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_ABANDONED_AFTER = 600  # seconds; a younger draft may be that of a save under way


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A draft to write to, which takes the place of `path` if the block ends well."""
    target = Path(path).resolve()
    remove_drafts(target, _ABANDONED_AFTER)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
        _sync_folder(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """Until then a power cut may undo a rename. Windows and some file systems cannot do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_drafts(path: str | os.PathLike[str], age: float) -> None:
    """Clear away the drafts of `path`, at least `age` seconds old, that killed processes left."""
    target = Path(path).resolve()
    is_draft = re.compile(rf"\.{re.escape(target.name)}\.[0-9a-f]{{8}}\.tmp").fullmatch
    with suppress(OSError):
        for name in filter(is_draft, os.listdir(target.parent)):
            draft = target.with_name(name)
            if time.time() - draft.stat().st_mtime >= age:
                draft.unlink()
