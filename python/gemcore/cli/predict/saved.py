"""A checkpoint as `predict` sees it: its models, and the file's columns that they read."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checkpoint import Saveable, Tree
from gemcore.checkpoint.file import reading
from gemcore.cli.console import MISUSED, CommandError
from gemcore.cli.job import ONLY, as_feature, as_number, context_word
from gemcore.data.schema import Schema
from gemcore.fleet import Fleet
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import fold, listed, parse_number


@dataclass
class Saved:
    path: str
    models: dict[Hashable, Any]
    is_fleet: bool
    is_state: bool
    by: str | None = None
    request: Tree = field(default_factory=dict)
    """The last run's --limit and --equal."""

    @classmethod
    def at(cls, path: str) -> Saved:
        with reading(path) as document:
            model, run = document.model("model", Saveable), document.optional("run")
            is_fleet = isinstance(model, Fleet)
            saved = cls(
                path,
                dict(model) if isinstance(model, Fleet) else {ONLY: model},
                is_fleet,
                bool(run),
            )
            if run:
                saved.by, saved.request = run.part("job").tree["by"], run.tree.get("request") or {}
        models = saved.models.items()
        saved.models = {k: own for k, own in models if hasattr(own, "predict") and own.rows_seen}
        if not saved.models:
            raise CommandError(f"{path} holds no model that has learned a row")
        return saved

    @property
    def first(self) -> Any:
        return next(iter(self.models.values()))

    def names(self) -> list[str]:
        return [name for name in schema_of(self.first).names if isinstance(name, str)]


def schema_of(model: Any) -> Schema:
    """Of the columns that a row must have: a model's features, or an optimiser's context."""
    if hasattr(model, "recommend"):
        from gemcore.optimize.logged import logged_columns  # the other models start sooner without

        return logged_columns(model).context
    schema: Schema = model.schema
    return schema


class Spellings:
    """Finds which of a model's values a cell stands for: its categories, or a fleet's keys."""

    def __init__(self, values: Iterable[Hashable]) -> None:
        self._exact = {value: value for value in values}
        self._loose = {_loosely(value): value for value in self._exact}

    def find(self, cell: str | None) -> Any:
        """The cell itself if it is none of them."""
        for text in (cell, context_word(cell)):
            if text in self._exact:
                return text
        return cell and self._loose.get(_loosely(cell), cell)

    def of(self, cells: NDArray[Any]) -> NDArray[Any]:
        distinct: list[Any]
        distinct, codes = core.factorize(cells.tolist())
        return np.asarray(np.fromiter(map(self.find, distinct), object).take(codes))


def _loosely(value: Hashable) -> Hashable:
    number = parse_number(str(value), ".")
    return fold(str(value)) if number is None or abs(number) >= 2**53 else number


def columns_for(
    schemas: list[Schema], reader: Catalog, given: list[str], flag: str, spare: Iterable[str]
) -> dict[Hashable, Column]:
    """By the models' names. Those that were fitted on arrays read the `given` columns in order."""
    names = list(dict.fromkeys(name for schema in schemas for name in schema.names))
    if not (given or all(isinstance(name, str) or schemas[0].named for name in names)):
        given = list(spare)
        if len(given) != len(names):
            raise CommandError(
                f"the model's {len(names)} columns have no names, and {reader.name} has "
                f"{listed(given, 12)}; give the model's in order ({flag})",
                MISUSED,
            )
    if given and len(given) != len(names):
        raise CommandError(f"{flag} has {len(given)} columns, and the model {len(names)}", MISUSED)
    if len(absent := [text for text in map(str, given or names) if not reader.find(text)]) > 1:
        raise CommandError(
            f"{reader.name} lacks columns that the model reads: {listed(absent)}. "
            f"It has {listed(column.name for column in reader.columns)}"
        )
    columns = {n: reader.column(str(text)) for n, text in zip(names, given or names, strict=True)}
    for name, column in columns.items():
        if levels := [level for schema in schemas for level in schema.levels.get(name, ())]:
            as_feature(column, categorical=True)
            column.declared = [*column.declared, *(own for own in levels if isinstance(own, str))]
        elif all(name in schema.empty or name not in schema.inputs for schema in schemas):
            as_feature(column, categorical=False)
        else:
            as_number(column)
    return columns


def as_read_by(schema: Schema, rows: Rows, columns: dict[Hashable, str]) -> dict[Hashable, Any]:
    own = {name: rows[columns[name]] for name in schema.names}
    return own | {name: Spellings(levels).of(own[name]) for name, levels in schema.levels.items()}
