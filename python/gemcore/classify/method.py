"""What sets the default and the paper's method apart in the ensemble that runs both."""

from collections.abc import Sequence
from typing import Protocol

from gemcore.checkpoint import Fields, Tree
from gemcore.classify.members.member import Member, Options
from gemcore.classify.recent_rows import RecentRows


class Method(Protocol):
    """Which members there are, how rows are scaled for them, and how drift is found."""

    members: Sequence[type[Member]]
    recent: RecentRows
    longest_lateness: int
    """In rows. Later labels are treated as if this late."""
    trust_variance: float
    label_noise: float
    """The first values of these two; see Pool in cpp/gemcore/classify/pooling.hpp."""

    def __init__(self, options: Options) -> None: ...

    def detect(self, start: int, time: int) -> float:
        """The severity of any drift in the window from `start` to `time`."""

    def rescale(self, start: int, time: int, lateness: int) -> bool:
        """Bring the scaling up to date with those rows. False if that can wait."""

    def state(self) -> Tree: ...

    def resume(self, state: Fields) -> None: ...
