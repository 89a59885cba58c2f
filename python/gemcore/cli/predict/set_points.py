"""`gemcore predict` with an optimiser: the best settings for each row's context."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from gemcore.checks import is_missing
from gemcore.cli.console import INFEASIBLE, MISUSED, CommandError
from gemcore.cli.job import Groups
from gemcore.cli.options import PredictOptions
from gemcore.cli.plant.rules import coefficients_of, merged_ranges
from gemcore.cli.plant.stream import GAIN_COLUMNS
from gemcore.cli.predict.job import PredictJob
from gemcore.cli.predict.saved import as_read_by, columns_for
from gemcore.cli.run.cells import Lines
from gemcore.exports import ROW, Needs
from gemcore.fleet import Fleet
from gemcore.optimize import InfeasibleError
from gemcore.optimize.logged import logged_columns
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import listed, meant_by

_MOST_REMEMBERED = 10_000  # answers, since a table's contexts often repeat


class SetPointJob(PredictJob):
    def _choose_columns(self, options: PredictOptions, reader: Catalog) -> list[Column]:
        used, first = super()._choose_columns(options, reader), logged_columns(options.saved.first)
        self._settings, self._outcomes = first.settings.names, first.outcomes
        schemas = [logged_columns(model).settings for model in self._models.values()]
        current: dict[Hashable, Column] = {}
        if schemas[0].named and all(reader.find(str(name)) for name in self._settings):
            current = columns_for(schemas, reader, [], "", [])
        self._current = {name: column.name for name, column in current.items()}
        self._is_infeasible = False
        return [*used, *current.values()]

    def start(self, options: PredictOptions, reader: Catalog) -> None:
        super().start(options, reader)
        saved, self._known = options.saved, dict[Any, list[Any]]()
        given = options.limit or saved.request.get("limit", ())
        limits = merged_ranges((_among(n, self._outcomes, "--limit"), ends) for n, ends in given)
        if saved.is_state and (free := [str(n) for n in self._outcomes if n not in limits]):
            raise CommandError(f"{saved.path} has a limit on {listed(free)}; give --limit", MISUSED)
        names = list(map(str, self._settings))
        steps = {
            _among(text, self._settings, "--max-step"): size for text, size in options.max_step
        }
        self._request = {
            "limits": limits,
            "max_step": steps or None,
            "equalities": [
                (list(coefficients_of(terms, names).values()), total)
                for terms, total in options.equal or saved.request.get("equal", ())
            ],
        }

    def needs(self) -> Needs:
        inputs = [*self._columns.values(), *self._current.values()]
        return Needs(inputs, None, [], self.by, self.stamps)

    def block_rows(self) -> int:
        return 200

    def _own_columns(self) -> list[str]:
        others = [f"predicted_{name}" for name in self._outcomes]
        given = [*self._columns.values(), *map(str, self._settings)]
        return [*given, "predicted", "std", *others, "note", *GAIN_COLUMNS]

    def _serve(self, model: Any, key: str, rows: Rows) -> list[list[Any]]:
        columns, inputs, answers = logged_columns(model), self.needs().inputs, []
        context = as_read_by(columns.context, rows, self._columns)
        current = as_read_by(columns.settings, rows, self._current) if self._current else {}
        for row in range(len(rows[ROW])):
            logged = [rows[name].item(row) for name in inputs]
            if (question := (key, repr(logged))) not in self._known:
                if len(self._known) >= _MOST_REMEMBERED:
                    self._known.clear()
                own = ({n: c.item(row) for n, c in part.items()} for part in (context, current))
                self._known[question] = self._advice(model, *own)
            answers.append([*logged[: len(self._columns)], *self._known[question]])
        return answers

    def _advice(self, model: Any, context: dict[Any, Any], current: dict[Any, Any]) -> list[Any]:
        gaps = [str(name) for name, value in context.items() if is_missing(value)]
        is_whole = current and not any(map(is_missing, current.values()))
        try:
            if gaps:
                raise ValueError(f"it has no {listed(gaps)}")
            own = current if is_whole else None
            best = model.recommend(context or None, current=own, **self._request)
        except ValueError as error:
            self._is_infeasible |= isinstance(error, InfeasibleError)
            blanks = [None] * (len(self._settings) + 2 + len(self._outcomes))
            return [*blanks, str(error), *[None] * len(GAIN_COLUMNS)]
        found = [*best.settings.values(), best.predicted, best.std]
        others = [best.outcomes.get(name) for name in self._outcomes]
        gain = best.gain, *best.gain_interval, best.verdict, best.hold_rows
        return [*found, *others, _caution(best.unfamiliar_context), *gain]

    def _cells(self, rows: int, groups: Groups, served: dict[str, Any]) -> Lines:
        table = np.full((rows, len(self._own_columns())), None)
        for key, part in groups.items():
            table[part] = served[key]
        return Lines(list(table.T))

    def conclude(self, options: PredictOptions, fleet: Fleet) -> int:
        return super().conclude(options, fleet) or INFEASIBLE * self._is_infeasible


def _caution(far: list[Hashable]) -> str:
    """A table of set points may ask about conditions that the plant has never been in."""
    return f"no logged row is near this {listed(list(map(str, far)))}" if far else ""


def _among(text: str, names: list[Hashable], flag: str) -> Hashable:
    spelled = {str(name): name for name in names}
    if found := meant_by(text, spelled):
        return spelled[found]
    known = listed(spelled) or "none"
    raise CommandError(f"{flag} names {text!r}, and the model has {known}", MISUSED)
