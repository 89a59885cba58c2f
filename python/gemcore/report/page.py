"""The report: one HTML file, with no scripts and nothing to fetch."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from html import escape
from importlib.resources import files
from typing import Literal, NamedTuple

from gemcore.checkpoint.atomic import replacing
from gemcore.report.charts import COLOURS, Bars, Chart
from gemcore.report.drawer import Drawer

type Table = Sequence[Sequence[str]]

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Check(NamedTuple):
    """One reason to trust a result, or not to. `passed` is None if the log cannot tell."""

    passed: bool | None
    finding: str
    evidence: str


@dataclass(frozen=True)
class Section:
    """Part of a report. The first row of each table is its header. All text stays text."""

    heading: str = ""
    sentences: Sequence[str] = ()
    tables: Sequence[Table] = ()
    charts: Sequence[Chart | Bars] = ()
    _: KW_ONLY
    checks: Sequence[Check] = ()
    notes: Sequence[str] = ()
    """They come last, each on a line of its own."""
    tone: Literal["", "good", "wary"] = ""
    """With one, the sentences stand out, and the first is the headline."""
    is_folded: bool = False
    """Whether only the heading shows until it is clicked."""


def write_report(path: str | os.PathLike[str], title: str, sections: Sequence[Section]) -> None:
    """Write one self-contained HTML page, replacing `path` atomically."""
    write_page(path, title, sections, Drawer())


def write_page(
    path: str | os.PathLike[str], title: str, sections: Sequence[Section], drawer: Drawer
) -> None:
    pictures = iter(drawer.svgs([chart for section in sections for chart in section.charts]))
    body = "".join(_section_html(section, pictures) for section in sections)
    style = files("gemcore.report").joinpath("page.css").read_text(encoding="utf-8")
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{style}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}</body></html>\n"
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _section_html(section: Section, pictures: Iterator[str]) -> str:
    body, heading = "\n".join(_parts_html(section, pictures)), escape(section.heading)
    if section.is_folded:
        return f"<details><summary>{heading}</summary>\n{body}</details>\n"
    return f"<section>{heading and f'<h2>{heading}</h2>'}\n{body}</section>\n"


def _parts_html(section: Section, pictures: Iterator[str]) -> Iterator[str]:
    sentences = _each_in("p", section.sentences)
    yield f'<div class="headline {section.tone}">{sentences}</div>' if section.tone else sentences
    if section.tables:
        yield f'<div class="tables">{"".join(map(_table_html, section.tables))}</div>'
    if section.checks:
        yield f'<ul class="checks">{"".join(map(_check_html, section.checks))}</ul>'
    if section.charts:
        charts = "".join(_chart_html(chart, next(pictures)) for chart in section.charts)
        yield f'<div class="charts">{charts}</div>'
    if section.notes:
        yield f'<ul class="notes">{_each_in("li", section.notes)}</ul>'


def _check_html(check: Check) -> str:
    kind = {True: "good", False: "wary", None: "unknown"}[check.passed]
    return f'<li class="{kind}"><b>{escape(check.finding)}</b> {escape(check.evidence)}</li>'


def _table_html(rows: Table) -> str:
    body = "".join(f"<tr>{_each_in('td', row)}</tr>" for row in rows[1:])
    return f"<div><table><tr>{_each_in('th', rows[0])}</tr>{body}</table></div>"


def _chart_html(chart: Chart | Bars, svg: str) -> str:
    """The title and the legend are the page's text, which wraps on a narrow screen."""
    legend = "".join(
        f'<span><i class="{style}" style="color:{COLOURS[colour]}"></i>{escape(label)}</span>'
        for label, colour, style in chart.legend()
    )
    caption = f"<figcaption><b>{escape(chart.title)}</b>{legend}</figcaption>"
    return f"<figure>{caption}{svg}</figure>"


def _each_in(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
