"""The report: one HTML file, with no scripts and nothing to fetch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from gemcore.checkpoint.atomic import replacing
from gemcore.report.charts import Chart
from gemcore.report.svg import chart_html

_STYLE = """
:root { color-scheme: light dark; --ink: #1c2228; --soft: #5d6772; --rule: #e3e7eb; --page: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6e9ed; --soft: #9aa4af; --rule: #2d343c; --page: #14181d }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 920px; margin: 32px auto; padding: 0 20px; overflow-wrap: anywhere }
h1 { font-size: 25px; line-height: 1.25; margin: 0 0 12px }
h2 { font-size: 19px; margin: 36px 0 8px; padding-top: 18px; border-top: 1px solid var(--rule) }
p { margin: 4px 0 }
.tables { display: flex; flex-wrap: wrap; gap: 18px 48px; margin: 18px 0 }
.tables div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: 4px 0 4px 28px; text-align: right; border-bottom: 1px solid var(--rule) }
th { color: var(--soft); font-weight: 500; font-size: 13px }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
figure { margin: 22px 0 0; break-inside: avoid }
figcaption { display: flex; flex-wrap: wrap; gap: 0 18px; align-items: baseline }
figcaption span { color: var(--soft); font-size: 13px }
figcaption i { display: inline-block; width: 14px; height: 3px; margin: 0 6px 3px 0 }
figcaption i.drift { width: 2px; height: 13px; margin-bottom: -2px }
svg { display: block; width: 100% }
text { font-size: 12px; fill: var(--soft) }
.grid { stroke: var(--rule) }
.line { fill: none; stroke-linecap: round; stroke-linejoin: round }
"""


@dataclass(frozen=True)
class Section:
    """Part of a report. The first row of each table is its header. All text stays text."""

    heading: str = ""
    sentences: Sequence[str] = ()
    tables: Sequence[Sequence[Sequence[str]]] = ()
    charts: Sequence[Chart] = ()


def write_report(path: str | os.PathLike[str], title: str, sections: Sequence[Section]) -> None:
    """Write one self-contained HTML page, replacing `path` atomically."""
    page = (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{''.join(map(_section_html, sections))}</body></html>\n"
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _section_html(section: Section) -> str:
    parts = [f"<h2>{escape(section.heading)}</h2>"] if section.heading else []
    parts += [f"<p>{escape(sentence)}</p>" for sentence in section.sentences]
    if section.tables:
        parts.append(f'<div class="tables">{"".join(map(_table_html, section.tables))}</div>')
    last_row = max((chart.rows.max(initial=0) for chart in section.charts), default=0)
    parts += [chart_html(chart, last_row) for chart in section.charts]
    return "".join(part + "\n" for part in parts)


def _table_html(rows: Sequence[Sequence[str]]) -> str:
    body = "".join(_row_html("td", row) for row in rows[1:])
    return f"<div><table>{_row_html('th', rows[0])}{body}</table></div>"


def _row_html(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
