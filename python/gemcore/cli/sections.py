"""The parts that every command's report has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gemcore.checks import Floats
from gemcore.cli.console import counted
from gemcore.cli.wording import joined
from gemcore.drift.events import DriftEvent
from gemcore.report import Chart, Section
from gemcore.report.timeline import Timeline

_MOST_STREAMS, _MOST_ALARMS = 30, 10
_SPANS = 3  # of a curve, by which a change comes before its alarm


@dataclass(frozen=True)
class Stream[Model, Scores]:
    """Of a classifier or a regressor."""

    model: Model
    scores: Scores
    timeline: Timeline | None


def when(row: int, timeline: Timeline | None) -> str:
    return timeline.text(row) if timeline else f"Row {row:,}"


def stream_name(key: str) -> str:
    return key or "(empty)"


def stream_sections(by: str, keys: list[str], brief: Callable[[str], Section]) -> list[Section]:
    """A folded section for each of the first streams. Its heading follows the stream's name."""
    some = f" Only the first {_MOST_STREAMS} are drawn." if len(keys) > _MOST_STREAMS else ""
    sections = [Section(f"Each {by}", [f"Open one for its charts.{some}"])]
    for key in keys[:_MOST_STREAMS]:
        own = brief(key)
        heading = f"{by} {stream_name(key)}: {own.heading}"
        sections.append(replace(own, heading=heading, is_folded=True))
    return sections


def drift_section(
    events: Sequence[DriftEvent], count: int, chart: Chart, score: Callable[[float], str]
) -> Section:
    """`chart` has the model's score over time as its first series, and `score` words a value."""
    notes = [_alarm(event, chart, score) for event in events[: -1 - _MOST_ALARMS : -1]]
    some = f" The latest {len(notes)} are listed." if len(notes) < count else ""
    found = f"The model raised {counted(count, 'drift alarm')}, and adapted by itself.{some}"
    sentences = [found if count else "The model raised no drift alarm."]
    return Section("What drifted?", sentences, charts=[chart], notes=notes)


def _alarm(event: DriftEvent, chart: Chart, score: Callable[[float], str]) -> str:
    values: Floats = chart.series[0].y
    at, found = int(np.searchsorted(chart.x, event.rows)), []
    if _SPANS <= at < len(values):
        before = values[at - _SPANS]
        after = max(values[at - 1 : at + _SPANS], key=lambda value: abs(value - before))
        found.append(f"{chart.title.lower()} went from {score(before)} to {score(after)}")
    if event.columns:
        found.append(f"what moved most was {joined(list(map(str, event.columns)))}")
    return f"{when(event.rows, chart.timeline)}: {'; '.join(found) or 'an alarm'}."
