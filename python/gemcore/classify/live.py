"""The default method: networks, nearest neighbours, boosted trees and a model of tokens."""

from collections.abc import Sequence

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.classify.members.class_balance import ClassBalance
from gemcore.classify.members.member import Member, Options
from gemcore.classify.members.mlp_bank import averaging_horizon
from gemcore.classify.members.neighbours import Neighbours
from gemcore.classify.members.recent_trees import RecentTrees
from gemcore.classify.members.swarm import Swarm
from gemcore.classify.members.token_model import TokenModel
from gemcore.classify.members.trees import ConceptTrees, LongTrees
from gemcore.classify.members.wide_network import WideNetwork
from gemcore.classify.method import Drift
from gemcore.classify.moved import moved_inputs
from gemcore.classify.recent_rows import RecentRows
from gemcore.data.schema import Policy
from gemcore.drift import ErrorDrift

MEMBERS: list[type[Member]] = [
    Swarm,
    WideNetwork,
    Neighbours,
    LongTrees,
    ConceptTrees,
    RecentTrees,
    ClassBalance,
    TokenModel,
]

_ALARM_SIGMAS = 4.0
# Late labels judge a snapshot, whose errors swing together; and a change then lasts longer.
_LATE_SIGMAS = 1.0
_SETTLING_WINDOWS = 4
_COMPARED_ROWS = 500


class LiveMethod:
    members: Sequence[type[Member]] = MEMBERS
    policy = Policy(most_levels=31, is_open=True, reads_text_as_numbers=False, hashes=True)
    longest_lateness, recalls, deals_out_blocks = 1000, True, True
    trust_variance = label_noise = 0.05

    def __init__(self, options: Options) -> None:
        if options.searcher is not None:
            raise ValueError('searcher is used only by method="dgoa"')
        self.recent = RecentRows(2 * options.window + core.NEIGHBOUR_ROWS, grows=True)
        self.calm_windows, self.detector = 0, ErrorDrift(sigmas=_ALARM_SIGMAS)

    def detect(self, start: int, time: int, lateness: int) -> Drift:
        recent, detector = self.recent, self.detector
        detector.sigmas = _ALARM_SIGMAS + _LATE_SIGMAS * (lateness > core.LATE_PERIOD)
        mistakes = recent.mistakes[recent.slots(start, time)]
        severity = detector.update(mistakes) if start else 0.0  # the first is no baseline
        self.calm_windows = 0 if severity else self.calm_windows + 1
        if not severity:
            return Drift(0.0)
        if detector.is_gradual:
            middle = (recent.oldest + time) // 2
            return Drift(severity, None, moved_inputs(recent, recent.oldest, middle, time))
        change = start + detector.onset
        moved = moved_inputs(recent, max(recent.oldest, change - _COMPARED_ROWS), change, time)
        recent.oldest = change
        return Drift(severity, change, moved)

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
