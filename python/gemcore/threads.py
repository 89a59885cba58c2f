"""How many threads a model may use."""

import functools
import math
import os
from contextlib import suppress
from pathlib import Path


def thread_count(requested: int | None) -> int:
    """The threads to ask of the core, which also obeys OMP_NUM_THREADS and threadpoolctl."""
    return requested or _usable_cores()


@functools.cache
def _usable_cores() -> int:
    try:
        membership = Path("/proc/self/cgroup").read_text(errors="replace")
    except OSError:
        membership = ""
    return max(1, int(min(os.cpu_count() or 1, cpu_quota(Path("/sys/fs/cgroup"), membership))))


def cpu_quota(root: Path, membership: str = "") -> float:
    """The tightest limit in cores on this process's control groups and those above them.

    OpenMP does not see it. `membership` has a line `number:controllers:path` for each hierarchy.
    """
    groups = [Path(line.split(":", 2)[-1].lstrip("/")) for line in membership.splitlines()]
    folders = {Path(), *groups, *(parent for group in groups for parent in group.parents)}
    quotas = [math.inf]
    for folder in folders:
        version_1 = [root / "cpu" / folder / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
        for files in ([root / folder / "cpu.max"], version_1):
            with suppress(OSError, ValueError):
                quota, period = " ".join(file.read_text() for file in files).split()
                quotas.append(math.inf if quota in ("max", "-1") else int(quota) / int(period))
    return min(quotas)
