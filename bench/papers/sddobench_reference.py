"""Our SDDObench against values from its authors' program."""

from collections.abc import Iterator

import pandas as pd

from bench.papers.output import print_table
from bench.papers.runner import Settings, Task
from gemcore.problems import SDDObench


def tasks(settings: Settings) -> Iterator[Task]:
    yield {}


def run(settings: Settings) -> Task:
    rows = pd.read_csv(settings.data_file("reference_values.csv"))
    ours = [
        list(SDDObench(row.function, row.drift).landscapes())[row.t](row["x0":"x9"].astype(float))
        for _, row in rows.iterrows()
    ]
    return {"values": len(rows), "largest relative difference": (ours / rows.y - 1).abs().max()}


def report(settings: Settings, results: pd.DataFrame) -> None:
    print_table("Reference values", results.set_index("values"))
