"""The default method: a live swarm, one wide network, and nearest neighbours."""

from collections.abc import Sequence

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.classify.members.member import Member, Options
from gemcore.classify.members.mlp_bank import averaging_horizon
from gemcore.classify.members.neighbours import Neighbours
from gemcore.classify.members.swarm import Swarm
from gemcore.classify.members.wide_network import WideNetwork
from gemcore.classify.recent_rows import RecentRows
from gemcore.drift import ErrorDrift

MEMBERS: list[type[Member]] = [Swarm, WideNetwork, Neighbours]

_ALARM_SIGMAS = 4.0
_SETTLING_WINDOWS = 4


class LiveMethod:
    members: Sequence[type[Member]] = MEMBERS
    longest_lateness = 1000
    trust_variance = label_noise = 0.05

    def __init__(self, options: Options) -> None:
        if options.searcher is not None:
            raise ValueError('searcher is used only by method="dgoa"')
        self.recent = RecentRows(2 * options.window + core.NEIGHBOUR_ROWS, grows=True)
        self.calm_windows, self.detector = 0, ErrorDrift(sigmas=_ALARM_SIGMAS)

    def detect(self, start: int, time: int) -> float:
        mistakes = self.recent.mistakes[self.recent.slots(start, time)]
        severity = self.detector.update(mistakes) if start else 0.0  # the first is no baseline
        self.calm_windows = 0 if severity else self.calm_windows + 1
        if severity:
            self.recent.oldest = start + self.detector.onset
        return severity

    def rescale(self, start: int, time: int, lateness: int) -> bool:
        # With prompt labels the networks make up for a stale scale, so a calm stream can wait.
        can_wait = self.calm_windows > _SETTLING_WINDOWS and not averaging_horizon(lateness)
        if can_wait and self.calm_windows % _SETTLING_WINDOWS:
            return False
        self.recent.standardise(time)
        return True

    def state(self) -> Tree:
        return {"calm_windows": self.calm_windows, "errors": self.detector}

    def resume(self, state: Fields) -> None:
        self.calm_windows = state.integer("calm_windows")
        self.detector = state.model("errors", ErrorDrift)
