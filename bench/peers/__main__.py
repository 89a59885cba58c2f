"""Runs the timing suites: each module here that has a `comparisons()` generator."""

import argparse
import importlib
import pkgutil

from bench import peers
from gemcore import _native


def main() -> None:
    modules = {
        module.name: importlib.import_module(f"{peers.__name__}.{module.name}")
        for module in pkgutil.iter_modules(peers.__path__)
        if module.name != "__main__"
    }
    suites = [name for name, module in modules.items() if hasattr(module, "comparisons")]
    parser = argparse.ArgumentParser(prog="python -m bench.peers", description=peers.__doc__)
    parser.add_argument("--only", nargs="+", choices=suites, default=suites)
    for name in parser.parse_args().only:
        print(f"\n{name} (level {_native.LEVEL})\n")
        print("| Case | gemcore | Against | Its time | Ratio |\n|---|--:|---|--:|--:|")
        for comparison in modules[name].comparisons():
            print(comparison, flush=True)


if __name__ == "__main__":
    main()
