"""The options of each command, typed. `arguments.py` says what each means."""

from argparse import Namespace
from dataclasses import dataclass, fields
from typing import Self, TypeAlias

Range: TypeAlias = tuple[float | None, float | None]


@dataclass(frozen=True)
class RunOptions:
    file: str
    output: str | None
    report: str | None
    state: str | None
    save_every: float
    new_log: bool
    by: str | None
    scheduler: str | None
    method: str
    seed: int
    encoding: str | None
    decimal: str | None
    header_line: int | None
    categorical: list[str]

    @classmethod
    def of(cls, parsed: Namespace) -> Self:
        return cls(**{field.name: getattr(parsed, field.name) for field in fields(cls)})


@dataclass(frozen=True)
class OptimizeOptions(RunOptions):
    minimize: str | None
    maximize: str | None
    settings: list[str]
    context: list[str]
    batch: int
    integer: list[str]
    bounds: list[tuple[str, Range]]
    limit: list[tuple[str, Range]]
    max_step: list[tuple[str, float]]
    step: list[tuple[str, float]]
    log_scale: list[str]
    equal: list[tuple[str, float]]
    dead_time: list[tuple[str, float]]
    time_constant: list[tuple[str, float]]

    @property
    def outcome(self) -> str:
        return self.minimize or self.maximize or ""


@dataclass(frozen=True)
class ClassifyOptions(RunOptions):
    target: str
    ignore: list[str]
    features: list[str]
    delay: int
    balanced: bool
    history: bool
    classes: list[str]
    json: bool
