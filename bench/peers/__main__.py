"""Runs the timing suites: the modules here, each with a `comparisons()` generator."""

import argparse
import importlib
import pkgutil

from bench import peers
from gemcore import _native


def main() -> None:
    suites = [module.name for module in pkgutil.iter_modules(peers.__path__)]
    suites = [name for name in suites if name not in ("__main__", "timing")]
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=peers.__doc__)
    parser.add_argument("--only", nargs="+", choices=suites, default=suites)
    parser.add_argument(
        "--rounds",
        type=int,
        default=1,
        help="run each suite so many times, and give each case's round with the median ratio",
    )
    options = parser.parse_args()
    for name in options.only:
        print(f"\n{name} (level {_native.LEVEL})\n")
        print("| Case | gemcore | Against | Its time | Ratio | Range |\n|---|--:|---|--:|--:|--:|")
        suite = importlib.import_module(f"{peers.__name__}.{name}")  # with its own peers alone
        rounds = [list(suite.comparisons()) for _ in range(options.rounds)]
        for repeats in zip(*rounds, strict=True):
            ordered = sorted(repeats, key=lambda comparison: comparison.ratio)
            spread = f"{ordered[0].ratio:.2f} to {ordered[-1].ratio:.2f}"
            print(f"{ordered[(len(ordered) - 1) // 2]} {spread} |", flush=True)


if __name__ == "__main__":
    main()
