"""What the ensemble asks of a member. One that is written in Python need only give `opinions`."""

from typing import Any, ClassVar, NamedTuple

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.recent_rows import RecentRows, Singles
from gemcore.search import Searcher


class Options(NamedTuple):
    """`StreamClassifier`'s arguments of these names, checked."""

    hidden: list[int] | None
    batch_size: int
    window: int
    seed: int
    threads: int | None
    searcher: Searcher | None = None


class Member:
    """It reads labelled rows from `recent`, which the ensemble fills."""

    name: ClassVar[str]
    """In checkpoints, so it never changes."""
    version: ClassVar[int] = 1
    """Of what `state` gives."""
    first_trust: ClassVar[tuple[float, ...]]
    """The weight that each of its opinions starts with."""

    def __init__(self, options: Options, recent: RecentRows) -> None:
        self.options, self.recent = options, recent

    def kernel(self) -> Any:
        """The member as the core runs it. It is asked for again after every other call."""
        shape = self.recent.width, self.recent.classes
        return core.python_member(self.opinions, len(self.first_trust), *shape)

    def opinions(self, first: int, count: int, queries: Singles, after: Ints) -> Floats:
        """Class probabilities by opinion, then for the rows and then the scaled `queries`.

        The `count` rows from time `first` on are in `recent` already, and are to be learned. A
        row's answer must not use its own label, nor a query's any but those of `after` rows.
        """
        raise NotImplementedError

    def grow(self) -> None:
        """`recent` has gained inputs or classes."""

    def expect_lateness(self, period: int) -> None:
        """Labels are from now on up to `period` rows late."""

    def retune(self, start: int, time: int, severity: float) -> dict[str, float]:
        """After each window, whose drift had this `severity`. Gives entries for the trace."""
        return {}

    def relevance(self) -> Floats | float:
        """How strongly it responds to each input, if it can tell."""
        return 0.0

    def reindex(self, relevance: Floats, time: int) -> None:
        """The scaling of `recent` has been refitted."""

    def state(self) -> Tree:
        return {}

    def resume(self, state: Fields, version: int, time: int) -> None:
        """Take back a `state`, once `grow` has given the member its shape."""
