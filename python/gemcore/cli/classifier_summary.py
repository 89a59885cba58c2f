"""The summary and the report of `classify`."""

import math
from dataclasses import replace
from typing import TypeAlias

from gemcore.classify import StreamClassifier
from gemcore.cli.console import counted
from gemcore.cli.job import ONLY
from gemcore.cli.scoreboard import BASELINES, Scoreboard
from gemcore.cli.sections import Stream, drift_section, stream_name, stream_sections
from gemcore.cli.wording import percent
from gemcore.evaluate import ClassificationScores
from gemcore.evaluate.mistakes import Mistakes
from gemcore.report import Section
from gemcore.report.classification import accuracy_chart, calibration_chart, swarm_charts
from gemcore.report.page import Check, Table

Classified: TypeAlias = Stream[StreamClassifier, ClassificationScores]

_ACCURACIES = {"accuracy": "gemcore", **BASELINES}
_RIVALS = {
    "no_change_accuracy": "repeating the last label",
    "majority_accuracy": "the commonest label",
}
_SCORES = {
    "macro_f1": "macro-F1",
    "precision": "precision",
    "recall": "recall",
    "kappa": "kappa",
    "kappa_temporal": "kappa-temporal",
    "log_loss": "log loss",
}
_MOST_CLASSES, _MOST_CONFUSIONS = 20, 10
_CALIBRATED, _LEAST_ROWS = 0.05, 200


def classifier_summary(
    board: Scoreboard, streams: dict[str, Classified], target: str, by: str | None
) -> Section:
    section = _opening(board, streams, target, by)
    return (
        replace(section, tables=[*section.tables, _classes(board)]) if section.tables else section
    )


def classifier_report(
    board: Scoreboard, streams: dict[str, Classified], target: str, by: str | None
) -> list[Section]:
    opening = _opening(board, streams, target, by)
    if not opening.tables:
        return [opening]
    sections = [opening, _mistakes(board), *_calibration(board.mistakes)]
    if by:
        return sections + stream_sections(by, list(streams), lambda key: _in_brief(streams[key]))
    model, scores, timeline = (own := streams[ONLY]).model, own.scores, own.timeline
    chart = accuracy_chart(scores, model, timeline)
    drifts = drift_section(model.drift_events, model.drift_count, chart, percent)
    swarm = swarm_charts(model, timeline) if model.method != "auto" else []
    return [*sections, replace(drifts, charts=[chart, *swarm])]


def _opening(
    board: Scoreboard, streams: dict[str, Classified], target: str, by: str | None
) -> Section:
    scores = board.overall()
    if not scores["rows"]:
        return Section(sentences=["No row has been scored yet."])
    late = f", with labels {counted(board.delay, 'row')} late" if board.delay else ""
    alarms = sum(own.model.drift_count for own in streams.values())
    sentences = [
        f"Predicted {target}: {_verdict(scores)}.",
        f"Each row was predicted before its label was learned{late}. "
        f"Raised {counted(alarms, 'drift alarm')}.",
    ]
    tables = [
        [["", "accuracy"], *([label, percent(scores[n])] for n, label in _ACCURACIES.items())],
        [["", "gemcore"], *([label, _decimal(scores[n])] for n, label in _SCORES.items())],
    ]
    if by:
        tables.append([[by, "rows", "accuracy", *BASELINES.values()]])
        for key, own in streams.items():
            shares = (percent(own.scores.summary()[name]) for name in _ACCURACIES)
            tables[-1].append([stream_name(key), f"{own.scores.rows_seen:,}", *shares])
    is_ahead = scores["accuracy"] > scores[_rival(scores)]
    return Section("", sentences, tables, tone="good" if is_ahead else "wary")


def _rival(scores: dict[str, float]) -> str:
    return max(BASELINES, key=scores.__getitem__)


def _verdict(scores: dict[str, float]) -> str:
    if not scores["rows"]:
        return "no label yet"
    rival = _rival(scores)
    beside = "against" if scores["accuracy"] > scores[rival] else "no better than the"
    return (
        f"{percent(scores['accuracy'])} right, {beside} {percent(scores[rival])} "
        f"for {_RIVALS[rival]}"
    )


def _classes(board: Scoreboard) -> Table:
    rows = [
        [label, f"{own['rows']:,}", _decimal(own["precision"]), _decimal(own["recall"])]
        for label, own in list(board.by_class().items())[:_MOST_CLASSES]
    ]
    return [["class", "rows", "precision", "recall"], *rows]


def _mistakes(board: Scoreboard) -> Section:
    confusions = board.mistakes.confusions
    ranked = sorted(confusions, key=lambda pair: (-confusions[pair], pair))[:_MOST_CONFUSIONS]
    total = confusions.total()
    rows = [
        [*pair, f"{confusions[pair]:,}", percent(confusions[pair] / total, 0)] for pair in ranked
    ]
    table = [["true class", "taken for", "rows", "of all mistakes"], *rows]
    sentence = (
        "Precision is the share of a class's predictions that were right. "
        "Recall is the share of its rows that were found."
    )
    return Section("Where does it go wrong?", [sentence], [_classes(board), *[table] * bool(rows)])


def _calibration(mistakes: Mistakes) -> list[Section]:
    calibration = mistakes.calibration()
    if calibration.rows.sum() < _LEAST_ROWS:
        return []
    passed = calibration.error < _CALIBRATED
    check = Check(
        passed,
        "Yes." if passed else "Not as they stand.",
        f"The probability given to the predicted class is, on average, within "
        f"{100 * calibration.error:.1f} points of how often such predictions were right.",
    )
    charts = [calibration_chart(calibration)]
    return [Section("Can its probabilities be believed?", charts=charts, checks=[check])]


def _in_brief(own: Classified) -> Section:
    charts = [accuracy_chart(own.scores, own.model, own.timeline)]
    return Section(_verdict(own.scores.summary()), charts=charts)


def _decimal(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"
