"""What a user asks of a recommendation, checked and put in terms of the columns."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from gemcore.checks import Floats, check_number
from gemcore.data.frames import named_columns, row_by_name
from gemcore.data.schema import Table
from gemcore.optimize.space import Space, write_table
from gemcore.optimize.variables import Setting, interval

Constraint: TypeAlias = Callable[[Any], float | bool]


class InfeasibleError(ValueError):
    """No settings meet all that was asked."""


@dataclass(frozen=True)
class Limit:
    name: Hashable
    target: int
    low: float
    high: float


@dataclass(frozen=True)
class Request:
    point: Floats
    """The current settings and the context."""
    lower: Floats
    upper: Floats
    """The bounds, narrowed by the largest step. Infinite where the rows are to decide."""
    reach: tuple[Floats, Floats]
    """The bounds or, where there are none, the range of the rows seen."""
    limits: list[Limit]
    constraints: Callable[[Floats], Floats] | None
    extrapolate: bool


def step_bounds(space: Space, point: Floats, max_step: Any) -> tuple[Floats, Floats]:
    """The declared bounds, narrowed to within `max_step` of the settings in `point`."""
    lower, upper = space.bounds.copy()
    for variable, step in _steps(space, max_step):
        now = point[variable.columns]
        if np.isnan(now).any():
            raise ValueError(f"max_step needs the current value of {variable.name!r}; pass current")
        if variable.categories is not None:
            if step == 0:
                lower[variable.columns] = upper[variable.columns] = now
            continue
        low, high = (
            max(variable.domain.low, now[0] - step),
            min(variable.domain.high, now[0] + step),
        )
        if variable.domain.whole:
            low, high = np.ceil(low), np.floor(high)
        if low > high:
            raise InfeasibleError(
                f"{variable.name!r} is now {now[0]:g}, and no step of up to {step:g} reaches "
                f"a value that its bounds ({variable.domain.low:g}, {variable.domain.high:g}) allow"
            )
        lower[variable.columns], upper[variable.columns] = low, high
    return lower, upper


def with_current(space: Space, point: Floats, current: Any) -> Floats:
    """`point` with the settings that `current` gives; by name, it need not give them all."""
    schema, point = replace(space.settings, argument="current"), point.copy()
    columns = named_columns("current", row_by_name(current, schema.inputs if schema.named else ()))
    if columns is None:
        table = schema.table(current, 1)
    else:
        columns = {_setting(space, "current", name).name: each for name, each in columns.items()}
        table = Table(
            columns, max((len(each.values) for each in columns.values()), default=1), True
        )
    if table.rows != 1:
        raise ValueError(f"current has {table.rows} rows; it must have 1")
    write_table(schema, table, point[None])
    return point


def checked_limits(limits: Mapping[Hashable, Any] | None, outcomes: list[Hashable]) -> list[Limit]:
    checked = []
    for name, pair in (limits or {}).items():
        if name not in outcomes:
            told = ", ".join(map(repr, outcomes)) or "none"
            raise ValueError(f"limits names {name!r}, but the outcomes given to tell are: {told}")

        checked.append(
            Limit(name, 1 + outcomes.index(name), *interval(f"limits of {name!r}", pair))
        )
    return checked


def violation_of(
    space: Space, constraints: Constraint | Sequence[Constraint]
) -> Callable[[Floats], Floats] | None:
    """A function that gives, for each row, by how much it breaks the constraints."""
    functions = [constraints] if callable(constraints) else list(constraints)
    for function in functions:
        if not callable(function):
            raise TypeError(f"constraints holds {function!r}; each must be a function of settings")

    def violation(x: Floats) -> Floats:
        points = space.by_name(x) if space.settings.named else list(space.decode(x))
        return np.array([sum(_excess(f(point)) for f in functions) for point in points], float)

    return violation if functions else None


def _excess(answer: Any) -> float:
    if isinstance(answer, bool | np.bool_):
        return float(not answer)
    try:
        value = float(answer)
    except TypeError:
        raise TypeError(
            f"a constraint returned {answer!r}; it must return a number or a bool"
        ) from None
    return math.inf if math.isnan(value) else max(value, 0.0)


def _steps(space: Space, max_step: Any) -> list[tuple[Setting, float]]:
    variables = space.variables
    if max_step is None:
        return []
    max_step = row_by_name(max_step, space.settings.inputs if space.settings.named else ())
    if not isinstance(max_step, Mapping) and (columns := named_columns("max_step", max_step)):
        max_step = {name: each.values.item() for name, each in columns.items()}
    if isinstance(max_step, Mapping):
        pairs = [(_setting(space, "max_step", name), step) for name, step in max_step.items()]
    elif np.ndim(max_step) == 0:
        pairs = [(variable, max_step) for variable in variables]
    elif len(max_step) == len(variables):
        pairs = list(zip(variables, max_step, strict=True))
    else:
        raise ValueError(f"max_step has {len(max_step)} values for {len(variables)} settings")
    return [(v, check_number(f"max_step of {v.name!r}", step, 0)) for v, step in pairs]


def _setting(space: Space, argument: str, name: Hashable) -> Setting:
    for variable in space.variables:
        if variable.name == name:
            return variable
    names = ", ".join(repr(variable.name) for variable in space.variables)
    raise ValueError(f"{argument} names {name!r}, but the settings are {names}")
