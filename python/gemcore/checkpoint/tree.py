"""Objects as a JSON tree plus a list of arrays, and back. Decoding runs no code from the tree."""

import datetime
import functools
import importlib
import inspect
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}
_MODULES = ("optimize", "classify", "fleet", "evaluate", "report", "cli.optimize", "cli.classify")
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_TIMES: dict[str, Any] = {"date": datetime.date, "datetime": datetime.datetime}


class CheckpointError(ValueError):
    """A state cannot be saved, or a file is damaged, too new or of the wrong kind."""


def stored(name: str) -> Callable[[type[T]], type[T]]:
    """Let checkpoints hold a class, under a `name` that never changes.

    The class's annotated attributes are its whole state, and renaming one changes the file format.
    An object that two others refer to comes back as two.
    """

    def register(cls: type[T]) -> type[T]:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def is_stored(cls: type) -> bool:
    return cls in _NAMES


def _stored_class(name: str) -> type:
    """A class is known once its module is imported, which in a new process it may not yet be."""
    for module in _MODULES:
        if name not in _CLASSES:
            importlib.import_module(f"gemcore.{module}")
    if name not in _CLASSES:
        raise ValueError(f"unknown kind of object {name!r}")
    return _CLASSES[name]


@functools.cache
def _fields(cls: type) -> list[str]:
    return [
        name
        for base in reversed(cls.__mro__)
        for name, annotation in inspect.get_annotations(base).items()
        if "ClassVar" not in str(annotation)
    ]


@dataclass
class Codec:
    """Holds what a tree refers to by position.

    `foreign` takes users' own objects, which pickle can carry and a file cannot.
    """

    arrays: list[NDArray[Any]] = field(default_factory=list)
    foreign: list[object] | None = None

    def encode(self, value: Any) -> Any:
        kind: type = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if np.isfinite(value) else {"float": repr(value)}
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is dict:
            return {"dict": [[self.encode(key), self.encode(item)] for key, item in value.items()]}
        if kind in _COLLECTIONS.values():
            return {kind.__name__: self.encode(list(value))}
        if kind is deque:
            return {"deque": [self.encode(list(value)), value.maxlen]}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind in _TIMES.values():
            return {kind.__name__: value.isoformat()}
        if kind is np.ndarray and value.dtype == object:
            return {"objects": self.encode(list(value))}
        if kind is np.ndarray or isinstance(value, np.generic):
            self.arrays.append(np.asarray(value))
            return {"array" if kind is np.ndarray else "scalar": len(self.arrays) - 1}
        if is_stored(kind):
            fields = {name: self.encode(getattr(value, name)) for name in _fields(kind)}
            return {"object": [_NAMES[kind], fields]}
        if kind is np.random.Generator:
            return {"generator": self.encode(value.bit_generator.state)}
        if self.foreign is None:
            raise CheckpointError(
                f"a checkpoint holds only data, and {value!r:.80} is a {kind.__name__}; "
                "use pickle for a model that holds objects of your own"
            )
        self.foreign.append(value)
        return {"foreign": len(self.foreign) - 1}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, content),) = node.items()
        match tag:
            case "float":
                return float(content)
            case "dict":
                return {self.decode(key): self.decode(item) for key, item in content}
            case "tuple" | "set" | "frozenset":
                return _COLLECTIONS[tag](self.decode(content))
            case "deque":
                return deque(self.decode(content[0]), content[1])
            case "bytes":
                return bytes.fromhex(content)
            case "date" | "datetime":
                return _TIMES[tag].fromisoformat(content)
            case "objects":
                return np.fromiter(self.decode(content), dtype=object)
            case "array":
                return self.arrays[content].copy()
            case "scalar":
                return self.arrays[content][()]
            case "object":
                return self._decode_object(*content)
            case "generator":
                generator = np.random.default_rng(0)
                generator.bit_generator.state = self.decode(content)
                return generator
            case "foreign" if self.foreign is not None:
                return self.foreign[content]
        raise ValueError(f"unknown entry {tag!r}")

    def _decode_object(self, name: str, fields: dict[str, Any]) -> object:
        cls = _stored_class(name)
        if set(fields) != set(_fields(cls)):
            raise ValueError(f"the fields of {name!r} are not those of this format")
        instance: object = object.__new__(cls)
        for key, node in fields.items():
            object.__setattr__(instance, key, self.decode(node))
        return instance
