"""Streams with a number to predict: three plant logs, and those that come with river."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from river import datasets

type Stream = tuple[pd.DataFrame, pd.Series]

_SYNTHETIC_ROWS = 10_000
_TURBINE_INPUTS = ["AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP"]


def plant_logs(folder: Path) -> dict[str, Stream]:
    turbine = pd.read_csv(folder / "gas_turbine.csv")
    chiller = pd.read_csv(folder / "chiller.csv").iloc[:, 1:].dropna()
    column = pd.read_csv(folder / "debutanizer.csv")
    return {
        "turbine": (turbine[_TURBINE_INPUTS], turbine.NOX),
        "chiller": (chiller.drop(columns=chiller.columns[3]), chiller.iloc[:, 3]),
        "debutanizer": (column.drop(columns="butane"), column.butane),
    }


def river_streams(seed: int) -> dict[str, Stream]:
    """All that have one outcome and need no download."""
    synth = datasets.synth
    drifting = partial(synth.FriedmanDrift, seed=seed)
    makers: dict[str, Callable[[], Any]] = {
        "AirlinePassengers": datasets.AirlinePassengers,
        "ChickWeights": datasets.ChickWeights,
        "SP500Stocks": datasets.SP500Stocks,
        "TrumpApproval": datasets.TrumpApproval,
        "WaterFlow": datasets.WaterFlow,
        "Friedman": partial(synth.Friedman, seed=seed),
        "FriedmanDrift, local": partial(drifting, "lea", (2500, 5000, 7500)),
        "FriedmanDrift, recurring": partial(drifting, "gra", (3500, 7000)),
        "FriedmanDrift, gradual": partial(drifting, "gsg", (3500, 7000), 1000),
        "Mv": partial(synth.Mv, seed=seed),
        "Planes2D": partial(synth.Planes2D, seed=seed),
    }
    return {name: _as_frame(make().take(_SYNTHETIC_ROWS)) for name, make in makers.items()}


def _as_frame(pairs: Any) -> Stream:
    """A date becomes a number of days, since neither model takes dates."""
    rows, outcomes = zip(*pairs, strict=True)
    numbers = [
        {k: v.timestamp() / 86_400 if isinstance(v, datetime) else v for k, v in row.items()}
        for row in rows
    ]
    return pd.DataFrame(numbers), pd.Series(outcomes, dtype=float)
