"""What a chart shows, as plain data. `drawing` turns it into a picture."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

import numpy as np

from gemcore.checks import Floats
from gemcore.report.timeline import Timeline

type Colour = Literal["main", "second", "plain", "drift", "good"]
type Style = Literal["line", "dashed", "dots", "mark", "area"]

_LEGIBLE_SCORES = 64  # points
COLOURS: dict[Colour, str] = {
    "main": "#2b7bce",
    "second": "#d9822b",
    "plain": "#8b939c",
    "drift": "#d1495b",
    "good": "#23995c",
}


@dataclass(frozen=True)
class Series:
    """Values with gaps at NaN, and perhaps the low and high ends of a band around them."""

    label: str
    y: Floats
    colour: Colour = "main"
    style: Style = "line"
    band: tuple[Floats, Floats] | None = None


class Mark(NamedTuple):
    """A vertical line."""

    label: str
    x: float
    colour: Colour


class Key(NamedTuple):
    """An entry of a legend."""

    label: str
    colour: Colour
    style: Style


@dataclass(frozen=True)
class Chart:
    """Series against `x`, which counts rows unless it has a label. The first is drawn on top."""

    title: str
    x: Floats
    series: Sequence[Series]
    drifts: Sequence[int] = ()
    scale: Literal["linear", "log", "share", "whole"] = "linear"
    levels: Sequence[str] = ()
    """Names for the whole values 0, 1 and so on."""
    _: KW_ONLY
    timeline: Timeline | None = None
    """With one, rows are shown as dates."""
    x_label: str | None = None
    x_levels: Sequence[str] = ()
    marks: Sequence[Mark] = ()
    density: Floats | None = None
    """How many of the logged rows lie at each `x`."""
    from_zero: bool = False
    y_range: tuple[float, float] | None = None
    """What lies outside it is cut off."""

    def legend(self) -> list[Key]:
        keys = [Key(each.label, each.colour, each.style) for each in self.series]
        keys += [Key(mark.label, mark.colour, "mark") for mark in self.marks]
        if len(self.drifts):
            keys.append(Key("drift found", "drift", "mark"))
        if self.density is not None:
            keys.append(Key("where the rows lie", "plain", "area"))
        return [key for key in keys if key.label]


@dataclass(frozen=True)
class Bars:
    """Shares by name, from the top down."""

    title: str
    shares: Sequence[tuple[str, float, Colour]]
    keys: Sequence[Key] = ()

    def legend(self) -> list[Key]:
        return list(self.keys)


def score_series(curve: Mapping[str, Floats], labels: Mapping[str, str]) -> list[Series]:
    """From a curve of scores: the model's and then its two baselines', smoothed alike."""
    span = 1 + len(curve["rows"]) // _LEGIBLE_SCORES
    colours: tuple[Colour, ...] = "main", "second", "plain"
    return [
        Series(label, rolling_mean(curve[name], span), colour)
        for (name, label), colour in zip(labels.items(), colours, strict=True)
    ]


def rolling_mean(values: Floats, span: int) -> Floats:
    """Of each value and those just before it, without NaN."""
    present, window = ~np.isnan(values), np.ones(span)
    if not present.any():
        return values
    totals, counts = (np.convolve(each, window) for each in (np.where(present, values, 0), present))
    return np.asarray(totals / np.where(counts, counts, np.nan))[: len(values)]
