"""Users' settings and context, by name or by position, as one matrix of numbers."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, check_integer, with_plain_strides
from gemcore.data.encoding import EncodedRows
from gemcore.data.frames import Series, column_names, numeric_matrix
from gemcore.data.scales import Scale, small_value_if_skewed
from gemcore.data.schema import Policy, Schema, Table, check_inputs
from gemcore.data.targets import LARGEST_VALUE
from gemcore.optimize.delays import Delays, by_name_or_position
from gemcore.optimize.variables import Domain, Setting
from gemcore.regress.memory.basis import Roles
from gemcore.regress.process import Setup

MAX_COLUMNS, MAX_CATEGORIES = 500, 100
_POLICY = Policy(MAX_CATEGORIES, is_open=False, reads_text_as_numbers=True)

type _Given = Floats | Table  # a matrix, if the rows were plain numbers already


@dataclass(frozen=True)
class Space:
    """All the variables. New categories add columns at the end, so old models stay valid."""

    settings: Schema
    context: Schema
    declared: dict[Hashable, Domain]
    """The user's bounds, in the order of the settings."""
    declared_by_name: bool
    delays: Delays
    skewed: dict[int, float] = field(default_factory=dict)
    """The columns that were found to span decades, each with a small value of its own."""

    def __post_init__(self) -> None:
        if self.width > MAX_COLUMNS:
            raise ValueError(
                f"the settings and context make {self.width} columns, counting one for each "
                f"category; the limit is {MAX_COLUMNS}"
            )

    @classmethod
    def from_bounds(cls, bounds: Any, delays: Delays) -> Space:
        named = isinstance(bounds, Mapping)
        if bounds is not None and (not hasattr(bounds, "__len__") or not len(bounds)):
            raise ValueError(f"bounds is {bounds!r}; it must have an entry for each setting")
        entries = bounds.items() if named else enumerate(() if bounds is None else bounds)
        declared = {name: Domain.of(name, entry) for name, entry in entries}
        settings = Schema("X", _POLICY, named=named)
        for name, domain in declared.items():
            # Bounds such as (0, 1) say nothing against a column whose type declares categories.
            values = domain.choices or ([] if domain.categorical or domain == Domain() else [0.0])
            series = Series(np.fromiter(values, object), domain.categorical)
            settings = settings.extended(Table({name: series}, len(values), named), settings.width)
        closed = frozenset(name for name, domain in declared.items() if domain.choices)
        return cls(
            replace(settings, closed=closed), Schema("context", _POLICY), declared, named, delays
        )

    @cached_property
    def width(self) -> int:
        return max(self.settings.width, self.context.width)

    @cached_property
    def variables(self) -> list[Setting]:
        schema = self.settings
        domains = list(self.declared.values()) or [Domain()] * len(schema.names)
        levels = {name: list(known) for name, known in schema.levels.items()}
        pairs = zip(schema.names, domains, strict=True)
        return [Setting(name, schema.inputs_of(name), own, levels.get(name)) for name, own in pairs]

    @cached_property
    def grid_columns(self) -> list[int]:
        """Those of the settings that move in steps."""
        return [v.columns[0] for v in self.variables if v.domain.is_on_grid]

    @cached_property
    def bounds(self) -> Floats:
        """A row of lower and a row of upper ends, in the model's units. They may be infinite."""
        return self.in_models_units(self.users_bounds)

    @cached_property
    def users_bounds(self) -> Floats:
        bounds = np.repeat([[-math.inf], [math.inf]], self.width, axis=1)
        for setting in self.variables:
            bounds[:, setting.columns[0]] = setting.domain.low, setting.domain.high
        return bounds

    @cached_property
    def roles(self) -> Roles:
        variable, is_category = np.zeros(self.width, np.int64), np.zeros(self.width, bool)
        for schema in (self.settings, self.context):
            for name, first in schema.inputs.items():
                variable[schema.inputs_of(name)], is_category[schema.inputs_of(name)] = (
                    first,
                    name in schema.levels,
                )
        is_setting = np.isin(np.arange(self.width), self.settings.all_inputs)
        return Roles(
            is_setting,
            variable,
            is_category,
            *self.delays.by_column(self.settings, self.context, self.width),
        )

    @cached_property
    def scales(self) -> dict[int, Scale]:
        found = {column: Scale.logarithmic(small) for column, small in self.skewed.items()}
        return found | {v.columns[0]: v.domain.scale for v in self.variables if v.domain.scale}

    def setup(self, seed: int, threads: int) -> Setup:
        return Setup(self.roles, self.bounds[1] - self.bounds[0], seed, threads)

    def with_scales_for(self, x: Floats) -> Space:
        """With a log scale for each plain numeric column that spans decades in these rows."""
        low, high, mean, *_ = core.summarise_columns(x)
        found = {}
        for column in np.flatnonzero(
            (low >= 0) & (mean < 0.3 * high) & ~self.roles.is_category
        ).tolist():
            is_whole = any(v.domain.whole and v.columns == [column] for v in self.variables)
            if (
                column not in self.scales
                and not is_whole
                and (small := small_value_if_skewed(x[:, column]))
            ):
                found[column] = small
        return replace(self, skewed=self.skewed | found) if found else self

    def in_models_units(self, x: Floats) -> Floats:
        x = x.copy() if self.scales else x
        for column, scale in self.scales.items():
            x[..., column] = scale.forward(x[..., column])
        return x

    def in_users_units(self, x: Floats) -> Floats:
        values = x.copy() if self.scales else x
        for column, scale in self.scales.items():
            values[:, column] = scale.back(x[:, column])
            if scale.is_log:  # against rounding
                values[:, column] = values[:, column].clip(*self.users_bounds[:, column])
        return values

    def slopes(self, point: Floats) -> Floats:
        """Of `in_users_units`."""
        slopes = np.ones(self.width)
        for column, scale in self.scales.items():
            slopes[column] = scale.slope(point[column])
        return slopes

    def per_setting(self, argument: str, values: Any) -> list[tuple[Setting, Any]]:
        """From one value for all settings, a list of one for each, or some of them by name."""
        given = by_name_or_position(argument, values, self.settings)
        return [(self.setting(argument, name), value) for name, value in given.items()]

    def setting(self, argument: str, name: Hashable) -> Setting:
        if name not in self.settings.inputs:
            names = ", ".join(map(repr, self.settings.names))
            raise ValueError(f"{argument} names {name!r}, but the settings are {names}")
        return self.variables[self.settings.names.index(name)]

    def meeting(self, X: Any, context: Any, rows: int, first: bool) -> tuple[Space, Floats]:
        """The space once these rows are known, and the rows.

        Only the `first` rows can introduce a context.
        """
        settings, given = _meeting(self.settings, X, rows, self.width)
        conditions, given_context = self.context, None
        if context is not None:
            if not first:
                self._expect_context()
            free = max(self.width, settings.width)
            conditions, given_context = _meeting(conditions, context, rows, free)
        space = self
        if settings is not self.settings or conditions is not self.context:
            space = replace(self, settings=settings, context=conditions)
            if settings.named and conditions.named:
                for name in conditions.inputs.keys() & settings.inputs:
                    raise ValueError(f"column {name!r} is both a setting and context")
        return space, space._matrix(given, given_context)

    def encode(self, X: Any, context: Any) -> Floats:
        """A matrix, perhaps a view, with NaN for missing values. One context row serves all."""
        given = _read(self.settings, X)
        if context is None:
            return self._matrix(given, None)
        self._expect_context()
        return self._matrix(given, _read(self.context, context))

    def with_context(self, point: Floats, context: Any) -> Floats:
        self._expect_context()
        x = point[None].copy()
        _write(self.context, _read(self.context, context), x)
        return np.asarray(x[0])

    def decode(self, x: Floats) -> NDArray[Any]:
        """Rows of settings as users know them: floats, or objects if any is categorical."""
        x = self.in_users_units(x)
        if not self.settings.levels:
            return x[:, : len(self.variables)].copy()
        return np.stack([v.read(x).astype(object) for v in self.variables], axis=1)

    def by_name(self, x: Floats) -> list[dict[Hashable, Any]]:
        x = self.in_users_units(x)
        columns = [variable.read(x).tolist() for variable in self.variables]
        return [
            dict(zip(self.settings.names, row, strict=True)) for row in zip(*columns, strict=True)
        ]

    def named(self, point: Floats) -> dict[Hashable, Any]:
        """The settings of a point in the user's units. One that is missing is None."""
        values = point.tolist()
        return {variable.name: variable.value_in(values) for variable in self.variables}

    def reach(self, seen: Floats) -> tuple[Floats, Floats]:
        """The bounds, with the lowest and highest values `seen` where there are none."""
        ends = np.where(np.isinf(self.bounds), self.in_models_units(seen), self.bounds)
        return ends[0], ends[1]

    def missing(self, x: Floats) -> int:
        """The number of values that are missing."""
        firsts = [*self.settings.inputs.values(), *self.context.inputs.values()]
        return int(np.count_nonzero(np.isnan(x[:, firsts])))

    def config(self) -> Any:
        """`bounds`, with `Domain.config` for its entries."""
        entries = {name: domain.config() for name, domain in self.declared.items()}
        return entries if self.declared_by_name else list(entries.values()) or None

    def state(self) -> Tree:
        return {
            "settings": self.settings.state(),
            "context": self.context.state(),
            "skewed": self.skewed,
        }

    def resumed(self, state: Fields) -> Space:
        settings = self.settings.resumed(state.part("settings"))
        space = replace(
            self, settings=settings, context=self.context.resumed(state.part("context"))
        )
        if skewed := state.optional("skewed"):
            found = {
                check_integer("a column", at, 0, space.width - 1): skewed.number(at)
                for at in cast(list[Any], skewed.tree)
            }
            space = replace(space, skewed=found)
        check_inputs(space.settings, space.context)
        if len(self.declared) not in (0, len(settings.inputs)):
            raise ValueError("the bounds do not fit the settings")
        return space

    def _expect_context(self) -> None:
        if not self.context.inputs:
            raise ValueError("context was given, but the model's first rows had none")

    def _matrix(self, settings: _Given, context: _Given | None) -> Floats:
        if context is None and self.context.inputs:
            names = ", ".join(map(repr, self.context.names))
            raise ValueError(f"context is needed, since earlier rows had it: {names}")
        if context is None and isinstance(settings, np.ndarray):
            return settings
        x = np.zeros((_count(settings), self.width))
        _write(self.settings, settings, x)
        if context is not None:
            _write(self.context, context, x)
        return x


def write_table(schema: Schema, table: Table, x: Floats) -> None:
    rows = EncodedRows.of(schema, table)
    for name in table.columns:
        values = rows.numbers.get(schema.inputs[name])
        if values is not None and core.largest_size(values) > LARGEST_VALUE:
            row = int(np.nanargmax(np.abs(values)))
            raise ValueError(
                f"{schema.argument} is {values[row]} at row {row}, column {name!r}; "
                f"the limit is ±{LARGEST_VALUE}"
            )
    rows.write_one_hot(x)


def _read(schema: Schema, data: Any, rows: int | None = None) -> _Given:
    x = numeric_matrix(data, schema.names) if schema.is_numeric else None
    if x is None or core.largest_size(x) > LARGEST_VALUE:
        return schema.table(data, rows)
    return with_plain_strides(x)


def _meeting(schema: Schema, data: Any, rows: int, free: int) -> tuple[Schema, _Given]:
    if not schema.named and (names := column_names(data[0] if _is_dict_list(data) else data)):
        if len(set(names)) == len(schema.inputs) and set(names) != schema.inputs.keys():
            schema = schema.renamed(names)
        elif set(names) == schema.inputs.keys():
            schema = replace(schema, named=True)
    given = _read(schema, data, rows)
    if isinstance(given, Table):
        schema = schema.extended(given, free)
        # Writing a long matrix a column at a time would take several times as long.
        if type(data) is np.ndarray and data.ndim == 2:
            given = _read(schema, data, rows)
    return schema, given


def _is_dict_list(data: Any) -> bool:
    return type(data) is list and len(data) > 0 and isinstance(data[0], Mapping)


def _count(given: _Given) -> int:
    return given.rows if isinstance(given, Table) else len(given)


def _write(schema: Schema, given: _Given, x: Floats) -> None:
    if _count(given) not in (1, len(x)):
        raise ValueError(f"{schema.argument} has {_count(given)} rows; it must have {len(x)}")
    if isinstance(given, Table):
        write_table(schema, given, x)
    else:
        columns = schema.all_inputs
        is_run = columns and columns == list(range(columns[0], columns[-1] + 1))
        x[:, slice(columns[0], columns[-1] + 1) if is_run else columns] = given  # a slice is faster
