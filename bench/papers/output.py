"""The tables and plots of the studies' reports."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from bench.papers.runner import Settings


def print_table(title: str, table: pd.DataFrame, number_format: str = ".3g") -> None:
    """Print a data frame and its index as Markdown."""

    def text(cell: object) -> str:
        if pd.isna(cell):
            return ""
        return format(cell, number_format) if isinstance(cell, float) else str(cell)

    flat = table.reset_index()
    rows = [flat.columns, ["---"] * flat.shape[1], *flat.itertuples(index=False)]
    print(f"\n{title}\n")
    for row in rows:
        print("|", " | ".join(map(text, row)), "|")


def mean_and_spread(values: pd.Series) -> str:
    """The mean ± the standard deviation, for `agg`."""
    return f"{values.mean():.2f}" + (f" ± {values.std():.2f}" if len(values) > 1 else "")


@contextmanager
def plot(settings: Settings, name: str, size: tuple[float, float], **grid: Any) -> Iterator[Any]:
    """Axes to draw on, saved as `name`.png among the results. `grid` goes to `subplots`."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    style = {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    with rc_context(style | {"font.size": 9}):
        figure = Figure(figsize=size, layout="constrained")
        yield figure.subplots(**grid)
        figure.savefig(settings.folder / f"{name}.png", dpi=100)
