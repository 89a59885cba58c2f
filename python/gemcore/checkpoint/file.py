"""The checkpoint file: an uncompressed zip of `state.json` and `.npy` arrays."""

import io
import json
import os
import zipfile
from typing import IO, Any, SupportsIndex

import numpy as np

from gemcore.checkpoint.atomic import replacing
from gemcore.checkpoint.tree import CheckpointError, Codec, is_stored

FORMAT_VERSION = 1
_STATE = "state.json"


class Saveable:
    """Gives a `@stored` model `save`, and pickles that are versioned like its checkpoints."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to `path`, replacing it atomically. `gemcore.load` reads it."""
        save(self, path)

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if not is_stored(type(self)):  # a user's subclass, whose state we do not know
            return super().__reduce_ex__(protocol)
        codec = Codec(foreign=[])
        return _restore, (_document(self, codec), codec.arrays, codec.foreign)


def save(state: object, path: str | os.PathLike[str], run: object = None) -> None:
    """Write `state` so that `path` holds either its old content or the new, whatever happens.

    `run` is what the command line keeps beside a model. `load` passes over it.
    """
    codec = Codec()
    document = _document(state, codec)
    if run is not None:
        document["run"] = codec.encode(run)
    text = json.dumps(document, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so equal states give equal bytes.
        archive.writestr(zipfile.ZipInfo(_STATE), text)
        for position, array in enumerate(codec.arrays):
            entry = zipfile.ZipInfo(f"{position}.npy")
            with archive.open(entry, "w", force_zip64=True) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model written by `save` or by `--state`. No code from the file is run.

    The state of a run with `--by` gives a `Fleet`.

    Raises
    ------
    CheckpointError
        If the file is damaged, is not a checkpoint, or comes from a newer gemcore.
    """
    return load_parts(path, "state")[0]


def load_parts(path: str | os.PathLike[str], *parts: str) -> list[Any]:
    """The "state" and the "run" of a file, as asked for. A run that is not there is None."""
    with open(path, "rb") as file:
        try:
            document, codec = _read(file)
            return [codec.decode(document[part]) for part in parts]
        except CheckpointError as error:
            raise CheckpointError(f"{path}: {error}") from None
        except Exception as error:  # zipfile, json and NumPy each have their own ways to fail
            raise CheckpointError(
                f"{path} is damaged or is not a gemcore checkpoint ({error})"
            ) from error


def _read(file: IO[bytes]) -> tuple[dict[str, Any], Codec]:
    with zipfile.ZipFile(file) as archive:
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
            raise ValueError("it is compressed")
        document = json.loads(archive.read(_STATE))
        _check_version(document)
        # Members are read whole, since that is when zipfile verifies their checksums.
        arrays = [
            np.load(io.BytesIO(archive.read(f"{position}.npy")), allow_pickle=False)
            for position in range(len(archive.infolist()) - 1)
        ]
    return {"run": None} | document, Codec(arrays)


def _document(state: object, codec: Codec) -> dict[str, Any]:
    return {"format": "gemcore", "version": FORMAT_VERSION, "state": codec.encode(state)}


def _check_version(document: dict[str, Any]) -> None:
    if document["format"] != "gemcore":
        raise ValueError(f"its format is {document['format']!r}")
    if document["version"] > FORMAT_VERSION:
        raise CheckpointError(
            f"it has format version {document['version']}, newer than this gemcore's "
            f"{FORMAT_VERSION}; upgrade gemcore to read it"
        )


def _restore(document: dict[str, Any], arrays: list[Any], foreign: list[object]) -> Any:
    """Users' pickles name this function, so it must stay here."""
    _check_version(document)
    return Codec(arrays, foreign).decode(document["state"])
