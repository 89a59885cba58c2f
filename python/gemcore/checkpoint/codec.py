"""Plain data as JSON plus a list of arrays, and back. Decoding runs no code from the JSON."""

import datetime
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_COLLECTIONS: dict[str, type] = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_TIMES: dict[str, Any] = {"$date": datetime.date, "$datetime": datetime.datetime}


class CheckpointError(ValueError):
    """A state cannot be saved, or a file is damaged, too new or of the wrong kind."""


@dataclass
class Codec:
    """Holds what the JSON refers to by position.

    `foreign` takes users' own objects, which pickle can carry and a file cannot.
    """

    arrays: list[NDArray[Any]] = field(default_factory=list)
    foreign: list[object] | None = None

    def encode(self, value: Any) -> Any:
        kind: type = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"$float": repr(value)}
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is dict:
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if kind is np.ndarray and value.dtype == object:
            return {"$objects": self.encode(list(value))}
        if kind is np.ndarray or isinstance(value, np.generic):
            self.arrays.append(np.array(value, order="C"))  # a copy: its model may learn on
            return {"$array" if kind is np.ndarray else "$scalar": len(self.arrays) - 1}
        if kind in _COLLECTIONS.values():
            return {f"${kind.__name__}": self.encode(list(value))}
        if kind is bytes:
            return {"$bytes": value.hex()}
        if kind in _TIMES.values():
            return {f"${kind.__name__}": value.isoformat()}
        snapshot: Callable[[Codec], Any] | None = getattr(value, "_snapshot", None)
        if snapshot and kind.__module__.startswith("gemcore."):
            return snapshot(self)
        if self.foreign is None:
            raise CheckpointError(
                f"a checkpoint holds only data, and {value!r:.80} is a {kind.__name__}; "
                "use pickle for a model that holds objects of your own"
            )
        self.foreign.append(value)
        return {"$foreign": len(self.foreign) - 1}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        if not next(iter(node), "").startswith("$"):
            return {key: self.decode(item) for key, item in node.items()}
        ((tag, content),) = node.items()
        match tag:
            case "$array":
                return self.arrays[content].copy()
            case "$float":
                return float(content)
            case "$dict":
                return {self.decode(key): self.decode(item) for key, item in content}
            case "$tuple" | "$set" | "$frozenset":
                return _COLLECTIONS[tag](self.decode(content))
            case "$bytes":
                return bytes.fromhex(content)
            case "$date" | "$datetime":
                return _TIMES[tag].fromisoformat(content)
            case "$objects":
                return np.fromiter(self.decode(content), dtype=object)
            case "$scalar":
                return self.arrays[content][()]
            case "$foreign" if self.foreign is not None:
                return self.foreign[content]
        raise ValueError(f"unknown entry {tag!r}")
