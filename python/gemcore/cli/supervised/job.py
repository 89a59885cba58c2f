"""What `classify` and `regress` share: a target, its features, and labels that come by id."""

import json
import math
import sys
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.cli.console import MISUSED, CommandError, counted, say, summary_text
from gemcore.cli.job import ONLY, Groups, Job, as_feature, naming_rows
from gemcore.cli.options import SupervisedOptions
from gemcore.cli.run.cells import Lines
from gemcore.cli.sections import Stream
from gemcore.cli.supervised.by_id import Predictions, take_turns
from gemcore.data.waiting import IdCounts
from gemcore.exports import ROW, TIME, Formula, Needs
from gemcore.exports.steps import are_blank
from gemcore.fleet import Fleet, Models
from gemcore.report.timeline import Timeline
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import fold, listed

_LEFT_OUT = {"time": "a time stamp", "id": "an identifier"}


class SupervisedJob[Options: SupervisedOptions, Served](Job[Options]):
    """`Served` is what one stream's model says of some rows."""

    has_classes: ClassVar[bool]
    # These two run where the model is: on a block with its targets, and on one row with its id.
    serve: ClassVar[Callable[[Any, Rows, NDArray[Any]], Any]]
    remember: ClassVar[Callable[[Any, dict[str, Any], Hashable], Any]]

    target: str
    features: list[str]
    left_out: dict[str, str]  # with the reason
    id: str | None
    predictions: dict[str, Predictions]  # by stream, with --id
    timelines: dict[str, Timeline]  # by stream, without --id

    def state(self) -> Tree:
        own = {name: getattr(self, name) for name in ("target", "features", "left_out", "id")}
        waiting = {key: each.state() for key, each in self.predictions.items()}
        timelines = {key: each.state() for key, each in self.timelines.items()}
        return super().state() | own | {"predictions": waiting, "timelines": timelines}

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        job = super().resumed(state)
        job.target, job.left_out = state.value("target", str), state.value("left_out", dict)
        job.features, job.id = state.items("features", str), state.tree.get("id")
        stored = state.optional("predictions") or Fields({})
        job.predictions = {key: Predictions.resumed(stored.part(key)) for key in stored.tree}
        stored = state.optional("timelines") or Fields({})
        job.timelines = {key: Timeline.resumed(stored.part(key)) for key in stored.tree}
        return job

    def _choose_features(self, options: Options, reader: Catalog, target: Column) -> list[Column]:
        """Gives them with the target."""
        others = [name for name in (options.by, options.id) if name]
        skipped = {reader.column(name).name for name in [*options.ignore, *others]}
        codes = {reader.column(name).name for name in options.categorical}
        self.left_out, self.predictions, self.timelines = {}, {}, {}
        if options.features:
            features = [reader.column(name) for name in options.features]
            features = [column for column in features if column.name not in skipped]
        else:
            skipped.update(Formula(target.name, reader).columns if self.formulas else [target.name])
            rest = [column for column in reader.columns if column.name not in skipped]
            features = [column for column in rest if not column.role or column.name in codes]
            self.left_out = {
                column.name: _LEFT_OUT[column.role]
                for column in rest
                if column.role and column.name not in codes
            }
        if not features:
            raise CommandError(
                f"{reader.name} has no column left to predict {target.name!r} from. "
                "--features can name one that was taken for a time stamp or an identifier"
            )
        self.target, self.features = target.name, [column.name for column in features]
        used = [target, *(as_feature(column, column.name in codes) for column in features)]
        self.id = None
        if options.id:
            used.append(column := reader.column(options.id))
            column.kind, self.id = "text", column.name
        self.start(options, reader)
        return used

    @staticmethod
    def _shared_options(options: SupervisedOptions) -> dict[str, Any]:
        return {
            "--target": options.target,
            "--ignore": sorted(options.ignore, key=fold),
            "--features": options.features,
            "--categorical": sorted(options.categorical, key=fold),
            "--delay": options.delay,
            "--id": options.id,
        }

    def start(self, options: Options, reader: Catalog) -> None:
        self._writes = bool(options.output)
        ignored = {column.name for name in options.ignore if (column := reader.find(name))}
        self._spare = [] if options.features else [n for n in self.left_out if n not in ignored]

    def needs(self) -> Needs:
        stamps = self.stamps if self._writes else []
        return Needs(
            self.features, self.target, [], self.by, stamps, self._spare, self.formulas, id=self.id
        )

    def _labels(self) -> list[str]:
        return [*super()._labels(), *([self.id] if self.id else [])]

    def feed(self, models: Models, rows: Rows) -> Lines:
        self._count_in(rows)
        rows = self._with_targets(rows)
        if self.id:
            rows, groups, served = self._serve_by_id(models, rows, self.id)
        else:
            groups = self._groups(rows)
            served = self._serve_in_order(models, rows, groups)
            for key, part in groups.items():
                self._score(key, rows[self.target][part], served[key])
                self.timelines.setdefault(key, Timeline()).extend(rows[TIME][part])
        if not (self._writes and len(rows[ROW])):
            return Lines()
        copied = [rows[name] for name in [ROW, *self._labels(), self.target]]
        return self._cells(len(rows[ROW]), groups, served).led_by(copied)

    def learn_late(self, models: Models, rows: Rows) -> None:
        rows = self._with_targets(rows)
        if self.id:
            self._serve_by_id(models, rows, self.id)
        else:
            self._serve_in_order(models, rows, self._groups(rows))

    def _serve_in_order(self, models: Models, rows: Rows, groups: Groups) -> dict[str, Served]:
        arguments = {
            key: (self._features_of(rows, part), rows[self.target][part])
            for key, part in groups.items()
        }
        with naming_rows(rows):
            return models.apply(type(self).serve, arguments, atomic=False)

    def _serve_by_id(
        self, models: Models, rows: Rows, column: str
    ) -> tuple[Rows, Groups, dict[str, Served]]:
        """Gives only the rows that were predicted."""
        labelled = ~are_blank(rows, [self.target])
        bare = labelled & are_blank(rows, self.features)
        # A row with no id is known by its number, which no later row can name.
        ids = np.where(rows[column].astype(bool), rows[column], rows[ROW].astype(object))
        if self.by:
            rows = rows | {self.by: self._streams(rows[self.by], ids, labelled, bare)}
        groups, arguments = self._groups(rows), {}
        for key, part in groups.items():
            own = self.predictions.setdefault(key, Predictions(self.has_classes))
            keys, y = ids[part].tolist(), rows[self.target][part].tolist()
            turns = own.turns(keys, labelled[part], bare[part])
            arguments[key] = type(self).remember, self._features_of(rows, part), y, keys, turns
        served, predicted = {}, np.zeros(len(ids), np.bool_)
        for key, answers in models.apply(take_turns, arguments, atomic=False).items():
            *_, y, keys, turns = arguments[key]
            predicted[groups[key]] = [predicts for predicts, _ in turns]
            served[key], outcomes, numbers = self._as_numbers(y, answers)
            self._score_by_id(key, *self.predictions[key].scored(keys, turns, outcomes, numbers))
        rows = {name: cells[predicted] for name, cells in rows.items()}
        return rows, self._groups(rows), served

    def _streams(self, keys: NDArray[Any], ids: NDArray[Any], labelled: Any, bare: Any) -> Any:
        """A label need not say which stream its row was of."""
        keys, latest = keys.copy(), dict[Hashable, Any]()
        for place, key in enumerate(ids.tolist()):
            if labelled[place] and not keys[place]:
                having = (stream for stream, own in self.predictions.items() if key in own.waiting)
                any_stream = next(iter(self.predictions or latest.values()), ONLY)
                otherwise = any_stream if bare[place] else ONLY
                keys[place] = latest[key] if key in latest else next(having, otherwise)
            elif not labelled[place]:
                latest[key] = keys[place]
        return keys

    def _features_of(self, rows: Rows, part: Ints | slice) -> Rows:
        return {name: rows[name][part] for name in self.features}

    def _with_targets(self, rows: Rows) -> Rows:
        return rows

    @abstractmethod
    def _score(self, key: str, y: NDArray[Any], served: Served) -> None: ...

    @abstractmethod
    def _as_numbers(self, y: list[Any], answers: list[Any]) -> tuple[Served, Floats, Floats]:
        """The `answers` of `remember` together; and `y` and each answer as numbers."""

    @abstractmethod
    def _score_by_id(self, key: str, y: Floats, answers: Floats, baselines: Floats) -> None: ...

    @abstractmethod
    def _cells(self, rows: int, groups: Groups, served: dict[str, Served]) -> Lines:
        """The output's own columns."""

    @abstractmethod
    def _as_json(self, fleet: Fleet) -> dict[str, Any]: ...

    def title(self) -> str:
        return f"Predicting {self.target}"

    def _scored(self, fleet: Fleet, scores: Mapping[str, Any]) -> dict[str, Stream[Any, Any]]:
        timelines = self.timelines if self.dated else {}
        return {
            key: Stream(fleet[key], own, timelines.get(key, Timeline()).if_whole(own.rows_seen))
            for key, own in scores.items()
        }

    def what_was_read(self, fleet: Fleet) -> list[str]:
        streams = f" in {counted(len(fleet), 'stream')}" if self.by else ""
        found = [
            f"Read {counted(self.rows, 'row')}{streams}, and predicted {self.target} from "
            f"{counted(len(self.features), 'column')}: {listed(self.features, 12)}.",
            *self._choices(fleet),
        ]
        if missing := sum(model.missing_values for model in fleet.values()):
            found.append(f"Filled in {counted(missing, 'missing value')}.")
        return found

    def _choices(self, fleet: Fleet) -> list[str]:
        reasons = listed((f"{name} ({reason})" for name, reason in self.left_out.items()), 12)
        found = [f"Left out {reasons}; --features chooses the columns."] if reasons else []
        if self.id:
            counts = ", ".join(f"{n:,} {name}" for name, n in _id_counts(fleet).items())
            found.append(f"Labels by {self.id}: {counts}.")
        return found

    def conclude(self, options: Options, fleet: Fleet) -> int:
        if not options.json:
            text = summary_text(self.summary(fleet))
            say(text, sys.stderr if options.output == "-" else sys.stdout)
            return 0
        account = self._whole_account(fleet)
        is_odd = account.left_out or account.cells or account.lines or self.remarks
        if notes := self._choices(fleet) + (
            [*account.sentences(), *self.remarks] if is_odd else []
        ):
            say("\n".join(notes))
        found = self._as_json(fleet) | {"features": self.features, "left_out": list(self.left_out)}
        found |= {"data": account.as_json()} | ({"ids": _id_counts(fleet)} if self.id else {})
        print(json.dumps(found, allow_nan=False))
        return 0


def check_options(options: SupervisedOptions) -> None:
    if options.json and options.output == "-":
        raise CommandError("--json and --output - would both use standard output", MISUSED)
    if options.id and (options.delay or options.long):
        other = "--delay" if options.delay else "--long"
        raise CommandError(f"with --id a label comes on a row of its own, so drop {other}", MISUSED)


def scores_json(rows: int, scores: dict[str, float], models: list[Any]) -> dict[str, Any]:
    return {
        **{name: None if math.isnan(value) else value for name, value in scores.items()},
        "rows": rows,
        "scored_rows": scores["rows"],
        "missing_values": sum(model.missing_values for model in models),
        "drift_alarms": sum(model.drift_count for model in models),
    }


def _id_counts(fleet: Fleet) -> dict[str, int]:
    counts = np.sum([model.id_counts for model in fleet.values()], axis=0).tolist()
    matched = sum(model.rows_seen for model in fleet.values())
    return {"matched": matched, **dict(zip(IdCounts._fields, counts, strict=True))}
