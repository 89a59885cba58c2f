"""`gemcore classify`."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.classify import StreamClassifier
from gemcore.classify.labels import MAX_CLASSES
from gemcore.cli.cells import Csv
from gemcore.cli.console import MISUSED, CommandError, counted, say, summary_text
from gemcore.cli.job import Job, Lines, as_feature
from gemcore.cli.options import ClassifyOptions
from gemcore.cli.run import run_job
from gemcore.cli.scoreboard import Scoreboard
from gemcore.exports import ROW, Formula, Needs
from gemcore.fleet import Fleet, Models
from gemcore.report import Section, classification_charts
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import fold, is_number, listed, typed_text

_LEFT_OUT = {"time": "a time stamp", "id": "an identifier"}


def main(parsed: Namespace) -> int:
    options = ClassifyOptions.of(parsed)
    if options.json and options.output == "-":
        raise CommandError("--json and --output - would both use standard output", MISUSED)
    return run_job(ClassifyJob, options)


class _Served(NamedTuple):
    labels: NDArray[Any]
    probabilities: Floats
    classes: list[str]


def _serve(model: StreamClassifier, X: Rows, y: NDArray[Any]) -> _Served:
    labels, probabilities = model.test_then_train(X, y, return_proba=True)
    if not labels[0]:  # served before any label was known
        labels = np.where(probabilities.any(axis=1), labels.astype(object), np.array(None))
    return _Served(labels, probabilities, model.classes_.tolist())


class ClassifyJob(Job[ClassifyOptions]):
    command: ClassVar[str] = "classify"

    target: str
    features: list[str]
    left_out: dict[str, str]  # with the reason
    classes: list[str]  # those with a column of their own in the output
    scores: Scoreboard

    def state(self) -> Tree:
        own = {name: getattr(self, name) for name in ("target", "features", "left_out", "classes")}
        return super().state() | own | {"scores": self.scores.state()}

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        job = super().resumed(state)
        job.target, job.left_out = state.value("target", str), state.value("left_out", dict)
        job.features, job.classes = state.items("features", str), state.items("classes", str)
        job.scores = Scoreboard.resumed(state.part("scores"))
        return job

    def _choose_columns(self, options: ClassifyOptions, reader: Catalog) -> list[Column]:
        target = self._quantity(options.target, reader)
        target.kind, target.coded = "category", True
        formula = Formula(target.name, reader) if self.formulas else None
        by = [options.by] if options.by else []
        skipped = {reader.column(name).name for name in [*options.ignore, *by]}
        codes = {reader.column(name).name for name in options.categorical}
        self.left_out = {}
        if options.features:
            features = [reader.column(name) for name in options.features]
            features = [column for column in features if column.name not in skipped]
        else:
            skipped.update(formula.columns if formula else [target.name])
            others = [column for column in reader.columns if column.name not in skipped]
            features = [column for column in others if not column.role or column.name in codes]
            self.left_out = {
                column.name: _LEFT_OUT[column.role]
                for column in others
                if column.role and column.name not in codes
            }
        if not features:
            raise CommandError(
                f"{reader.name} has no column left to predict {target.name!r} from. "
                "--features can name one that was taken for a time stamp or an identifier"
            )
        self.target, self.features = target.name, [column.name for column in features]
        if len(set(map(fold, options.classes))) < len(set(options.classes)):  # such as A and a
            target.declared = [*target.declared, *options.classes]
        if formula:
            labels = _as_labels(formula({n: reader.preview(n) for n in formula.columns}), formula)
        else:
            labels = reader.preview(target.name)
        self.classes = _first_classes(labels, target, options.classes)
        target.most_categories = MAX_CLASSES
        self.scores = Scoreboard(options.delay, pooled=bool(options.by))
        self.start(options, reader, Csv())
        return [target, *(as_feature(column, column.name in codes) for column in features)]

    def keep_output_of(self, earlier: Self, reader: Catalog) -> None:
        super().keep_output_of(earlier, reader)
        self.classes = earlier.classes

    @staticmethod
    def fixed_options(options: ClassifyOptions) -> dict[str, Any]:
        return {
            "--target": options.target,
            "--ignore": sorted(options.ignore, key=fold),
            "--features": options.features,
            "--categorical": sorted(options.categorical, key=fold),
            "--classes": sorted(options.classes, key=fold),
            "--delay": options.delay,
            "--balanced": options.balanced,
            "--history": options.history,
        }

    def new_model(self, options: ClassifyOptions) -> StreamClassifier:
        return StreamClassifier(
            method=options.method,
            delay=options.delay,
            class_weight="balanced" if options.balanced else None,
            history=options.history,
            seed=options.seed,
        )

    def start(self, options: ClassifyOptions, reader: Catalog, style: Csv) -> None:
        self._swarm_is_slow = options.method != "auto"
        self._writes, self._style = bool(options.output), style
        self._formula = Formula(self.target, reader) if self.formulas else None
        ignored = {column.name for name in options.ignore if (column := reader.find(name))}
        self._spare = [] if options.features else [n for n in self.left_out if n not in ignored]

    def needs(self) -> Needs:
        stamps = self.stamps if self._writes else []
        return Needs(self.features, self.target, [], self.by, stamps, self._spare, self.formulas)

    def block_rows(self) -> int:
        return 4000 if self._swarm_is_slow else 1_000_000 // max(len(self.classes), 50)

    def header(self) -> list[str]:
        probabilities = [f"p_{label}" for label in self.classes]
        ours = ["predicted", "probability", *probabilities, "p_other"]
        return ["row", *self._labels(), self.target, *ours]

    def feed(self, models: Models, rows: Rows) -> Lines:
        rows, groups, served = self._learn(models, rows)
        self._count_in(rows)
        for key, part in groups.items():
            self.scores.update(key, rows[self.target][part], *served[key])
        return self._lines(rows, groups, served)

    def learn_late(self, models: Models, rows: Rows) -> None:
        self._learn(models, rows)

    def _learn(self, models: Models, rows: Rows) -> tuple[Rows, dict[str, Any], dict[str, _Served]]:
        if self._formula:
            rows = rows | {self.target: _as_labels(rows[self.target], self._formula)}
        groups = self._groups(rows)
        arguments = {
            key: ({name: rows[name][part] for name in self.features}, rows[self.target][part])
            for key, part in groups.items()
        }
        return rows, groups, models.apply(_serve, arguments, atomic=False)

    def _lines(
        self, rows: Rows, groups: dict[str, Any], served: dict[str, _Served]
    ) -> Iterator[Sequence[str]]:
        if not self._writes:
            return iter(())
        numbers, style = rows[ROW], self._style
        predicted = np.empty(len(numbers), object)
        shares = np.zeros((len(self.classes) + 2, len(numbers)))  # the highest, each class, others
        places = {fold(label): place for place, label in enumerate(self.classes, 1)}
        exact = {label: place for place, label in enumerate(self.classes, 1)}
        for key, (labels, probabilities, classes) in served.items():
            predicted[groups[key]] = labels
            # NumPy is slow to reduce along short rows, hence the copy.
            shares[0, groups[key]] = probabilities.T.copy().max(axis=0, initial=0)
            for label, column in zip(classes, probabilities.T, strict=True):
                shares[exact.get(label) or places.get(fold(label), -1), groups[key]] += column
        cells: list[Sequence[str]] = [list(map(str, numbers.tolist()))]
        for column in [*(rows[name] for name in [*self._labels(), self.target]), predicted]:
            cells.append((style.texts if column.dtype == object else style.values)(column.tolist()))
        cells += style.shares(shares.T, blank=shares[0] == 0)
        return zip(*cells, strict=True)

    def title(self) -> str:
        return f"Predicting {self.target}"

    def _results(self, fleet: Fleet) -> Section:
        scores = self.scores.overall()
        streams = f" in {counted(len(fleet), 'stream')}" if self.by else ""
        sentences = [
            f"Read {counted(self.rows, 'row')}{streams}, and predicted {self.target} from "
            f"{counted(len(self.features), 'column')}: {listed(self.features, 12)}."
        ]
        if self.left_out:
            sentences.append(self._left_out_note())
        if unlabelled := self.rows - int(scores["rows"]):
            where = "" if self._writes else " --output writes their predictions."
            sentences.append(f"No label in {counted(unlabelled, 'row')}: predicted only.{where}")
        if missing := sum(model.missing_values for model in fleet.values()):
            sentences.append(f"Filled in {counted(missing, 'missing value')}.")
        if not scores["rows"]:
            return Section(sentences=sentences)
        alarms = sum(model.drift_count for model in fleet.values())
        sentences += [self.scores.verdict(), f"Raised {counted(alarms, 'drift alarm')}."]
        return Section(sentences=sentences, tables=self.scores.tables(self.by))

    def _left_out_note(self) -> str:
        reasons = (f"{name} ({reason})" for name, reason in self.left_out.items())
        return f"Left out {listed(reasons, 12)}; --features chooses the columns."

    def report(self, fleet: Fleet) -> list[Section]:
        charts = [
            classification_charts(self.scores.streams[str(k)], fleet[k]) for k in list(fleet)[:30]
        ]
        return [self.summary(fleet), *(Section(charts=own) for own in charts)]

    def conclude(self, options: ClassifyOptions, fleet: Fleet) -> int:
        if not options.json:
            text = summary_text(self.summary(fleet))
            say(text, sys.stderr if options.output == "-" else sys.stdout)
            return 0
        if self.left_out:
            say(self._left_out_note())
        if self.account.left_out or self.account.cells or self.account.lines or self.remarks:
            say("\n".join([*self.account.sentences(), *self.remarks]))
        found = self._scores_json(self.rows, self.scores.overall(), list(fleet.values()))
        found |= {"features": self.features, "left_out": list(self.left_out)}
        found["classes"] = self.scores.by_class()
        found["data"] = self.account.as_json()
        if self.by:
            found["by"] = {
                key: self._scores_json(scores.rows_seen, scores.summary(), [fleet[key]])
                for key, scores in self.scores.streams.items()
            }
        print(json.dumps(found, allow_nan=False))
        return 0

    @staticmethod
    def _scores_json(
        rows: int, scores: dict[str, float], models: list[StreamClassifier]
    ) -> dict[str, Any]:
        # Its last digits depend on how the rows were split into blocks.
        scores = scores | {"log_loss": round(scores["log_loss"], 10)}
        return {
            **{name: None if math.isnan(value) else value for name, value in scores.items()},
            "rows": rows,
            "scored_rows": scores["rows"],
            "missing_values": sum(model.missing_values for model in models),
            "drift_alarms": sum(model.drift_count for model in models),
        }


def _as_labels(values: Floats, formula: Formula) -> NDArray[Any]:
    names = {0.0: "false", 1.0: "true"} if formula.is_test else {}
    names = {value: typed_text(value) for value in set(values[~np.isnan(values)].tolist())} | names
    return np.array([names.get(value) for value in values.tolist()], object)


def _first_classes(first: NDArray[Any], target: Column, given: list[str]) -> list[str]:
    labels = [label for label in first.tolist() if label]
    seen = set(labels)
    fractions = sum(is_number(label) and not label.lstrip("-").isdecimal() for label in seen)
    if fractions > 20 and 2 * len(seen) > min(len(labels), 200):
        raise CommandError(
            f"{target.name!r} looks like a measurement, not a class: its first {len(labels):,} "
            f"values hold {len(seen):,} different numbers"
        )
    classes = {fold(label): label for label in [*given, *seen, *target.declared]}
    ordered = sorted({*classes.values(), *target.declared})
    return sorted(ordered, key=lambda label: (len(label) * label.isdecimal(), fold(label)))
