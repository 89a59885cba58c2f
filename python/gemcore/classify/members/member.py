"""What the ensemble asks of a member. One that is written in Python need only give `opinions`."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checkpoint.state import stored_members
from gemcore.checks import Floats, Ints
from gemcore.classify.arrays import Singles
from gemcore.classify.recent_rows import RecentRows
from gemcore.search import Searcher

_RETIRED = {"level trees": 1}  # a checkpoint that has one opens without it


class Options(NamedTuple):
    """`StreamClassifier`'s arguments of these names, checked."""

    hidden: list[int] | None
    batch_size: int
    window: int
    seed: int
    threads: int | None
    searcher: Searcher | None = None


class Window(NamedTuple):
    """The rows from time `start` to `time`, which have just been learned."""

    start: int
    time: int
    severity: float  # of any drift
    change: int | None  # the time at which a new concept began, if one did
    trust: Sequence[float] = ()  # in the member's opinions
    worth: float = 0.0  # of its first, if that `is_audited`; see Pool.audit
    smooth_trust: float = 1.0  # in all the members that are `smooth`
    headroom: float = 1.0  # its errors, as a share of those of the commonest class as the answer


class Member:
    """It reads labelled rows from `recent`, which the ensemble fills."""

    name: ClassVar[str]
    """In checkpoints, so it never changes."""
    version: ClassVar[int] = 1
    """Of what `state` gives."""
    first_trust: ClassVar[tuple[float, ...]]
    """The weight that each of its opinions starts with."""
    smooth: ClassVar[bool] = False
    """Whether it draws smooth boundaries."""
    signed: ClassVar[tuple[int, ...]] = ()
    """The opinions that may count against a class even when labels are late."""
    corrects: ClassVar[bool] = False
    """Whether its opinions only correct those of the others, and are no answers of their own."""
    heir: ClassVar[str | None] = None
    """The member that takes over its trust where it is not `frozen`."""
    successor: ClassVar[str | None] = None
    """The member that takes over its trust when the concept changes and labels are late."""

    def __init__(self, options: Options, recent: RecentRows) -> None:
        self.options, self.recent = options, recent

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "kept_kernel"}

    @property
    def is_audited(self) -> bool:
        """Whether it wants to know what its first opinion is worth."""
        return False

    @property
    def is_resting(self) -> bool:
        """Whether it has nothing to say."""
        return False

    def kernel(self) -> Any:
        """The member as the core runs it. It is kept until `grow` or `forget_kernel`."""

        def opinions(*segment: Any) -> Singles:
            return np.ascontiguousarray(self.opinions(*segment), np.float32)

        shape = self.recent.width, self.recent.classes
        return core.python_member(opinions, len(self.first_trust), *shape)

    @cached_property
    def kept_kernel(self) -> Any:
        if self.is_resting:
            return core.resting_member(
                len(self.first_trust), self.recent.width, self.recent.classes
            )
        return self.kernel()

    def forget_kernel(self) -> None:
        """For when an array that `kernel` gave to the core is replaced, or a number changes."""
        vars(self).pop("kept_kernel", None)

    def opinions(self, first: int, count: int, queries: Singles, after: Ints) -> Floats:
        """Class probabilities by opinion, then for the rows and then the scaled `queries`.

        The `count` rows from time `first` on are in `recent` already, and are to be learned. A
        row's answer must not use its own label, nor a query's any but those of `after` rows.
        """
        raise NotImplementedError

    def grow(self) -> None:
        """`recent` has gained inputs or classes."""

    def make_room(self, tokens: int) -> bool:
        """The next rows bring so many tokens. Whether that takes a new `kernel`."""
        return False

    def expect_lateness(self, period: int) -> None:
        """Labels are from now on up to `period` rows late."""

    def retune(self, window: Window) -> dict[str, float]:
        """After each window. Gives entries for the trace."""
        return {}

    def relevance(self) -> Floats | float:
        """How strongly it responds to each input, if it can tell."""
        return 0.0

    def reindex(self, relevance: Floats, time: int) -> None:
        """The scaling of `recent` has been refitted."""

    def frozen(self, recent: RecentRows) -> Self | None:
        """A copy that need only predict, from a frozen `recent`; None to play no part in recall."""
        return None

    def lasting_trust(self, trust: list[float]) -> list[float]:
        """What of its opinions' trust holds for that copy."""
        return trust

    def state(self) -> Tree:
        return {}

    def resume(self, state: Fields, version: int, time: int) -> None:
        """Take back a `state`, once `grow` has given the member its shape."""

    def _copy_for(self, recent: RecentRows) -> Self:
        """It shares this member's arrays."""
        twin = object.__new__(type(self))
        vars(twin).update(self.__getstate__(), recent=recent)
        return twin


def member_states(members: list[Member]) -> list[Tree]:
    return [
        {"type": m.name, "version": m.version, "opinions": len(m.first_trust), "arrays": m.state()}
        for m in members
    ]


def resume_members(
    members: list[Member], state: Fields, time: int
) -> tuple[dict[str, int], dict[str, int]]:
    """Gives the number of opinions of each stored member, and of each of these."""
    stored = stored_members(state, _RETIRED | {member.name: member.version for member in members})
    for member in members:
        if own := stored.get(member.name):
            member.resume(own.part("arrays"), own.integer("version"), time)
    return (
        {name: own.integer("opinions", 1, 100) for name, own in stored.items()},
        {member.name: len(member.first_trust) for member in members},
    )
