"""The checkpoint file: an uncompressed zip of `state.json` and `.npy` arrays."""

import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from gemcore import __version__
from gemcore.checkpoint.atomic import replacing
from gemcore.checkpoint.codec import CheckpointError, Codec
from gemcore.checkpoint.state import Fields, Saveable, Tree

FORMAT_VERSION = 2
_STATE = "state.json"


def save(model: object, path: str | os.PathLike[str], run: Tree | None = None) -> None:
    """Write `model` so that `path` holds either its old content or the new, whatever happens.

    `run` is what the command line keeps beside a model. `load` passes over it.
    """
    codec = Codec()
    document = document_of(codec.encode(model)) | {"run": codec.encode(run)}
    text = json.dumps(document, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal states give equal bytes.
        archive.writestr(zipfile.ZipInfo(_STATE), text)
        for position, array in enumerate(codec.arrays):
            entry = zipfile.ZipInfo(f"{position}.npy")
            with archive.open(entry, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save` or by `--state`. No code from the file is run.

    The state of a run with `--by` gives a `Fleet`.

    Raises
    ------
    CheckpointError
        If the file is damaged, is not a checkpoint, or comes from a newer gemcore.
    """
    with reading(path) as document:
        return document.model("model", Saveable)


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Fields]:
    """A file's "model" and "run". Any error within the block is put down to the file."""
    with open(path, "rb") as file:
        try:
            yield _decoded(*_unzipped(file))
        except CheckpointError as error:
            raise CheckpointError(f"{path}: {error}") from None
        except Exception as error:  # zipfile, json and NumPy each have their own ways to fail
            raise CheckpointError(
                f"{path} is damaged or is not a gemcore checkpoint ({error})"
            ) from error


def document_of(model: Any) -> Tree:
    return {"format": "gemcore", "version": FORMAT_VERSION, "gemcore": __version__, "model": model}


def _unzipped(file: IO[bytes]) -> tuple[Tree, Codec]:
    with zipfile.ZipFile(file) as archive:
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
            raise ValueError("it is compressed")
        document = json.loads(archive.read(_STATE))
        # Members are read whole, since that is when zipfile verifies their checksums.
        arrays = [
            np.load(io.BytesIO(archive.read(f"{position}.npy")), allow_pickle=False)
            for position in range(len(archive.infolist()) - 1)
        ]
    return document, Codec(arrays)


def _decoded(document: Tree, codec: Codec) -> Fields:
    if document["format"] != "gemcore":
        raise ValueError(f"its format is {document['format']!r}")
    if document["version"] > FORMAT_VERSION:
        raise CheckpointError(
            f"it has format version {document['version']}, newer than this gemcore's "
            f"{FORMAT_VERSION}; upgrade gemcore to read it"
        )
    if document["version"] == 1:
        from gemcore.checkpoint.format_1 import upgraded

        return Fields(upgraded(document, codec))
    return Fields(codec.decode(document), same_version=document["gemcore"] == __version__)


def _restore(
    document: Tree, arrays: list[Any], foreign: list[object], subclass: type | None = None
) -> Any:
    """Users' pickles name this function, so it must stay here."""
    return _decoded(document, Codec(arrays, foreign)).model("model", Saveable, subclass)
