"""How many threads a model may use."""

import functools
import math
import os
from pathlib import Path


def thread_count(requested: int | None) -> int:
    """The threads to ask of the core, which also obeys OMP_NUM_THREADS and threadpoolctl."""
    return requested or _usable_cores()


@functools.cache
def _usable_cores() -> int:
    return max(1, int(min(os.cpu_count() or 1, cpu_quota(Path("/sys/fs/cgroup")))))


def cpu_quota(cgroup: Path) -> float:
    """A container's limit in cores, which OpenMP does not see; infinite if there is none."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, v1
        try:
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
        except OSError:
            continue
        return math.inf if quota in ("max", "-1") else int(quota) / int(period)
    return math.inf
