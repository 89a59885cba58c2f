"""The job of `predict`, and its two kinds for a classifier and a regressor."""

from abc import abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar

import numpy as np

from gemcore.cli.console import counted, say, summary_text
from gemcore.cli.job import Groups, Job
from gemcore.cli.options import PredictOptions
from gemcore.cli.predict.saved import Spellings, as_read_by, columns_for, schema_of
from gemcore.cli.run.cells import Lines
from gemcore.cli.supervised.answers import (
    ESTIMATE_COLUMNS,
    Classified,
    class_cells,
    class_columns,
    estimate_cells,
)
from gemcore.exports import ROW, Needs
from gemcore.fleet import Fleet, Models
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog

_LEAD_IN = 1024  # earlier rows, over which a model's averages and lags settle


class PredictJob(Job[PredictOptions]):
    """It learns nothing, so the run's own models stay empty."""

    command: ClassVar[str] = "predict"

    def _choose_columns(self, options: PredictOptions, reader: Catalog) -> list[Column]:
        self._models: dict[Hashable, Any] = options.saved.models
        self._keys, self._unknown = Spellings(self._models), 0
        by = options.by and reader.column(options.by).name
        spare = [column.name for column in reader.columns if not column.role and column.name != by]
        schemas = [schema_of(model) for model in self._models.values()]
        columns = columns_for(schemas, reader, options.features, "--features", spare)
        self._columns = {name: column.name for name, column in columns.items()}
        self._is_by_position = not (schemas[0].named or options.features)
        return list(columns.values())

    @staticmethod
    def fixed_options(options: PredictOptions) -> dict[str, Any]:
        return {}

    def new_model(self, options: PredictOptions) -> None:
        return None

    def start(self, options: PredictOptions, reader: Catalog) -> None:
        self._earlier: dict[str, tuple[Rows, int]] = {}

    def needs(self) -> Needs:
        return Needs(list(self._columns.values()), None, [], self.by, self.stamps)

    def block_rows(self) -> int:
        return min(30_000, 1_000_000 // len(self._own_columns()))

    def header(self) -> list[str]:
        return ["row", *self._labels(), *self._own_columns()]

    def feed(self, models: Models, rows: Rows) -> Lines:
        self._count_in(rows)
        count, groups, served = len(rows[ROW]), {}, {}
        for key, part in self._groups(rows).items():
            own = {name: rows[name][part] for name in [ROW, *self.needs().inputs]}
            found = self._keys.find(key)
            model = self._models.get(found if found in self._models or key else None)
            if model is None:
                self._unknown += len(own[ROW])
            else:
                groups[key], served[key] = part, self._serve(model, key, own)
        copied = [rows[name] for name in [ROW, *self._labels()]]
        return self._cells(count, groups, served).led_by(copied)

    def learn_late(self, models: Models, rows: Rows) -> None:
        """There is no outcome to come late."""

    def _after_earlier(self, model: Any, key: str, rows: Rows) -> tuple[Any, int, int]:
        """For a model that uses the recent past: its rows, led by some that came before them.

        Also gives how many lead, and how many came before those.
        """
        lead = ahead = 0
        if model.history:
            earlier, ahead = self._earlier.get(key, ({name: c[:0] for name, c in rows.items()}, 0))
            lead, rows = len(earlier[ROW]), {n: np.append(earlier[n], rows[n]) for n in rows}
            kept = {name: cells[-_LEAD_IN:].copy() for name, cells in rows.items()}
            self._earlier[key] = kept, ahead + len(rows[ROW]) - len(kept[ROW])
        return as_read_by(schema_of(model), rows, self._columns), lead, ahead

    @abstractmethod
    def _own_columns(self) -> list[str]: ...

    @abstractmethod
    def _serve(self, model: Any, key: str, rows: Rows) -> Any: ...

    @abstractmethod
    def _cells(self, rows: int, groups: Groups, served: dict[str, Any]) -> Lines: ...

    def title(self) -> str:
        return "Predictions"

    def what_was_read(self, fleet: Fleet) -> list[str]:
        notes = [f"Answered {counted(self.rows - self._unknown, 'row')}."]
        if self._is_by_position and self._columns:
            read = ", ".join(self._columns.values())
            notes.append(f"The model's columns have no names, and were read from: {read}.")
        return notes

    def _refused(self, fleet: Fleet) -> dict[str, int]:
        return {f"whose {self.by} has no model": self._unknown}

    def conclude(self, options: PredictOptions, fleet: Fleet) -> int:
        say(summary_text(self.summary(fleet)))
        return 0


class LabelJob(PredictJob):
    def _classes(self) -> list[str]:
        found = (label for model in self._models.values() for label in model.classes_.tolist())
        return list(map(str, dict.fromkeys(found)))

    def _own_columns(self) -> list[str]:
        return class_columns(self._classes())

    def _serve(self, model: Any, key: str, rows: Rows) -> Classified:
        X, lead, _ = self._after_earlier(model, key, rows)
        shares, classes = model.predict_proba(X)[lead:], list(map(str, model.classes_.tolist()))
        labels = np.array([*classes, None], object)
        return Classified(labels[shares.argmax(axis=1)] if classes else labels, shares, classes)

    def _cells(self, rows: int, groups: Groups, served: dict[str, Any]) -> Lines:
        return class_cells(rows, groups, served, self._classes())


class NumberJob(PredictJob):
    def _own_columns(self) -> list[str]:
        return ESTIMATE_COLUMNS

    def _serve(self, model: Any, key: str, rows: Rows) -> Any:
        X, lead, ahead = self._after_earlier(model, key, rows)
        return np.array(model.predict(X, return_std=True, ahead=ahead))[:, lead:]

    def _cells(self, rows: int, groups: Groups, served: dict[str, Any]) -> Lines:
        return estimate_cells(rows, groups, served)
