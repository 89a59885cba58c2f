"""The sections of the optimiser's report, in the order in which a plant manager asks."""

from dataclasses import replace

import numpy as np

from gemcore.cli.plant.checks import checks_of
from gemcore.cli.plant.decision import Decision
from gemcore.cli.plant.regimes import regimes_section
from gemcore.cli.plant.summary import cautions, decision_section, fleet_section
from gemcore.cli.sections import stream_sections
from gemcore.cli.wording import percent, with_range
from gemcore.report import Chart, Section
from gemcore.report.explanation import effect_chart, importance_chart
from gemcore.report.optimization import gain_chart, setting_charts
from gemcore.report.regression import forecast_charts

_PLACEBOS, _PLACEBOS_IN_A_FLEET = 4, 2
_MOST_SETTINGS, _MOST_IN_A_FLEET, _MOST_CONTEXT = 12, 3, 2
_IMPORTANT = 0.05
_BY_CHANCE = 0.05  # of the batches: the verdict's own rate of false moves


def plant_report(decision: Decision) -> list[Section]:
    if not decision.model.rows_seen:
        return [decision_section(decision)]
    checks, history = checks_of(decision, _PLACEBOS), decision.plant.history
    test = decision.why.backtest
    rows = np.arange(-len(test.actual), 0.0) + 1 + history.rows
    forecasts = forecast_charts(
        history.outcome, rows, test.actual, test.predicted, decision.timeline
    )
    return [
        decision_section(decision, checks),
        _effects(decision),
        _savings(decision),
        Section("Can this log be trusted?", checks=checks, charts=forecasts),
        regimes_section(decision),
    ]


def fleet_report(decisions: dict[str, Decision], by: str) -> list[Section]:
    heading, *streams = stream_sections(by, list(decisions), lambda key: _in_brief(decisions[key]))
    drawn = zip(decisions, streams, strict=False)
    doubted = [key for key, own in drawn if cautions(decisions[key], own.checks)]
    return [fleet_section(decisions, by, doubted), heading, *streams]


def _in_brief(decision: Decision) -> Section:
    verdict = "trial" if decision.is_trial else decision.plant.gain.get("verdict", "no advice")
    if not decision.model.rows_seen:
        return replace(decision_section(decision), heading=verdict)
    checks = checks_of(decision, _PLACEBOS_IN_A_FLEET * decision.is_move)
    charts = _setting_effects(decision, _MOST_IN_A_FLEET)
    charts.append(gain_chart(decision.plant.history, decision.timeline))
    heading = verdict + ", with caution" * bool(cautions(decision, checks))
    return replace(
        decision_section(decision, checks), heading=heading, checks=checks, charts=charts
    )


def _effects(decision: Decision) -> Section:
    parts = decision.parts
    context = [
        n
        for n in decision.why.importance
        if n in parts.context and decision.why.importance[n] > _IMPORTANT
    ]
    sentences = [
        f"Each curve shows how {parts.outcome} would change from now if that one column moved and "
        f"the rest stayed. {'Higher' if decision.model.maximize else 'Lower'} is better. The band "
        "is the 90% range; where it covers zero, the log shows no clear effect.",
        *_interaction(decision),
        *_delays(decision),
    ]
    charts = _setting_effects(decision, _MOST_SETTINGS)
    charts += [
        effect_chart(f"{n} (context)", decision.why.effects[n]) for n in context[:_MOST_CONTEXT]
    ]
    shares = (
        [importance_chart(decision.why.importance, parts.settings)]
        if len(decision.why.importance) > 1
        else []
    )
    return Section(f"What moves {parts.outcome}?", sentences, charts=[*charts, *shares])


def _interaction(decision: Decision) -> list[str]:
    """Without it, the curves would seem to deny the gain."""
    marked, (gain, low, _) = decision.marked, decision.gain
    if len(marked) < 2 or not (decision.is_move and low > 0):
        return []
    change = sum(decision.why.effects[name].at(value) for name, value in marked.items())
    if (change if decision.model.maximize else -change) > gain / 2:
        return []
    return ["Most of the gain comes from making the changes together, which no one curve shows."]


def _delays(decision: Decision) -> list[str]:
    by_delay: dict[tuple[float, float], list[str]] = {}
    for name in decision.parts.settings:
        effect = decision.why.effects[name]
        if effect.dead_time + effect.time_constant >= 1 and (effect.low * effect.high > 0).any():
            by_delay.setdefault((effect.dead_time, effect.time_constant), []).append(name)
    return [
        f"A change of {' or '.join(names)} begins to show "
        + (f"after {decision.span_of(dead_time)}" if dead_time >= 1 else "at once")
        + (f", and has settled after {decision.span_of(dead_time + 3 * lag)}." if lag else ".")
        for (dead_time, lag), names in by_delay.items()
    ]


def _main_settings(decision: Decision, most: int) -> list[str]:
    chosen = [name for name in decision.why.importance if name in decision.parts.settings][:most]
    return [name for name in decision.parts.settings if name in chosen]


def _setting_effects(decision: Decision, most: int) -> list[Chart]:
    advised, names = decision.marked, _main_settings(decision, most)
    return [effect_chart(name, decision.why.effects[name], advised.get(name)) for name in names]


def _savings(decision: Decision) -> Section:
    history, timeline = decision.plant.history, decision.timeline
    moves, known = history.column("move") == 1, ~np.isnan(history.column("gain"))
    sentences = [
        "After each batch, the model compared its best guess with the settings as run, in the same "
        "conditions and with only the rows up to then."
    ]
    if (moves := moves & known).sum() > _BY_CHANCE * known.sum():
        gain, low, high = (
            float(history.column(name)[moves].sum() / known.sum())
            for name in ("gain", "gain_low", "gain_high")
        )
        sign = -1 if decision.model.maximize else 1
        level = float(np.nanmean(history.column("predicted") + history.column("gain") * sign))
        share = f", or {percent(gain / level, 0)}" if 0 < gain < level else ""
        sentences.append(
            f"It advised a move after {percent(moves.sum() / known.sum(), 0)} of the batches. "
            f"Making those moves would have improved {history.outcome} by "
            f"{with_range(gain, low, high)} on average{share}. That is modelled, and not measured."
        )
    elif known.any():
        rarely = "hardly ever" if moves.any() else "never"
        sentences.append(f"The evidence {rarely} justified a move, so no saving is claimed.")
    shown = _main_settings(decision, _MOST_SETTINGS)
    charts = [chart for chart in setting_charts(history, timeline) if chart.title in shown]
    heading = "What would the advice have saved?"
    return Section(heading, sentences, charts=[gain_chart(history, timeline), *charts])
