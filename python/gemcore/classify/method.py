"""What sets the default and the paper's method apart in the ensemble that runs both."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gemcore.checkpoint import Fields, Tree
from gemcore.classify.members.member import Member, Options
from gemcore.classify.recent_rows import RecentRows
from gemcore.data.schema import Policy


class Drift(NamedTuple):
    severity: float  # 0 for none
    change: int | None = None  # the time at which a new concept began, if one did
    inputs: Sequence[int] = ()  # that moved, the clearest first


class Method(Protocol):
    """Which members there are, how rows are scaled for them, and how drift is found."""

    members: Sequence[type[Member]]
    policy: Policy
    recent: RecentRows
    recalls: bool
    """Whether earlier concepts are kept, for when they return."""
    deals_out_blocks: bool
    """Whether a batch that is sorted by class is mixed before it is learned."""
    longest_lateness: int
    """In rows. Later labels are treated as if this late."""
    trust_variance: float
    label_noise: float
    """The first values of these two; see Pool in cpp/gemcore/classify/pooling.hpp."""

    def __init__(self, options: Options) -> None: ...

    def detect(self, start: int, time: int, lateness: int) -> Drift:
        """Any drift in the window from `start` to `time`."""

    def rescale(self, start: int, time: int, lateness: int) -> bool:
        """Bring the scaling up to date with those rows. False if that can wait."""

    def state(self) -> Tree: ...

    def resume(self, state: Fields) -> None: ...
