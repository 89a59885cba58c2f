"""What a model stores, and the checks under which it is read back."""

import copy
import importlib
import inspect
import math
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import (
    Any,
    Literal,
    NamedTuple,
    Self,
    SupportsIndex,
    TypeAliasType,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gemcore.checkpoint.codec import CheckpointError, Codec
from gemcore.checks import check_integer

type Tree = dict[str, Any]

# Where each type that a checkpoint can name is found. Its package is imported only if it is named.
PACKAGES = {
    "StreamOptimizer": "optimize",
    "StreamClassifier": "classify",
    "StreamRegressor": "regress.forecast",
    "Fleet": "fleet",
    "DE": "search",
    "GOA": "search",
    "DGOA": "search",
    "ErrorDrift": "drift",
    "InputDrift": "drift",
    "ClassificationScores": "evaluate",
    "RegressionScores": "evaluate",
    "OptimizationHistory": "report",
}


class State(NamedTuple):
    """Plain data: numbers, text, arrays, lists, dicts, and other `Saveable` objects."""

    config: Tree
    """The arguments of the constructor. One that a file lacks takes its default."""
    knowledge: Tree
    """What has been learned. Every later version must read it."""
    cache: Tree | None = None
    """What can be fitted again from that. Only the version that wrote it reads it."""


@dataclass(frozen=True)
class Fields:
    """One dict of a checkpoint. A value of the wrong type or shape raises an error."""

    tree: Tree
    same_version: bool = False

    def value[T](self, name: str, kind: type[T]) -> T:
        if not isinstance(value := self.tree[name], kind):
            raise TypeError(f"{name} is not a {kind.__name__}")
        return value

    def integer(self, name: str, low: int = 0, high: float = 2**60) -> int:
        return check_integer(name, self.tree[name], low, high)

    def number(self, name: str) -> float:
        return float(self.tree[name])

    def items[T](self, name: str, kind: type[T]) -> list[T]:
        if not all(isinstance(item, kind) for item in self.value(name, list)):
            raise TypeError(f"{name} is not a list of {kind.__name__}")
        return list(self.tree[name])

    def array(self, name: str, *shape: int | None, dtype: DTypeLike = np.float64) -> NDArray[Any]:
        """None in `shape` stands for any length."""
        array = self.value(name, np.ndarray)
        fits = all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=False))
        if array.dtype != dtype or array.ndim != len(shape) or not fits:
            raise ValueError(f"{name} is {array.dtype} of shape {array.shape}, which does not fit")
        return array

    def indices(self, name: str, *shape: int | None, low: int = 0, below: float = math.inf) -> Any:
        array = self.array(name, *shape, dtype=np.int64)
        if not ((low <= array) & (array < below)).all():
            raise ValueError(f"{name} is out of range")
        return array

    def generator(self, name: str) -> np.random.Generator:
        generator = np.random.default_rng(0)
        generator.bit_generator.state = self.tree[name]
        return generator

    def record[T](self, kind: type[T]) -> T:
        """A dataclass of plain values from these fields. One that is absent takes its default."""
        made = kind(**self.tree)
        for name, hint in get_type_hints(kind).items():
            hint = hint.__value__ if isinstance(hint, TypeAliasType) else hint
            origin, value = get_origin(hint) or hint, getattr(made, name)
            origin = hint if origin is Union else origin
            if not (value in get_args(hint) if origin is Literal else isinstance(value, origin)):
                raise TypeError(f"{name} is {value!r:.40}, which does not fit")
        return made

    def part(self, name: str) -> Fields:
        return Fields(self.value(name, dict), self.same_version)

    def optional(self, name: str) -> Fields | None:
        return None if self.tree.get(name) is None else self.part(name)

    def parts(self, name: str) -> list[Fields]:
        return [Fields(tree, self.same_version) for tree in self.items(name, dict)]

    def optional_parts(self, name: str, count: int | None = None) -> Sequence[Fields | None]:
        trees = self.value(name, list)
        if count not in (None, len(trees)):
            raise ValueError(f"{name} has {len(trees)} entries, which does not fit")
        return [None if tree is None else Fields(dict(tree), self.same_version) for tree in trees]

    def model[T](self, name: Any, kind: type[T], subclass: type | None = None) -> T:
        """A `Saveable`, or an object of the user's that a pickle carried in its place."""
        model = self.tree[name]
        if isinstance(model, dict):
            stored = self.part(name)
            package = PACKAGES[type_name := stored.value("type", str)]
            cls: Any = subclass or getattr(importlib.import_module(f"gemcore.{package}"), type_name)
            model = cls.__new__(cls)
            cache = stored.optional("cache") if self.same_version else None
            model._resume(stored.part("config"), stored.part("knowledge"), cache)
        elif model is None or type(model).__module__ in ("builtins", "numpy"):
            raise TypeError(f"{name} is no model")
        if not isinstance(model, kind):
            raise TypeError(f"{name} is not a {kind.__name__}")
        return model


def stored_members(state: Fields, versions: dict[str, int]) -> dict[str, Fields]:
    """An ensemble's "members" by type, given the `versions` of those that it has now."""
    members = {member.value("type", str): member for member in state.parts("members")}
    for name, member in members.items():
        if member.integer("version", 1) > versions.get(name, 0):
            raise CheckpointError(f"its member {name!r} is from a newer gemcore; upgrade gemcore")
    return members


class Saveable:
    """Gives a model `save`, pickles that are versioned like its checkpoints, and a lock.

    Whatever changes the model holds the lock, so that a checkpoint is never of half a change.
    """

    __slots__ = ("_lock",)
    _lock: threading.RLock

    def __new__(cls, *_: Any, **__: Any) -> Self:
        model = super().__new__(cls)
        model._lock = threading.RLock()
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to `path`, replacing it atomically. `gemcore.load` reads it."""
        from gemcore.checkpoint.file import save

        save(self, path)

    def _state(self) -> State:
        raise NotImplementedError

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        """Take the place of `__init__`. Without a `cache`, fit again what it would have held."""
        raise NotImplementedError

    @classmethod
    def _stored_type(cls) -> type:
        return next(base for base in cls.__mro__ if base.__module__.startswith("gemcore."))

    def _snapshot(self, codec: Codec) -> Any:
        with self._lock:
            return codec.encode({"type": self._stored_type().__name__, **self._state()._asdict()})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Quicker than a checkpoint's way, since a fleet copies its models for every call."""
        made = memo[id(self)] = self.__new__(type(self))
        with self._lock:
            vars(made).update(copy.deepcopy(vars(self), memo))
        return made

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        from gemcore.checkpoint.file import _restore, document_of

        codec = Codec(foreign=[])
        arguments = document_of(self._snapshot(codec)), codec.arrays, codec.foreign
        if (stored := self._stored_type()) is type(self):
            return _restore, arguments
        # A user's subclass keeps its type and its own attributes.
        ours = {name for base in stored.__mro__ for name in inspect.get_annotations(base)}
        own = {name: value for name, value in vars(self).items() if name not in ours}
        return _restore, (*arguments, type(self)), own
