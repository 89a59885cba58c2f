"""`gemcore classify`."""

from argparse import Namespace
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.classify import StreamClassifier
from gemcore.classify.labels import MAX_CLASSES
from gemcore.cli.console import CommandError, counted
from gemcore.cli.job import Groups
from gemcore.cli.options import ClassifyOptions
from gemcore.cli.run.cells import Lines
from gemcore.cli.run.runner import run_job
from gemcore.cli.supervised.answers import Classified, class_cells, class_columns
from gemcore.cli.supervised.classifier_summary import classifier_report, classifier_summary
from gemcore.cli.supervised.job import SupervisedJob, check_options, scores_json
from gemcore.cli.supervised.scoreboard import Scoreboard
from gemcore.exports import Formula
from gemcore.fleet import Fleet
from gemcore.report import Section
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import fold, is_number, typed_text


def main(parsed: Namespace) -> int:
    check_options(options := ClassifyOptions.of(parsed))
    return run_job(ClassifyJob, options)


def _serve(model: StreamClassifier, X: Rows, y: NDArray[Any]) -> Classified:
    labels, probabilities = model.test_then_train(X, y, return_proba=True)
    classes = model.classes_.tolist()
    if labels.dtype != object:  # one string for each class is quicker to score and to write
        labels = np.array([None, *classes], object)[np.searchsorted(["", *classes], labels)]
    return Classified(labels, probabilities, classes)


def _remember(model: StreamClassifier, row: dict[str, Any], key: Hashable) -> Classified:
    return Classified(*model.remember(row, [key], return_proba=True), model.classes_.tolist())


class ClassifyJob(SupervisedJob[ClassifyOptions, Classified]):
    command: ClassVar[str] = "classify"
    has_classes, serve, remember = True, _serve, _remember

    classes: list[str]  # those with a column of their own in the output
    codes: dict[str, int]  # with --id, the numbers by which waiting predictions know the classes
    scores: Scoreboard

    def state(self) -> Tree:
        own = {"classes": self.classes, "codes": list(self.codes), "scores": self.scores.state()}
        return super().state() | own

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        job = super().resumed(state)
        job.classes, job.scores = (
            state.items("classes", str),
            Scoreboard.resumed(state.part("scores")),
        )
        coded = state.items("codes", str) if job.id else []
        job.codes = {label: code for code, label in enumerate(coded)}
        return job

    def _choose_columns(self, options: ClassifyOptions, reader: Catalog) -> list[Column]:
        target = self._quantity(options.target, reader)
        target.kind, target.coded = "category", True
        used = self._choose_features(options, reader, target)
        if len(set(map(fold, options.classes))) < len(set(options.classes)):  # such as A and a
            target.declared = [*target.declared, *options.classes]
        if formula := self._formula:
            labels = _as_labels(formula({n: reader.preview(n) for n in formula.columns}), formula)
        else:
            labels = reader.preview(target.name)
        self.classes = _first_classes(labels, target, options.classes)
        target.most_categories = MAX_CLASSES
        self.scores, self.codes = Scoreboard(options.delay, pooled=bool(options.by)), {}
        return used

    def keep_output_of(self, earlier: Self, reader: Catalog) -> None:
        super().keep_output_of(earlier, reader)
        self.classes = earlier.classes

    @staticmethod
    def fixed_options(options: ClassifyOptions) -> dict[str, Any]:
        return SupervisedJob._shared_options(options) | {
            "--classes": sorted(options.classes, key=fold),
            "--balanced": options.balanced,
            "--history": options.history,
        }

    def new_model(self, options: ClassifyOptions) -> StreamClassifier:
        return StreamClassifier(
            method=options.method,
            delay=None if options.id else options.delay,
            class_weight="balanced" if options.balanced else None,
            history=options.history,
            seed=options.seed,
        )

    def start(self, options: ClassifyOptions, reader: Catalog) -> None:
        super().start(options, reader)
        self._swarm_is_slow = options.method != "auto"
        self._formula = Formula(self.target, reader) if self.formulas else None

    def block_rows(self) -> int:
        return 4000 if self._swarm_is_slow else 1_000_000 // max(len(self.classes), 32)

    def header(self) -> list[str]:
        return ["row", *self._labels(), self.target, *class_columns(self.classes)]

    def _with_targets(self, rows: Rows) -> Rows:
        formula = self._formula
        return rows | {self.target: _as_labels(rows[self.target], formula)} if formula else rows

    def _score(self, key: str, y: NDArray[Any], served: Classified) -> None:
        self.scores.update(key, y, *served)

    def _as_numbers(self, y: list[Any], answers: list[Any]) -> tuple[Classified, Floats, Floats]:
        """An answer is its label's code, then the probabilities by code."""
        codes, labels = self.codes, np.array([answer.labels[0] for answer in answers], object)
        for label in filter(None, y):
            codes.setdefault(label, len(codes))
        shares = np.zeros((len(answers), len(codes)))
        for own, answer in zip(shares, answers, strict=True):
            own[[codes[label] for label in answer.classes]] = answer.probabilities[0]
        outcomes, winners = (np.array([codes.get(c, np.nan) for c in each]) for each in (y, labels))
        return Classified(labels, shares, list(codes)), outcomes, np.column_stack([winners, shares])

    def _score_by_id(self, key: str, y: Floats, answers: Floats, baselines: Floats) -> None:
        names = np.array([*self.codes, None], object)
        codes = np.nan_to_num([y, answers[:, 0], *baselines], nan=-1).astype(np.int64)
        truth, predicted, *_ = names[codes]
        shares = np.nan_to_num(answers[:, 1:])
        self.scores.update(key, truth, predicted, shares, list(self.codes))

    def _cells(self, rows: int, groups: Groups, served: dict[str, Classified]) -> Lines:
        return class_cells(rows, groups, served, self.classes)

    def what_was_read(self, fleet: Fleet) -> list[str]:
        notes = super().what_was_read(fleet)
        if not self.id and (unlabelled := self.rows - int(self.scores.overall()["rows"])):
            where = "" if self._writes else " --output writes their predictions."
            notes.append(f"No label in {counted(unlabelled, 'row')}: predicted only.{where}")
        return notes

    def _results(self, fleet: Fleet) -> Section:
        streams = self._scored(fleet, self.scores.streams)
        return classifier_summary(self.scores, streams, self.target, self.by)

    def _sections(self, fleet: Fleet) -> list[Section]:
        streams = self._scored(fleet, self.scores.streams)
        return classifier_report(self.scores, streams, self.target, self.by)

    def _as_json(self, fleet: Fleet) -> dict[str, Any]:
        def scores_of(rows: int, scores: dict[str, float], models: list[Any]) -> dict[str, Any]:
            # Its last digits depend on how the rows were split into blocks.
            return scores_json(rows, scores | {"log_loss": round(scores["log_loss"], 10)}, models)

        found = scores_of(self.rows, self.scores.overall(), list(fleet.values()))
        found["classes"] = self.scores.by_class()
        if self.by:
            found["by"] = {
                key: scores_of(scores.rows_seen, scores.summary(), [fleet[key]])
                for key, scores in self.scores.streams.items()
            }
        return found


def _as_labels(values: Floats, formula: Formula) -> NDArray[Any]:
    if formula.is_test:
        names, places = ["false", "true", None], np.fmin(values, 2).astype(np.int64)
    else:
        distinct, places = np.unique(values, return_inverse=True)
        names = [typed_text(value) if value == value else None for value in distinct.tolist()]
    return np.asarray(np.array(names, object).take(places))


def _first_classes(first: NDArray[Any], target: Column, given: list[str]) -> list[str]:
    labels = [label for label in first.tolist() if label]
    seen = set(labels)
    fractions = sum(is_number(label) and not label.lstrip("-").isdecimal() for label in seen)
    if fractions > 20 and 2 * len(seen) > min(len(labels), 200):
        raise CommandError(
            f"{target.name!r} looks like a measurement, not a class: its first {len(labels):,} "
            f"values hold {len(seen):,} different numbers. 'gemcore regress' predicts numbers"
        )
    classes = {fold(label): label for label in [*given, *seen, *target.declared]}
    ordered = sorted({*classes.values(), *target.declared})
    return sorted(ordered, key=lambda label: (len(label) * label.isdecimal(), fold(label)))
