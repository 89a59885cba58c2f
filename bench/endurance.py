"""Memory and time on long logs, and runs that are killed at random: `python -m bench.endurance`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench.logs import CLASSIFY, GEMCORE, OPTIMIZE, REGRESS, write_log

_KILLS = 20
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# A child's peak starts from its parent's size, so a small process in between does the measuring.
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss, used.ru_utime + used.ru_stime)"""
# The optimiser's time goes by the batch and its memory does not, so its batches are large.
_LONG_RUNS = {
    "classify": (CLASSIFY, 1_000_000),
    "optimize": ([*OPTIMIZE, "--batch", "2000"], 1_000_000),
    "regress": (REGRESS, 200_000),
}


def memory(folder: Path, jobs: Iterable[str] = _LONG_RUNS) -> None:
    print("| Command | Rows | Peak memory | Processor time |\n|---|--:|--:|--:|")
    for job in jobs:
        options, least = _LONG_RUNS[job]
        for rows in (least, 10 * least):
            state = ["--state", str(folder / f"{job}{rows}.gem"), "-o", os.devnull]
            command = [*GEMCORE, job, str(write_log(folder / "log.csv", rows)), *options, *state]
            used = subprocess.check_output([sys.executable, "-c", _PEAK, *command])
            peak, seconds = map(float, used.split())
            size = peak * (1 if sys.platform == "darwin" else 1024) / 1e6
            print(f"| `gemcore {job}` | {rows:,} | {size:.0f} MB | {seconds:.1f} s |", flush=True)


def kills(folder: Path) -> None:
    print("| Command | Kills | Saves reached | Same state | Same output |\n|---|--:|--:|---|---|")
    for job, options, rows in (("optimize", OPTIMIZE, 40_020), ("classify", CLASSIFY, 1_000_000)):
        base = [*GEMCORE, job, str(write_log(folder / "log.csv", rows)), *options]
        whole, broken = folder / f"{job}-whole", folder / f"{job}-broken"
        start = time.perf_counter()
        subprocess.run(_saving(base, whole), check=True, **_QUIET)
        killed, saves = _kill_repeatedly(base, broken, (time.perf_counter() - start) / _KILLS)
        subprocess.run(_saving(base, broken), check=True, **_QUIET)
        state, output = (
            whole.with_suffix(suffix).read_bytes() == broken.with_suffix(suffix).read_bytes()
            for suffix in (".gem", ".csv")
        )
        print(f"| `gemcore {job}` | {killed} | {saves} | {state} | {output} |", flush=True)


def _saving(command: list[str], stem: Path) -> list[str]:
    return [*command, "--save-every", "0", "--state", f"{stem}.gem", "-o", f"{stem}.csv"]


def _kill_repeatedly(command: list[str], stem: Path, longest: float) -> tuple[int, int]:
    """How many runs were killed, and how many different states they left."""
    output, state = stem.with_suffix(".csv"), stem.with_suffix(".gem")
    output.touch()
    killed, states = 0, set()
    for delay in np.random.default_rng(1000).uniform(0, longest, _KILLS):
        before = output.stat().st_mtime_ns
        with subprocess.Popen(_saving(command, stem), **_QUIET) as process:
            while process.poll() is None and output.stat().st_mtime_ns == before:  # still starting
                time.sleep(0.001)
            time.sleep(delay)
            process.kill()
        killed += process.returncode < 0
        states |= {hash(state.read_bytes())} if state.exists() else set()
    return killed, len(states)


def main() -> None:
    studies = {"memory": memory, "kills": kills}
    parser = argparse.ArgumentParser(prog="python -m bench.endurance", description=__doc__)
    parser.add_argument("study", choices=studies)
    with tempfile.TemporaryDirectory() as folder:
        studies[parser.parse_args().study](Path(folder))


if __name__ == "__main__":
    main()
