"""The DGOA paper's method: one network, whose learning rate and momentum are searched for."""

import copy
import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Saveable, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.arrays import Singles
from gemcore.classify.members.member import Member, Options, Window
from gemcore.classify.members.mlp_bank import BankMember, Design, MlpBank
from gemcore.classify.method import Drift
from gemcore.classify.recent_rows import RecentRows
from gemcore.data.schema import Policy
from gemcore.drift import ErrorDrift, InputDrift
from gemcore.search import DGOA, Searcher
from gemcore.search.searcher import improves, lowest
from gemcore.threads import thread_count

_HIDDEN = [20]
# Copies of one network of plain ReLUs. He's draw suits inputs that span only [0, 1].
_PLAIN = Design(leak=0.0, full_rate_inputs=2**30, he_start=True, distinct_lanes=1)
_LOWEST, _HIGHEST = np.array([1e-4, 0.1]), np.array([0.1, 0.99])  # learning rate, momentum
_TRIALS = 30 * 20  # agents × iterations
_SETTINGS = [core.RATE, core.MOMENTUM]


class TunedNetwork(BankMember):
    """Candidates retrain on the window that has just ended, and the winner trains on the next."""

    name = "tuned network"
    first_trust = (1.0,)

    start: Singles  # the weights as the window began

    def __init__(self, options: Options, recent: RecentRows) -> None:
        super().__init__(options, recent)
        given, seed = options.searcher, options.seed
        self.searcher: Searcher = (
            DGOA([(0, 1)] * 2, seed=seed) if given is None else _checked(given)
        )
        self.bank = MlpBank(
            _PLAIN, options.hidden or _HIDDEN, batch_size=options.batch_size, seed=seed
        )
        self._begin_window((_LOWEST + _HIGHEST) / 2)

    def grow(self) -> None:
        super().grow()
        self._begin_window(self.bank.traits[_SETTINGS, 0].astype(np.float64))

    def retune(self, window: Window) -> dict[str, float]:
        slots, copies = self.recent.slots(window.start, window.time), self.bank.copies
        if window.start:
            self.searcher.restart(window.severity)
        move = {
            name: float(getattr(self.searcher, name, math.nan)) for name in ("step", "attraction")
        }
        winner, loss = self._search(slots, thread_count(self.options.threads))
        if not np.isfinite(copies[core.LIVE, :, 0]).all():  # the last winner blew up
            copies[core.LIVE], copies[core.VELOCITY] = self.start[:, None], 0
        self.bank.revive(self.recent.inputs[slots])
        self._begin_window(winner)
        return {"learning_rate": winner[0], "momentum": winner[1], "loss": loss, **move}

    def state(self) -> Tree:
        # A user's searcher is pickled only after the model's lock is let go.
        searcher = (
            self.searcher if isinstance(self.searcher, Saveable) else copy.deepcopy(self.searcher)
        )
        return super().state() | {"start": self.start, "searcher": searcher}

    def resume(self, state: Fields, version: int, time: int) -> None:
        super().resume(state, version, time)
        self.start = state.array("start", len(self.start), dtype=np.float32)
        self.searcher = cast(Searcher, state.model("searcher", object))

    def _begin_window(self, settings: Floats) -> None:
        self.bank.traits[_SETTINGS] = settings[:, None]
        self.start = self.bank.copies[core.LIVE, :, 0].copy()

    def _search(self, slots: Ints | slice, threads: int) -> tuple[Floats, float]:
        """The settings with the least test-then-train loss over a window, and that loss."""
        network, recent = self.bank, self.recent
        window = recent.inputs[slots], recent.labels[slots], recent.weights[slots]
        best, least, left = (_LOWEST + _HIGHEST) / 2, math.nan, _TRIALS
        while left > 0 and len(points := self.searcher.ask()):
            pairs = _LOWEST + (_HIGHEST - _LOWEST) * np.clip(points, 0, 1)
            losses = core.trial_losses(
                network.architecture(), self.start, *window, network.batch_size, pairs, threads
            )
            leader, loss, _ = lowest(losses[:left])
            if improves(loss, least):
                best, least = pairs[leader], loss
            self.searcher.tell(losses)
            left -= len(points)
        return best, least


class DgoaMethod:
    """Min-max scaling, and drift from either of two stages: the error rate, then the inputs."""

    members: Sequence[type[Member]] = (TunedNetwork,)
    policy = Policy(most_levels=200, is_open=True, reads_text_as_numbers=False)
    longest_lateness, recalls, deals_out_blocks = 0, False, False
    trust_variance = label_noise = 0.0

    def __init__(self, options: Options) -> None:
        self.recent = RecentRows(options.window + options.batch_size)
        self.extremes = np.empty((2, 0))  # of each input
        self.error_drift, self.input_drift = ErrorDrift(), InputDrift()

    def detect(self, start: int, time: int, lateness: int) -> Drift:
        slots = self.recent.slots(start, time)
        severity = max(
            self.error_drift.update(self.recent.mistakes[slots]),
            self.input_drift.update(self.recent.rows[slots]),
        )
        return Drift(severity, None, cast(list[int], self.input_drift.columns))

    def rescale(self, start: int, time: int, lateness: int) -> bool:
        known = np.full((2, self.recent.width), np.nan)
        known[:, : self.extremes.shape[1]] = self.extremes
        rows = np.vstack([known, self.recent.rows[self.recent.slots(start, time)]])
        self.extremes = np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
        self.recent.scale_to_unit_range(*self.extremes, time=time)
        return True

    def state(self) -> Tree:
        return {"extremes": self.extremes, "errors": self.error_drift, "inputs": self.input_drift}

    def resume(self, state: Fields) -> None:
        self.extremes = state.array("extremes", 2, None)[:, : self.recent.width]
        self.error_drift = state.model("errors", ErrorDrift)
        self.input_drift = state.model("inputs", InputDrift)


def _checked(searcher: Searcher) -> Searcher:
    if not isinstance(searcher, Searcher) or isinstance(searcher, type):
        raise TypeError(
            f"searcher is {searcher!r}; it must be an object with ask, tell and restart"
        )
    points = np.asarray(copy.deepcopy(searcher).ask())
    if points.shape[1:] != (2,) or not (np.abs(points - 0.5) <= 0.5).all():
        raise ValueError("searcher must ask for points within the bounds [(0, 1), (0, 1)]")
    return copy.deepcopy(searcher)
