"""What a user asks of a recommendation, checked and put in terms of the columns."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gemcore.checks import Floats, check_number
from gemcore.data.frames import named_columns, row_by_name
from gemcore.data.schema import Table
from gemcore.optimize.equalities import Equalities
from gemcore.optimize.space import Space, write_table
from gemcore.optimize.variables import interval

type Constraint = Callable[[Any], float | bool]

_NEARLY_EQUAL = 0.003  # what a first search asks of an equality, beside the size of its terms


class InfeasibleError(ValueError):
    """No settings meet all that was asked."""


class Limit(NamedTuple):
    name: Hashable
    target: int
    low: float
    high: float


class Request(NamedTuple):
    point: Floats
    """The current settings and the context. All is in the model's units."""
    lower: Floats
    upper: Floats
    """The bounds, narrowed by the largest step. Infinite where the rows are to decide."""
    reach: tuple[Floats, Floats]
    """The bounds or, where there are none, the range of the rows seen."""
    limits: list[Limit]
    constraints: Callable[[Floats], Floats] | None
    equalities: Equalities | None
    extrapolate: bool

    def violation(self, *tolerance: float) -> Callable[[Floats], Floats] | None:
        """A function that gives by how much each row breaks the constraints and the equalities."""
        constraints, equalities = self.constraints, self.equalities
        if not equalities:
            return constraints
        return lambda x: (
            equalities.violation(x, *tolerance) + (constraints(x) if constraints else 0)
        )

    def rough_violation(self) -> Callable[[Floats], Floats] | None:
        return self.violation(_NEARLY_EQUAL)

    def filled(self, means: Floats) -> Request:
        """With these values where the current settings and the context are missing."""
        return self._replace(point=np.where(np.isnan(self.point), means, self.point))


def step_bounds(space: Space, current: Floats, max_step: Any) -> tuple[Floats, Floats]:
    """The declared bounds, narrowed to within `max_step` of `current`, in the model's units."""
    if max_step is None:
        return space.bounds[0], space.bounds[1]
    ends, steps = space.users_bounds.copy(), space.per_setting("max_step", max_step)
    for variable, step in steps:
        now, step = (
            current[variable.columns],
            check_number(f"max_step of {variable.name!r}", step, 0),
        )
        if np.isnan(now).any():
            raise ValueError(f"max_step needs the current value of {variable.name!r}; pass current")
        if variable.categories is None:
            domain = variable.domain
            ends[:, variable.columns[0]] = (
                max(domain.low, now[0] - step),
                min(domain.high, now[0] + step),
            )
        elif step == 0:
            ends[:, variable.columns] = now
    lower, upper = space.in_models_units(ends)
    for variable, step in steps:
        at, domain = variable.columns[0], variable.domain
        if domain.is_on_grid:
            lower[at], upper[at] = np.ceil(lower[at]), np.floor(upper[at])
        if lower[at] > upper[at]:
            raise InfeasibleError(
                f"{variable.name!r} is now {current[at]:g}, and no step of up to {step:g} reaches "
                f"a value that its bounds ({domain.low:g}, {domain.high:g}) allow"
            )
    return lower, upper


def with_current(space: Space, point: Floats, current: Any) -> Floats:
    """`point` with the settings that `current` gives; by name, it need not give them all."""
    schema, point = replace(space.settings, argument="current"), point.copy()
    columns = named_columns("current", row_by_name(current, schema.inputs if schema.named else ()))
    if columns is None:
        table = schema.table(current, 1)
    else:
        columns = {space.setting("current", name).name: each for name, each in columns.items()}
        table = Table(
            columns, max((len(each.values) for each in columns.values()), default=1), True
        )
    if table.rows != 1:
        raise ValueError(f"current has {table.rows} rows; it must have 1")
    write_table(schema, table, point[None])
    return point


def checked_limits(
    limits: Mapping[Hashable, Any] | None, outcomes: Sequence[Hashable]
) -> list[Limit]:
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
