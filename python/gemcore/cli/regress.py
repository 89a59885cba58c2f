"""`gemcore regress`."""

from argparse import Namespace
from collections.abc import Hashable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.cli.console import CommandError
from gemcore.cli.job import Groups, as_number
from gemcore.cli.options import SupervisedOptions
from gemcore.cli.run.cells import Lines
from gemcore.cli.run.runner import run_job
from gemcore.cli.supervised.answers import ESTIMATE_COLUMNS, estimate_cells
from gemcore.cli.supervised.job import SupervisedJob, check_options, scores_json
from gemcore.cli.supervised.regressor_summary import regressor_report, regressor_summary
from gemcore.evaluate import RegressionScores
from gemcore.fleet import Fleet
from gemcore.regress.forecast import StreamRegressor
from gemcore.report import Section
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog


def main(parsed: Namespace) -> int:
    check_options(options := SupervisedOptions.of(parsed))
    return run_job(RegressJob, options)


def _serve(model: StreamRegressor, X: Rows, y: NDArray[Any]) -> Floats:
    return np.array(model.test_then_train(X, y, return_std=True))


def _remember(model: StreamRegressor, row: dict[str, Any], key: Hashable) -> list[float]:
    return [each.item() for each in model.remember(row, [key], return_std=True)]


class RegressJob(SupervisedJob[SupervisedOptions, Floats]):
    """What is served is a row of means above a row of standard deviations."""

    command: ClassVar[str] = "regress"
    has_classes, serve, remember = False, _serve, _remember

    delay: int
    scores: dict[str, RegressionScores]  # by stream

    def state(self) -> Tree:
        return super().state() | {"delay": self.delay, "scores": self.scores}

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        job, scores = super().resumed(state), state.part("scores")
        job.delay = state.integer("delay")
        job.scores = {key: scores.model(key, RegressionScores) for key in scores.tree}
        return job

    def _choose_columns(self, options: SupervisedOptions, reader: Catalog) -> list[Column]:
        target = self._quantity(options.target, reader)
        if target.holds_words:
            raise CommandError(
                f"{target.name!r} holds no numbers; 'gemcore classify' predicts labels"
            )
        self.delay, self.scores = options.delay, {}
        return self._choose_features(options, reader, as_number(target))

    @staticmethod
    def fixed_options(options: SupervisedOptions) -> dict[str, Any]:
        return SupervisedJob._shared_options(options)

    def new_model(self, options: SupervisedOptions) -> StreamRegressor:
        return StreamRegressor(delay=options.delay, seed=options.seed)

    def block_rows(self) -> int:
        return 20_000

    def header(self) -> list[str]:
        return ["row", *self._labels(), self.target, *ESTIMATE_COLUMNS]

    def _scores_of(self, key: str) -> RegressionScores:
        if key not in self.scores:
            self.scores[key] = RegressionScores(delay=self.delay)
        return self.scores[key]

    def _score(self, key: str, y: NDArray[Any], served: Floats) -> None:
        self._scores_of(key).update(y, *served)

    def _as_numbers(self, y: list[Any], answers: list[Any]) -> tuple[Floats, Floats, Floats]:
        numbers = np.array(answers).reshape(-1, 2)
        return numbers.T, np.array(y), numbers

    def _score_by_id(self, key: str, y: Floats, answers: Floats, baselines: Floats) -> None:
        self._scores_of(key).update(y, answers[:, 0], answers[:, 1], baselines)

    def _cells(self, rows: int, groups: Groups, served: dict[str, Floats]) -> Lines:
        return estimate_cells(rows, groups, served)

    def _refused(self, fleet: Fleet) -> dict[str, int]:
        blank = self.account.blank(self.target) + self.account.late
        skipped = sum(model.rows_skipped for model in fleet.values())
        return {f"whose {self.target} is a code or an absurd spike (--missing)": skipped - blank}

    def _results(self, fleet: Fleet) -> Section:
        return regressor_summary(self._scored(fleet, self.scores), self.target, self.by, self.delay)

    def _sections(self, fleet: Fleet) -> list[Section]:
        return regressor_report(self._scored(fleet, self.scores), self.target, self.by, self.delay)

    def _as_json(self, fleet: Fleet) -> dict[str, Any]:
        def scores_of(rows: int, keys: list[str]) -> dict[str, Any]:
            scores = RegressionScores.pooled([self.scores[key] for key in keys])
            # The last digits depend on how the rows were split into blocks.
            scores |= {n: float(f"{value:.10g}") for n, value in scores.items() if n != "rows"}
            return scores_json(rows, scores, [fleet[key] for key in keys])

        by = {key: scores_of(own.rows_seen, [key]) for key, own in self.scores.items()}
        return scores_of(self.rows, list(self.scores)) | ({"by": by} if self.by else {})
