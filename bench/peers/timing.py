"""What the timing suites share."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Comparison:
    """Seconds for the same work, done by us and by a peer (or by us in another way)."""

    case: str
    ours: float
    peer_name: str
    peer: float

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    def __str__(self) -> str:
        return (
            f"| {self.case} | {duration(self.ours)} | {self.peer_name} | {duration(self.peer)} "
            f"| {self.ratio:.2f}× |"
        )


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def seconds_per_call(work: Callable[[], object], budget: float = 0.3) -> float:
    """The median time of `work`, repeated for about `budget` seconds and at least once."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
