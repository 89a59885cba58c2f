"""Charts of what a model has learned."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from gemcore.report.charts import Bars, Chart, Colour, Key, Mark, Series

if TYPE_CHECKING:
    from gemcore.regress.explanation import Effect

_MOST_BARS = 10
_LEAST_SHOWN = 0.2  # of the height of a curve and its band
_CHANGE = "change in outcome"


def importance_chart(importance: Mapping[Any, float], settings: Collection[Hashable] = ()) -> Bars:
    ranked = sorted(importance, key=lambda name: -importance[name])
    bars: list[tuple[str, float, Colour]] = [
        (str(name), importance[name], "plain" if settings and name not in settings else "main")
        for name in ranked[:_MOST_BARS]
    ]
    if rest := ranked[_MOST_BARS:]:
        bars.append((f"{len(rest)} more", sum(importance[name] for name in rest), "plain"))
    keys = [Key("a setting", "main", "area"), Key("context", "plain", "area")]
    has_both = 0 < len(settings) < len(ranked)
    return Bars("Each column's share of what the model explains", bars, keys if has_both else ())


def effect_chart(name: str, effect: Effect, advised: Any = None) -> Chart:
    """The change in the outcome along one input, with its present value and any advice."""
    levels = list(map(str, effect.values)) if effect.values.dtype == object else []
    x = np.arange(len(levels), dtype=float) if levels else effect.values
    wanted: list[tuple[str, Any, Colour]] = [("now", effect.present, "second")]
    if advised is not None:
        wanted.append(("advised", advised, "good"))
    marks = [
        Mark(label, levels.index(str(value)) if levels else value, colour)
        for label, value, colour in wanted
    ]
    band = effect.low, effect.high
    if levels:
        series = [Series(_CHANGE, effect.change, style="dots", band=band)]
    else:
        series = [Series(_CHANGE, np.where(effect.supported, effect.change, np.nan), band=band)]
        if not effect.supported.all():
            series.append(Series("untried in these conditions", effect.change, style="dashed"))
    return Chart(
        name,
        x,
        series,
        x_label="",
        x_levels=levels,
        marks=marks,
        density=effect.rows,
        from_zero=True,
        y_range=_range_of_interest(effect),
    )


def _range_of_interest(effect: Effect) -> tuple[float, float] | None:
    """The untried part of a curve can be so steep as to flatten the rest."""
    if effect.supported.all():
        return None
    tried = np.append([effect.low[effect.supported], effect.high[effect.supported]], 0)
    whole = effect.low.min(initial=0), effect.high.max(initial=0)
    if not (span := max(np.ptp(tried), _LEAST_SHOWN * np.ptp(whole))) > 0:
        return None
    low, high = np.clip(whole, tried.min() - span / 2, tried.max() + span / 2)
    return low - span / 20, high + span / 20
