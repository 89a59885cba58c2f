"""The parts that every command's report has."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gemcore.report import Section

_MOST_STREAMS = 30


def stream_name(key: str) -> str:
    return key or "(empty)"


def data_section(notes: Sequence[str]) -> Section:
    return Section("What was read", notes=[note.strip() for note in notes])


def stream_sections(by: str, keys: list[str], brief: Callable[[str], Section]) -> list[Section]:
    """A folded section for each of the first streams. Its heading follows the stream's name."""
    some = f" Only the first {_MOST_STREAMS} are drawn." if len(keys) > _MOST_STREAMS else ""
    sections = [Section(f"Each {by}", [f"Open one for its charts.{some}"])]
    for key in keys[:_MOST_STREAMS]:
        own = brief(key)
        heading = f"{by} {stream_name(key)}: {own.heading}"
        sections.append(replace(own, heading=heading, is_folded=True))
    return sections
