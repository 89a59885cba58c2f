"""The summary of `optimize`, in words and a table."""

import math

from gemcore.cli.cells import value_text
from gemcore.cli.console import counted
from gemcore.cli.plant import Parts, Plant
from gemcore.report import Section


def summarize(plants: dict[str, Plant], parts: Parts, rows: int, by: str | None) -> Section:
    def total(count: str) -> int:
        return sum(getattr(plant, count) for plant in plants.values())

    streams = f" of {counted(len(plants), 'stream')}" if by else ""
    batches = sum(plant.history.batches for plant in plants.values())
    sentences = [
        f"Read {counted(rows, 'row')}{streams} in {counted(batches, 'batch')}, "
        f"and found drift in {total('drifts') or 'none'} of them."
    ]
    if skipped := total("skipped") - total("stopped"):
        sentences.append(f"Skipped {counted(skipped, 'row')} with no {parts.outcome}.")
    if stopped := total("stopped"):
        sentences.append(f"Left out {counted(stopped, 'row')} in which the plant stood still.")
    if coded := total("coded"):
        sentences.append(f"Took {counted(coded, 'code')} such as -9999 for missing values.")
    if frozen := total("frozen"):
        sentences.append(f"Took {counted(frozen, 'reading')} of a frozen meter for missing values.")
    if imputed := total("imputed"):
        sentences.append(f"Filled in {counted(imputed, 'missing value')}.")
    if unanswered := total("unanswered"):
        sentences.append(
            f"No recommendation for {counted(unanswered, 'batch')}; the note column says why."
        )
    for key, plant in plants.items():
        if plant.why_not:
            where = f"{by} {key}" if by else "the last batch"
            verdict = "nothing is feasible" if plant.infeasible else "there is no recommendation"
            sentences.append(f"For {where} {verdict}: {plant.why_not}.")
    if not any(plant.advised for plant in plants.values()):
        return Section(sentences=sentences)
    sentences.append("The latest recommendation is below. Only a trial can prove its outcome.")
    names = [*parts.settings, parts.outcome, *parts.limited]
    if by:
        table = [[by, *names, "gain", "verdict"]]
        for key, plant in plants.items():
            gain = [_gain_text(plant), plant.gain["verdict"]] if plant.gain else ["", ""]
            table.append([key or "(empty)", *_advised(plant, parts, names), *gain])
        return Section(sentences=sentences, tables=[table])
    (plant,) = plants.values()
    if plant.gain and not math.isnan(plant.gain["gain"]):
        sentences.insert(-1, _verdict(plant, parts.outcome))
    advised = ["as it is"] * len(parts.context) + _advised(plant, parts, names)
    table = [["", "last row", "recommended"]]
    for name, value in zip(parts.context + names, advised, strict=True):
        table.append([name, value_text(plant.last_row[name], short=True), value])
    return Section(sentences=sentences, tables=[table])


def _verdict(plant: Plant, outcome: str) -> str:
    if plant.gain["verdict"] == "move":
        return f"Move: the expected gain in {outcome} is {_gain_text(plant)}."
    if not plant.gain["gain"]:
        return "Hold: no settings are expected to beat the present ones."
    return f"Hold: the best guess gains {_gain_text(plant)} in {outcome}, which may be chance."


def _gain_text(plant: Plant) -> str:
    return "{gain:.3g} ({gain_low:.3g} to {gain_high:.3g})".format(**plant.gain)


def _advised(plant: Plant, parts: Parts, names: list[str]) -> list[str]:
    cells = {name: value_text(plant.advised.get(name), short=True) for name in names}
    if plant.advised and 1e-6 < plant.std < 1e9:
        digits = max(0, 1 - math.floor(math.log10(plant.std)))
        cells[parts.outcome] = f"{plant.advised[parts.outcome]:.{digits}f} ± {plant.std:.{digits}f}"
    return list(cells.values())
