"""The summary and the report of `regress`."""

import math

from gemcore.cli.console import counted
from gemcore.cli.job import ONLY
from gemcore.cli.sections import Stream, drift_section, stream_name, stream_sections
from gemcore.cli.wording import percent, rounded
from gemcore.evaluate import RegressionScores
from gemcore.regress.forecast import StreamRegressor
from gemcore.report import Chart, Section
from gemcore.report.explanation import effect_chart, importance_chart
from gemcore.report.page import Check
from gemcore.report.regression import coverage_chart, error_chart, forecast_charts, residual_chart

type RegressorStream = Stream[StreamRegressor, RegressionScores]

_BASELINES = {"last_value_": "repeat the last value", "mean_": "mean so far"}
_RIVALS = {"last_value_": "repeating the last value", "mean_": "giving the mean so far"}
_MODELS = {"": "gemcore", **_BASELINES}
_COVERAGE = (0.85, 0.95)  # that is as promised
_MOST_EFFECTS, _IMPORTANT, _LEAST_ROWS = 5, 0.02, 100


def regressor_summary(
    streams: dict[str, RegressorStream], target: str, by: str | None, delay: int
) -> Section:
    scores = RegressionScores.pooled([own.scores for own in streams.values()])
    if not scores["rows"]:
        return Section(sentences=["No row has been scored yet."])
    late = f", with outcomes {counted(delay, 'row')} late" if delay else ""
    alarms = sum(own.model.drift_count for own in streams.values())
    sentences = [
        f"Predicted {target} with a {_verdict(scores)}.",
        f"Each row was predicted before its outcome was learned{late}. The 90% ranges held "
        f"{percent(scores['coverage'])} of the readings. Raised {counted(alarms, 'drift alarm')}.",
    ]
    tables = [[["", "mean error (MAE)", "RMSE"]]]
    for model, label in _MODELS.items():
        tables[0].append([label, *(rounded(scores[model + name]) for name in ("mae", "rmse"))])
    if by:
        tables.append([[by, "rows", *_MODELS.values()]])
        for key, own in streams.items():
            errors = (rounded(own.scores.summary()[f"{model}mae"]) for model in _MODELS)
            tables[1].append([stream_name(key), f"{own.scores.rows_seen:,}", *errors])
    return Section("", sentences, tables, tone="good" if _lead(scores)[1] > 0 else "wary")


def regressor_report(
    streams: dict[str, RegressorStream], target: str, by: str | None, delay: int
) -> list[Section]:
    summary = regressor_summary(streams, target, by, delay)
    scored = [key for key, own in streams.items() if own.scores.summary()["rows"]]
    if not scored:
        return [summary]
    if by:
        return [summary, *stream_sections(by, scored, lambda key: _in_brief(streams[key], target))]
    own = streams[ONLY]
    latest = own.scores.latest()
    residuals = latest["actual"] - latest["predicted"]
    charts = _forecasts(own, target)
    charts += [residual_chart(latest["rows"], residuals, own.timeline)]
    charts += [coverage_chart(residuals, latest["std"])]
    drifts = drift_section(own.model.drift_events, own.model.drift_count, _errors(own), rounded)
    closeness = Section(
        "How close are the forecasts?",
        [f"The charts draw on the last {counted(len(residuals), 'scored row')}."],
        charts=charts,
        checks=[_ranges(own.scores.summary())],
    )
    return [summary, closeness, _columns(own, target), drifts]


def _lead(scores: dict[str, float]) -> tuple[str, float]:
    """The better baseline, and the share of its error that the model removes."""
    rival = min(_BASELINES, key=lambda name: scores[f"{name}mae"])
    return rival, 1 - scores["mae"] / error if (error := scores[f"{rival}mae"]) else 0


def _verdict(scores: dict[str, float]) -> str:
    rival, lead = _lead(scores)
    beside = f"{percent(lead, 0)} less than by" if lead > 0 else "no less than by"
    return (
        f"mean error of {rounded(scores['mae'])}, {beside} "
        f"{_RIVALS[rival]} ({rounded(scores[f'{rival}mae'])})"
    )


def _ranges(scores: dict[str, float]) -> Check:
    coverage = scores["coverage"]
    evidence = f"Over all rows, the 90% ranges held {percent(coverage)} of the readings."
    if scores["rows"] < _LEAST_ROWS or math.isnan(coverage):
        return Check(None, "There are too few rows to judge the ranges.", evidence)
    if _COVERAGE[0] <= coverage <= _COVERAGE[1]:
        return Check(True, "The ranges can be believed.", evidence)
    return Check(False, f"The ranges are too {'narrow' if coverage < 0.9 else 'wide'}.", evidence)


def _forecasts(own: RegressorStream, target: str) -> list[Chart]:
    return forecast_charts(target, timeline=own.timeline, **own.scores.latest())


def _errors(own: RegressorStream) -> Chart:
    return error_chart(own.scores, [event.rows for event in own.model.drift_events], own.timeline)


def _columns(own: RegressorStream, target: str) -> Section:
    heading = "Which columns matter?"
    try:
        why = own.model.explain()
    except ValueError:
        return Section(heading, ["That takes more rows."])
    names = [name for name, share in why.importance.items() if share > _IMPORTANT][:_MOST_EFFECTS]
    sentence = (
        f"Each curve shows how {target} would settle if that one column moved from its last value, "
        "with a 90% band. It shows what goes together in the log, which need not be a cause."
    )
    effects = [effect_chart(str(name), why.effects[name]) for name in names]
    return Section(heading, [sentence], charts=[importance_chart(why.importance), *effects])


def _in_brief(own: RegressorStream, target: str) -> Section:
    scores = own.scores.summary()
    charts = [_errors(own), _forecasts(own, target)[0], *_columns(own, target).charts[:1]]
    return Section(_verdict(scores), charts=charts, checks=[_ranges(scores)])
