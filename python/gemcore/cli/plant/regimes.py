"""The part of the optimiser's report that says when the plant changed, and how."""

import itertools
import math

import numpy as np

from gemcore.cli.console import counted
from gemcore.cli.plant.decision import Decision
from gemcore.cli.plant.periods import Period, shift_at_like_inputs
from gemcore.cli.sections import when
from gemcore.cli.wording import joined, rounded
from gemcore.report import Section
from gemcore.report.optimization import outcome_chart, regime_chart

_CLEAR = 2.0  # standard errors
_MOVED = 0.8  # standard deviations
_MOST_NAMED, _LEAST_ROWS = 3, 10


def regimes_section(decision: Decision) -> Section:
    plant, timeline, heading = decision.plant, decision.timeline, "When did the plant change?"
    charts = [outcome_chart(plant.history, timeline)]
    if not plant.drifts:
        return Section(heading, ["No change in its behaviour was found."], charts=charts)
    notes = [_change(decision, *pair) for pair in itertools.pairwise(plant.periods.kept)][::-1]
    some = f" The latest {len(notes):,} are listed." if 0 < len(notes) < plant.drifts else ""
    sentence = (
        "A regime is a stretch in which the plant behaves in one way, and the advice is for the "
        f"present one. {counted(plant.drifts, 'change')} of regime "
        f"{'was' if plant.drifts == 1 else 'were'} found.{some}"
    )
    charts.append(regime_chart(plant.history, timeline))
    return Section(heading, [sentence], charts=charts, notes=notes)


def _change(decision: Decision, before: Period, after: Period) -> str:
    parts, start = decision.parts, when(after.start + 1, decision.timeline)
    shift, error = shift_at_like_inputs(before, after, parts.outcome)
    if math.isnan(shift):
        level = "There are too few like rows to compare it with the one before"
    elif abs(shift) > _CLEAR * error:
        way = "higher" if shift > 0 else "lower"
        size = rounded(abs(shift), _CLEAR * error)
        level = f"{parts.outcome} was {size} {way} than before, like for like"
    else:
        level = f"{parts.outcome} was much as before, like for like"
    found = [f"{start}: regime {after.regime}{' came back' if after.recalled else ' began'}", level]
    if moved := _moved(decision, before, after):
        found.append(f"Typical values moved: {joined(moved)}")
    return ". ".join(found) + "."


def _moved(decision: Decision, before: Period, after: Period) -> list[str]:
    """The inputs whose medians moved most."""
    found = []
    for name in [*decision.parts.settings, *decision.parts.context]:
        sides = before.numbers(name), after.numbers(name)
        if min(map(len, sides)) >= _LEAST_ROWS:
            low, middle, high = np.array([np.quantile(s, [0.16, 0.5, 0.84]) for s in sides]).T
            change, spread = float(np.ptp(middle)), float((high - low).mean() / 2)
            if change > _MOVED * spread:
                old, new = (rounded(float(value), change / 2) for value in middle)
                found.append((spread / change, f"{name} from {old} to {new}"))
    return [text for _, text in sorted(found)[:_MOST_NAMED]]
