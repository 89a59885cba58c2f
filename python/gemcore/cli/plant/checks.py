"""Whether a log can be trusted to show what its settings do."""

import math

from gemcore.cli.console import counted
from gemcore.cli.plant.decision import Decision
from gemcore.cli.wording import joined, percent, rounded
from gemcore.optimize import placebo_test
from gemcore.report.page import Check

_SOME_SKILL = 0.05
_FOLLOWS = 0.8  # of a setting's variance
_RIVALS = 0.5  # a placebo's gain, over the real one
_LEAST_PLACEBO_ROWS = 100
_MUCH_LEFT_OUT = 0.2
_NEW_REGIME = 100  # rows
_BEYOND = 0.05  # of a range


def checks_of(decision: Decision, placebos: int) -> list[Check]:
    return [
        _forecasts(decision),
        *([_placebos(decision, placebos)] if placebos else []),
        _free_settings(decision),
        *(_of_a_move(decision) if decision.is_move else []),
        _rows_used(decision),
    ]


def _forecasts(decision: Decision) -> Check:
    test, skill, outcome = decision.why.backtest, decision.why.skill, decision.parts.outcome
    if math.isnan(skill):
        return Check(None, "The forecasts cannot be tested yet.", "That takes more rows that vary.")
    passed = skill > _SOME_SKILL
    return Check(
        passed,
        f"The model forecasts {outcome} with {percent(skill, 0)} less error than a naive guess."
        if passed
        else f"The model forecasts {outcome} no better than a naive guess.",
        f"Over the last {counted(len(test.actual), 'row')}, up to {decision.span_of(test.horizon)} "
        f"ahead, its mean error is {rounded(test.error, test.error / 5)}. Repeating the last "
        f"reading or the mean gives {rounded(test.naive_error, test.error / 5)} at best.",
    )


def _placebos(decision: Decision, trials: int) -> Check:
    if decision.model.rows_seen < _LEAST_PLACEBO_ROWS:
        return Check(None, "There is no placebo test yet.", "That takes more rows.")
    (gain, *_), max_step = decision.gain, decision.request["max_step"]
    try:
        advice = placebo_test(decision.model, trials, max_step=max_step)
    except ValueError as error:
        return Check(None, "There is no placebo test.", f"It failed, as {error}.")
    # A move that only comes back within the bounds claims no gain.
    claims = [own.gain for own in advice if own.verdict == "move" and own.gain_interval[0] > 0]
    method = (
        "With the settings shifted in time, so that they cannot have caused anything, the model"
    )
    if not claims:
        evidence = f"{method} claimed a gain in none of {trials} tries."
        return Check(True, "The placebo test is passed.", evidence)
    largest = rounded(max(claims), max(claims))
    evidence = f"{method} claimed a gain in {len(claims)} of {trials} tries, of up to {largest}."
    if decision.is_move and max(claims) < _RIVALS * gain:
        return Check(None, f"A gain of {largest} could be chance; this one is larger.", evidence)
    return Check(False, "The placebo test is failed: chance can look like a gain.", evidence)


def _of_a_move(decision: Decision) -> list[Check]:
    return [*_precedent(decision), *_plausible(decision), *_settled(decision)]


def _settled(decision: Decision) -> list[Check]:
    plant = decision.plant
    if not (plant.drifts and plant.periods.kept):
        return []
    if (rows := plant.history.rows - plant.periods.kept[-1].start) > _NEW_REGIME:
        return []
    evidence = f"The present regime is only {decision.span_of(rows)} old, so the advice may move."
    return [Check(False, "The plant has only just changed.", evidence)]


def _precedent(decision: Decision) -> list[Check]:
    advised = {name: decision.plant.advised[name] for name in decision.parts.settings}
    ranges, untried = decision.why.usual_ranges(advised), []
    for name in filter(ranges.__contains__, advised):
        ends = *ranges[name], decision.why.effects[name].present
        margin = _BEYOND * (max(ends) - min(ends))
        if not min(ends) - margin <= advised[name] <= max(ends) + margin:
            low, high = (decision.present.text(name, end) for end in ranges[name])
            untried.append(f"{name} runs from about {low} to {high}")
    finding = "The advice goes beyond what has been run in these conditions."
    return [Check(False, finding, f"In them, {joined(untried)}. Go in steps.")] if untried else []


def _plausible(decision: Decision) -> list[Check]:
    """A gain's range is cut off where the outcome would change its sign."""
    (gain, low, high), outcome = decision.gain, decision.parts.outcome
    if not (low > 0 and high - gain < _BEYOND * (gain - low)):
        return []
    evidence = f"The model takes {outcome} all the way to zero, where real effects level off."
    return [Check(False, "The gain is probably overstated.", evidence)]


def _free_settings(decision: Decision) -> Check:
    if unvaried := decision.present.unvaried():
        finding = f"{joined(unvaried)} hardly {'varies' if len(unvaried) == 1 else 'vary'}."
        return Check(
            False, finding, "A log cannot show the effect of a setting that does not move."
        )
    if not decision.parts.context:
        return Check(
            False,
            "No --context was given, so the load or the weather may be the real cause.",
            "Whatever moves both the settings and the outcome has its effect taken for theirs.",
        )
    shares = {name: decision.why.effects[name].follows_context for name in decision.parts.settings}
    if followers := [name for name, share in shares.items() if share >= _FOLLOWS]:
        return Check(
            False,
            f"{joined(followers)} mostly follow{'s' * (len(followers) == 1)} the context.",
            f"The context accounts for {joined([percent(shares[n], 0) for n in followers])} of the "
            "variation, so the advice rests on the little that is left. Ask whether "
            f"{'it' if len(followers) == 1 else 'they'} can really be set freely.",
        )
    evidence = (
        f"The context accounts for at most {max(*shares.values(), 0.01):.0%} of how they vary."
    )
    return Check(True, "The settings move on their own.", evidence)


def _rows_used(decision: Decision) -> Check:
    plant = decision.plant
    rows, skipped = plant.history.rows, plant.skipped
    if not skipped:
        return Check(True, "The model left out no rows.", f"It learned {counted(rows, 'row')}.")
    frozen = min(plant.frozen, skipped - plant.stopped)  # it counts other outcomes too
    causes = {
        "had no usable outcome": skipped - plant.stopped - frozen,
        "came from a frozen meter": frozen,
        "showed a stopped plant": plant.stopped,
    }
    return Check(
        True if skipped < _MUCH_LEFT_OUT * rows else None,
        f"{percent(skipped / rows, 0)} of the rows were left out.",
        joined([f"{count:,} {cause}" for cause, count in causes.items() if count]) + ".",
    )
