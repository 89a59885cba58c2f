"""Pointers for those who call a model as they would another library's."""

from typing import NoReturn


class Absent:
    """A method that a class lacks. `hasattr` is false, and the error says what to use instead."""

    def __init__(self, instead: str) -> None:
        self._instead = instead

    def __set_name__(self, owner: type, name: str) -> None:
        self._message = f"{owner.__name__} has no {name}. {self._instead}"

    def __get__(self, *_: object) -> NoReturn:
        raise AttributeError(self._message)


def absent_fit(model: str) -> Absent:
    return Absent(
        "It learns from a stream, so call partial_fit(X, y). For fit, pipelines and searches, "
        f"use gemcore.integrations.sklearn.{model}"
    )
