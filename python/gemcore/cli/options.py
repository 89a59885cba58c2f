"""The options of each command, typed. `arguments.py` says what each means."""

from argparse import Namespace
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from gemcore.exports import LogOptions
from gemcore.tables.source import origin_name

type Range = tuple[float | None, float | None]


@dataclass(frozen=True)
class RunOptions:
    files: list[str]
    output: str | None
    format: str | None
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
    time: list[str]
    dates: str
    long: list[str]
    where: list[str]
    missing: list[str]
    sheet: str | None

    @classmethod
    def of(cls, parsed: Namespace) -> Self:
        return cls(**{field.name: getattr(parsed, field.name) for field in fields(cls)})

    @property
    def name(self) -> str:
        """Of the log, in messages."""
        more = f" and {len(self.files) - 1:,} more" if len(self.files) > 1 else ""
        return origin_name(self.files[0]) + more

    def sources(self) -> list[tuple[str, str]]:
        """The files that are read, each with its name on the command line."""
        return [("FILE", "/dev/stdin" if file == "-" else file) for file in self.files]

    def request(self) -> dict[str, Any]:
        """What a state keeps of the options, so that `predict` allows only what the run did."""
        return {}

    def log(self) -> LogOptions:
        shared = {field.name for field in fields(LogOptions)}.intersection(vars(self))
        own = [path for path in (self.state, self.output, self.report) if path]
        return LogOptions(not_inputs=own, **{name: getattr(self, name) for name in shared})


@dataclass(frozen=True)
class OptimizeOptions(RunOptions):
    minimize: str | None
    maximize: str | None
    settings: list[str]
    context: list[str]
    batch: int
    explore: bool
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

    def request(self) -> dict[str, Any]:
        return {"limit": self.limit, "equal": self.equal}

    def log(self) -> LogOptions:
        named = [self.outcome, *self.settings, *self.context, *(name for name, _ in self.limit)]
        return replace(super().log(), named=named, only_named=True)


@dataclass(frozen=True)
class SupervisedOptions(RunOptions):
    target: str
    ignore: list[str]
    features: list[str]
    delay: int
    id: str | None
    json: bool

    def log(self) -> LogOptions:
        named, chosen = [self.target, *self.features], bool(self.features)
        # A label's row may repeat the time of the row that it is for, and must stay where it is.
        order = "reverse" if self.id else "sort"
        own = super().log()
        return replace(own, named=named, only_named=chosen, ignored=self.ignore, reordering=order)


@dataclass(frozen=True)
class ClassifyOptions(SupervisedOptions):
    balanced: bool
    history: bool
    classes: list[str]


@dataclass(frozen=True)
class PredictOptions(RunOptions):
    model: str
    saved: Any  # what `model` holds
    features: list[str]
    limit: list[tuple[str, Range]]
    max_step: list[tuple[str, float]]
    equal: list[tuple[str, float]]

    def sources(self) -> list[tuple[str, str]]:
        return [*super().sources(), ("MODEL", self.model)]

    def log(self) -> LogOptions:
        order = "sort" if getattr(self.saved.first, "history", False) else "none"
        own = super().log()
        named, others = self.features or self.saved.names(), [*own.not_inputs, self.model]
        return replace(own, named=named, not_inputs=others, reordering=order)
