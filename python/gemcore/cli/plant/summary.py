"""The summary of `optimize`: the decision, its table, and what was read."""

from collections.abc import Collection, Sequence

from gemcore.cli.console import counted
from gemcore.cli.plant.checks import checks_of
from gemcore.cli.plant.decision import Decision
from gemcore.cli.plant.stream import Plant
from gemcore.cli.sections import stream_name
from gemcore.cli.wording import joined, with_range
from gemcore.report import Section
from gemcore.report.page import Check


def plant_summary(decision: Decision) -> Section:
    """For the terminal. The placebo test is left to the report, since it takes longer."""
    checks = checks_of(decision, placebos=0) if decision.is_move else []
    return decision_section(decision, checks)


def decision_section(decision: Decision, checks: Sequence[Check] = ()) -> Section:
    sentences, tables = decision.sentences(), [decision.table()] if decision.plant.advised else []
    if failed := cautions(decision, checks):
        sentences.append(" ".join(["Caution:", *failed]))
    return Section(
        "", sentences, tables, tone="good" if decision.is_move and not failed else "wary"
    )


def cautions(decision: Decision, checks: Sequence[Check]) -> list[str]:
    """Only a move needs them."""
    return [check.finding for check in checks if check.passed is False and decision.is_move]


def ranked(decisions: dict[str, Decision]) -> dict[str, Decision]:
    """Those with no answer, since they need attention; then the moves, by their gain."""

    def urgency(key: str) -> tuple[bool, bool, float]:
        own = decisions[key]
        return bool(own.plant.advised), not own.is_move, -own.gain[0] if own.is_move else 0

    return {key: decisions[key] for key in sorted(decisions, key=urgency)}


def fleet_section(
    decisions: dict[str, Decision], by: str, doubted: Collection[str] = ()
) -> Section:
    """`decisions` are `ranked`. The `doubted` moves have failed a check."""
    names = {key: stream_name(key) for key in decisions}
    answered = {key: own for key, own in decisions.items() if own.plant.advised}
    moves = [key for key, own in answered.items() if own.is_move]
    parts, streams = next(iter(decisions.values())).parts, counted(len(decisions), "stream")
    if any(own.is_trial for own in answered.values()):
        sentences = [f"The next trial for each {by} is below."]
    elif moves:
        held = f", and hold {len(answered) - len(moves):,}" if len(answered) > len(moves) else ""
        sentences = [
            f"Change the settings of {len(moves):,} of {streams}{held}.",
            f"The largest gain in {parts.outcome} is {with_range(*answered[moves[0]].gain)}, for "
            f"{by} {names[moves[0]]}. Gains are modelled, so confirm them with trials.",
        ]
        if doubted:
            listed = joined([names[key] for key in moves if key in doubted])
            sentences.append(f"Caution: a check fails for {by} {listed}. The reasons are below.")
    else:
        sentences = [f"Hold: none of the {streams} has evidence for a change."] if answered else []
    for key, own in decisions.items():
        if own.plant.why_not:
            sentences.append(f"For {by} {names[key]} {own.lack_of_advice()}.")
    table = [[by, "verdict", "gain (90% range)", *parts.settings]]
    for key, own in answered.items():
        verdict = "trial" if own.is_trial else own.plant.gain.get("verdict", "")
        gain = "-" if verdict == "hold" else own.gain_text()
        table.append([names[key], verdict, gain, *own.setting_cells()])
    is_sound = moves and not doubted
    return Section("", sentences, [table] if answered else [], tone="good" if is_sound else "wary")


def what_was_read(plants: list[Plant], outcome: str, rows: int, by: str | None) -> list[str]:
    """Beside the account of the data, which says what was left out."""

    def total(count: str) -> int:
        return sum(getattr(plant, count) for plant in plants)

    streams = f" of {counted(len(plants), 'stream')}" if by else ""
    batches = sum(plant.history.batches for plant in plants)
    sentences = [
        f"Read {counted(rows, 'row')}{streams} in {counted(batches, 'batch')}, "
        f"and found drift in {total('drifts') or 'none'} of them."
    ]
    if coded := total("coded"):
        sentences.append(f"Took {counted(coded, 'code')} such as -9999 for missing values.")
    if frozen := total("frozen"):
        sentences.append(f"Took {counted(frozen, 'reading')} of a frozen meter for missing values.")
    if (skipped := total("skipped") - total("stopped")) and not (coded or frozen):
        sentences.append(f"Skipped {counted(skipped, 'row')} with no {outcome}.")
    if imputed := total("imputed"):
        sentences.append(f"Filled in {counted(imputed, 'missing value')}.")
    if unanswered := total("unanswered"):
        sentences.append(
            f"No recommendation for {counted(unanswered, 'batch')}; the note column says why."
        )
    return sentences
