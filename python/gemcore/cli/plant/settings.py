"""Settings and their changes in words, with no more digits than an operator could use."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gemcore.cli.plant.stream import Parts, Plant
from gemcore.cli.wording import joined, rounded

_NEGLIGIBLE = 0.01  # of a setting's logged range


@dataclass(frozen=True)
class PresentSettings:
    values: dict[str, Any]
    spans: dict[str, float]
    """The logged range of each numeric input, without its rarest values."""
    must_add_up: bool
    """Whether equalities hold among them, which rounding would break."""
    stated: Collection[str]
    """Those with a step or a bound of the user's, which rounding could cross."""

    @classmethod
    def of(
        cls, plant: Plant, parts: Parts, must_add_up: bool, stated: Collection[str]
    ) -> PresentSettings:
        spans, known = {}, plant.current or plant.last_row
        for name in [*parts.settings, *parts.context]:
            values = np.concatenate([[], *(period.numbers(name) for period in plant.periods.kept)])
            if len(values):
                spans[name] = float(np.ptp(np.quantile(values, [0.02, 0.98])) or np.ptp(values))
        return cls({name: known.get(name) for name in parts.settings}, spans, must_add_up, stated)

    def unvaried(self) -> list[str]:
        return [name for name in self.values if self.spans.get(name) == 0]

    def distance(self, name: str, one: Any, other: Any) -> float:
        """As a share of the range. Between two categories it is infinite."""
        if one == other:
            return 0
        is_measured = isinstance(one, float) and isinstance(other, float) and self.spans.get(name)
        return abs(one - other) / self.spans[name] if is_measured else math.inf

    def changed(self, new: Mapping[Any, Any]) -> list[str]:
        """Tiny changes count only if all are tiny."""
        sizes = {name: self.distance(name, old, new[name]) for name, old in self.values.items()}
        least = 0 if self.must_add_up or max(sizes.values()) <= _NEGLIGIBLE else _NEGLIGIBLE
        return [name for name, size in sizes.items() if size > least]

    def before_and_after(self, new: Mapping[Any, Any]) -> dict[str, list[str]]:
        changed = set(self.changed(new))
        return {
            name: self._texts(name, [old, new[name]], tell_apart=name in changed)
            for name, old in self.values.items()
        }

    def changes(self, new: Mapping[Any, Any], but: Collection[str] = ()) -> str:
        """Such as "speed from 3 to 4.5"."""
        texts, phrases = self.before_and_after(new), []
        for name in self.changed(new):
            start = "" if self.values[name] is None else f" from {texts[name][0]}"
            phrases += [] if name in but else [f"{name}{start} to {texts[name][1]}"]
        return joined(phrases)

    def text(self, name: str, value: Any) -> str:
        return self._texts(name, [value], tell_apart=False)[0]

    def _texts(self, name: str, values: list[Any], tell_apart: bool) -> list[str]:
        """To a thirtieth of the range. A last value on a step or a bound stays as it is."""
        first, last = values[0], values[-1]
        if not isinstance(last, float) or math.isnan(last):
            return [rounded(value) for value in values]
        margin = (self.spans.get(name) or abs(last) / 3) / 10
        if tell_apart and isinstance(first, float):
            margin = min(margin, 1.5 * abs(last - first))
        if self.must_add_up:
            margin /= 100
        elif name in self.stated and not _is_exact(last, margin) and _is_exact(last, margin / 10):
            margin /= 10
        return [rounded(value, margin) for value in values]


def _is_exact(value: float, margin: float) -> bool:
    return math.isclose(float(rounded(value, margin).replace(",", "")), value)
