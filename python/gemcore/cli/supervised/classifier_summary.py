"""The summary and the report of `classify`."""

import math
from dataclasses import replace

from gemcore.classify import StreamClassifier
from gemcore.cli.console import counted
from gemcore.cli.job import ONLY
from gemcore.cli.sections import Stream, drift_section, stream_name, stream_sections
from gemcore.cli.supervised.scoreboard import BASELINES, Scoreboard
from gemcore.cli.wording import joined, percent
from gemcore.evaluate import ClassificationScores
from gemcore.evaluate.mistakes import Mistakes
from gemcore.report import Section
from gemcore.report.classification import accuracy_chart, calibration_chart, swarm_charts
from gemcore.report.explanation import importance_chart
from gemcore.report.page import Check, Table

type ClassifierStream = Stream[StreamClassifier, ClassificationScores]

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
    "roc_auc": "ROC AUC",
    "pr_auc": "PR AUC",
}
_MOST_CLASSES, _MOST_CONFUSIONS = 20, 10
_CALIBRATED, _LEAST_ROWS = 0.05, 200
_RARE, _RANKS_WELL = 0.15, 0.7  # a share of the rows; a ROC AUC
_MOST_NAMED, _IMPORTANT = 3, 0.1  # a share of the most important column's


def classifier_summary(
    board: Scoreboard, streams: dict[str, ClassifierStream], target: str, by: str | None
) -> Section:
    section = _opening(board, streams, target, by)
    return (
        replace(section, tables=[*section.tables, _classes(board)]) if section.tables else section
    )


def classifier_report(
    board: Scoreboard, streams: dict[str, ClassifierStream], target: str, by: str | None
) -> list[Section]:
    opening = _opening(board, streams, target, by)
    if not opening.tables:
        return [opening]
    sections = [opening, _mistakes(board), *_alerts(board), *_calibration(board.mistakes)]
    if by:
        return sections + stream_sections(by, list(streams), lambda key: _in_brief(streams[key]))
    model, scores, timeline = (own := streams[ONLY]).model, own.scores, own.timeline
    chart = accuracy_chart(scores, model, timeline)
    drifts = drift_section(model.drift_events, model.drift_count, chart, percent)
    swarm = swarm_charts(model, timeline) if model.method != "auto" else []
    return [*sections, _columns(model), replace(drifts, charts=[chart, *swarm])]


def _opening(
    board: Scoreboard, streams: dict[str, ClassifierStream], target: str, by: str | None
) -> Section:
    scores = board.overall()
    if not scores["rows"]:
        return Section(sentences=["No row has been scored yet."])
    late = f", with labels {counted(board.delay, 'row')} late" if board.delay else ""
    alarms = sum(own.model.drift_count for own in streams.values())
    sentences = [
        f"Predicted {target}: {_verdict(scores)}.",
        *(rare := _rare_class(board, scores)),
        f"Each row was predicted before its label was learned{late}. "
        f"Raised {counted(alarms, 'drift alarm')}.",
    ]
    tables = [
        [["", "accuracy"], *([label, percent(scores[n])] for n, label in _ACCURACIES.items())],
        _beside_a_guess(board, scores),
    ]
    if by:
        by_stream = [[by, "rows", "accuracy", *BASELINES.values()]]
        for key, own in streams.items():
            shares = (percent(own.scores.summary()[name]) for name in _ACCURACIES)
            by_stream.append([stream_name(key), f"{own.scores.rows_seen:,}", *shares])
        tables.append(by_stream)
    rivals = ["no_change_accuracy"] if rare and scores["roc_auc"] > _RANKS_WELL else BASELINES
    is_ahead = all(scores["accuracy"] > scores[rival] for rival in rivals)
    return Section("", sentences, tables, tone="good" if is_ahead else "wary")


def _rare_class(board: Scoreboard, scores: dict[str, float]) -> list[str]:
    """Never predicting it would score a high accuracy, so it is judged on its own."""
    *others, (label, own) = board.by_class().items()
    if len(others) != 1 or (share := own["rows"] / scores["rows"]) >= _RARE:
        return []
    right = f", and was right {percent(own['precision'], 0)} of the times that it said so"
    return [
        f"Accuracy says little, as only {percent(share)} of the rows are of class {label}. "
        f"It found {percent(own['recall'], 0)} of those{right * (own['recall'] > 0)}."
    ]


def _beside_a_guess(board: Scoreboard, scores: dict[str, float]) -> Table:
    """The guess knows each class's share of all the rows, and gives every row those."""
    shares = [own["rows"] / scores["rows"] for own in board.by_class().values()]
    most, count = max(shares), len(shares)
    guess = {
        "macro_f1": 2 * most / (1 + most) / count,
        "precision": most / count,
        "recall": 1 / count,
        "kappa": 0,
        "kappa_temporal": math.nan,  # it is measured against the last label
        "log_loss": sum(share * math.log(1 / share) for share in shares),
        "roc_auc": 0.5,
        "pr_auc": min(shares) if count == 2 else 1 / count,
    }
    known = [name for name in _SCORES if not math.isnan(scores[name])]
    rows = [[_SCORES[name], _decimal(scores[name]), _decimal(guess[name])] for name in known]
    return [["", "gemcore", "blind guess"], *rows]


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


def _alerts(board: Scoreboard) -> list[Section]:
    *others, (label, own) = board.by_class().items()
    total = (scores := board.overall())["rows"]
    if len(others) != 1 or total < _LEAST_ROWS or math.isnan(scores["roc_auc"]):
        return []
    table = [["rows checked", "of all rows", "precision", "recall"]]
    for count in sorted({math.ceil(own["rows"] * times) for times in (0.1, 0.5, 1, 2)}):
        precision = board.precision_at(count)
        shares = count / total, precision, min(precision * count / own["rows"], 1)
        table.append([f"{count:,}", *(percent(share, 0) for share in shares)])
    sentence = (
        f"Take the rows to which it gave the highest probability of class {label}. Checking more "
        "of them finds more, at the cost of more false alarms."
    )
    return [Section("What if only some rows can be checked?", [sentence], [table])]


def _columns(model: StreamClassifier) -> Section:
    heading, importance = "Which columns matter?", model.explain().importance
    least = _IMPORTANT * max(importance.values(), default=0)
    if not (main := [str(name) for name, share in importance.items() if share > least]):
        return Section(heading, ["No column sways its answers yet."])
    sentence = (
        f"Its answers now depend most on {joined(main[:_MOST_NAMED])}. A column's share is how "
        "much the latest probabilities move when it is shuffled. That need not make it a cause."
    )
    return Section(heading, [sentence], charts=[importance_chart(importance)])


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


def _in_brief(own: ClassifierStream) -> Section:
    charts = [accuracy_chart(own.scores, own.model, own.timeline), *_columns(own.model).charts]
    return Section(_verdict(own.scores.summary()), charts=charts)


def _decimal(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"
