"""One stream's latest advice in words: what to do, what it is worth, and why."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gemcore.cli.console import counted
from gemcore.cli.plant.settings import PresentSettings
from gemcore.cli.plant.stream import Parts, Plant
from gemcore.cli.wording import duration, joined, percent, rounded, with_range
from gemcore.optimize import Recommendation, StreamOptimizer
from gemcore.regress.explanation import Explanation
from gemcore.report.page import Table
from gemcore.report.timeline import Timeline

_SLIGHT = 0.25  # a gain, in standard deviations of a reading
_LITTLE = 0.05  # of a gain, or of a range
_FEW_ROWS, _MOST_TRIED = 50, 12


@dataclass(frozen=True)
class Decision:
    plant: Plant
    model: StreamOptimizer
    parts: Parts
    request: dict[str, Any]
    """The options of `recommend`."""
    dated: bool
    stated: Collection[str]
    """The settings that have --bounds or a --step."""

    @property
    def is_move(self) -> bool:
        return self.plant.gain.get("verdict") == "move"

    @property
    def is_trial(self) -> bool:
        return bool(self.plant.advised and self.request["explore"])

    @property
    def gain(self) -> tuple[float, float, float]:
        """And its range. NaN if there is none."""
        gain, low, high = (
            self.plant.gain.get(n, math.nan) for n in ("gain", "gain_low", "gain_high")
        )
        return gain, low, high

    @property
    def timeline(self) -> Timeline | None:
        return self.plant.timeline.if_whole(self.plant.history.rows) if self.dated else None

    @cached_property
    def why(self) -> Explanation:
        return self.model.explain()

    @cached_property
    def present(self) -> PresentSettings:
        must_add_up = bool(self.request["equalities"])
        return PresentSettings.of(self.plant, self.parts, must_add_up, self.stated)

    @property
    def marked(self) -> dict[str, Any]:
        """The new values that the decision names."""
        advised = self.plant.advised
        if not (self.is_move or self.is_trial):
            return {}
        idle = [] if self.is_trial else self._idle
        return {name: advised[name] for name in self.present.changed(advised) if name not in idle}

    def sentences(self) -> list[str]:
        """The first is the decision."""
        plant = self.plant
        if not plant.advised:
            return [f"For the last batch {self.lack_of_advice()}."]
        if self.is_trial:
            return [f"Next trial: {self._trial(plant.advised, plant.gain.get('hold_rows', 1))}."]
        if not plant.gain:  # from gemcore 0.1, with no row since
            return ["The latest recommendation is below. Only a trial can prove its outcome."]
        if self.is_move:
            return [self._move(), self._basis()]
        return [f"Hold the present settings: {self._reason_to_hold()}.", self._way_to_settle()]

    def lack_of_advice(self) -> str:
        verdict = "nothing is feasible" if self.plant.infeasible else "there is no recommendation"
        return f"{verdict}: {self.plant.why_not or 'it is not yet full'}"

    def table(self) -> Table:
        """The outcome is modelled on both sides, so that they differ by the gain alone."""
        plant, parts, (_, low, high) = self.plant, self.parts, self.gain
        name = "trial" if self.is_trial else "advised" if self.is_move else "best guess"
        table = [["", "now", name]]
        table += [[n, *both] for n, both in self.present.before_and_after(plant.advised).items()]
        if not math.isnan(expected := plant.advised[parts.outcome]):
            margin = (high - low) / 2 if high > low else plant.std
            levels = (rounded(value, margin) for value in (self._expected_now, expected))
            table.append([f"{parts.outcome}, modelled", *levels])
        for name in parts.limited:
            ends = zip(("at least", "at most"), self.request["limits"][name], strict=True)
            limit = ", ".join(f"{words} {end:g}" for words, end in ends if end is not None)
            both = map(rounded, (plant.last_row[name], plant.advised.get(name)))
            table.append([f"{name} ({limit})", *both])
        return table + [[n, self.present.text(n, plant.last_row[n]), "same"] for n in parts.context]

    def setting_cells(self) -> list[str]:
        """Such as "3 to 4.5"; the present value alone if it is to be held."""
        pairs = self.present.before_and_after(self.plant.advised).values()
        holds = self.plant.gain and not (self.is_move or self.is_trial)
        return [old if holds or old == new else f"{old} to {new}" for old, new in pairs]

    def gain_text(self) -> str:
        gain, low, high = self.gain
        texts = (rounded(value, (high - low) / 2) for value in self.gain)
        return "" if math.isnan(gain) else "{} ({} to {})".format(*texts)

    def span_of(self, rows: float) -> str:
        """Such as "8 rows (4 hours)"."""
        count = counted(round(rows), "row")
        seconds = rows * self.timeline.seconds_per_row() if self.timeline else 0
        return f"{count} ({duration(seconds)})" if seconds >= 1 else count

    @cached_property
    def _idle(self) -> list[str]:
        """The advised changes that can be left out, with the rest and their gain much the same."""
        advised, idle = self.plant.advised, list[str]()
        moved, distance = self.present.changed(advised), self.present.distance
        for name in moved[:_MOST_TRIED] if self.gain[1] > 0 else ():
            held = dict.fromkeys([*idle, name], 0)
            if not (rest := [n for n in moved if n not in held]):
                break
            other = self._asked(max_step=(self.request["max_step"] or {}) | held)
            if not other or other.gain <= (1 - _LITTLE) * self.gain[0]:
                continue
            if all(distance(n, other.settings[n], advised[n]) <= _LITTLE for n in rest):
                idle.append(name)
        return idle

    def _asked(self, **options: Any) -> Recommendation | None:
        """With other options than the run's. None if there is no answer to them."""
        try:
            return self.model.recommend(**self.request | options)
        except ValueError:
            return None

    @property
    def _expected_now(self) -> float:
        gain = -self.gain[0] if self.model.maximize else self.gain[0]
        return float(self.plant.advised[self.parts.outcome] + gain)

    def _move(self) -> str:
        (gain, low, high), outcome = self.gain, self.parts.outcome
        changes = self.present.changes(self.plant.advised, but=self._idle)
        better, worse = ("raise", "lower") if self.model.maximize else ("lower", "raise")
        if low > 0:
            return (
                f"Change {changes}, to {better} {outcome} by about {with_range(gain, low, high)}."
            )
        way, sizes = (better, (gain, low, high)) if gain > 0 else (worse, (-gain, -high, -low))
        return (
            f"Change {changes}, to keep within the bounds and limits; this should {way} "
            f"{outcome} by about {with_range(*sizes)}."
        )

    def _basis(self) -> str:
        (gain, *_), level, rows = self.gain, self._expected_now, self.plant.history.rows
        share = (
            f"That is {percent(gain / level, 0)}, "
            if 0.01 * level <= gain < 0.95 * level
            else "That holds "
        )
        when = f" ({self.timeline.text(rows, with_time=True)})" if self.timeline else ""
        idle = f"Changing {joined(self._idle)} would add little. " if self._idle else ""
        return (
            f"{share}in the conditions of the last row{when}. {idle}"
            "The gain is modelled from the log, so confirm it with a trial."
        )

    def _reason_to_hold(self) -> str:
        (gain, low, high), outcome = self.gain, self.parts.outcome
        if len(self.present.unvaried()) == len(self.parts.settings):
            return "they hardly vary in this log, so it cannot show what a change would do"
        if self.model.rows_seen < _FEW_ROWS:
            return f"too little is known from {counted(self.model.rows_seen, 'row')}"
        if gain > 0 and high < _SLIGHT * self.plant.std:
            return (
                f"no change that the log supports would improve {outcome} by more than "
                f"{rounded(high, high)}"
            )
        if not gain > 0:
            return f"no others that the log supports are expected to improve {outcome}"
        return (
            f"the best change found would improve {outcome} by {with_range(gain, low, high)}, "
            f"which {'is the best of many tries, and not proven' if low > 0 else 'may be chance'}"
        )

    def _way_to_settle(self) -> str:
        trial = self._asked(explore=True)
        if not trial or not self.present.changed(trial.settings):
            return "To settle it, vary the settings. With --bounds, a trial is proposed here."
        return (
            f"To settle it, start with a trial: {self._trial(trial.settings, trial.hold_rows)}. "
            "Then run this again with the new rows."
        )

    def _trial(self, settings: dict[Any, Any], rows: int) -> str:
        changes = self.present.changes(settings)
        action = f"change {changes}, and keep that" if changes else "keep the present settings"
        return f"{action} for at least {self.span_of(rows)}"
