"""Whether the optimiser slows or grows as it runs: python -m bench.ageing [BATCHES]"""

import argparse
import itertools
import pickle
import resource
import time

from bench.peers.optimizer import stream
from bench.peers.timing import duration
from gemcore import StreamOptimizer

_TIMED_BATCHES = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batches", type=int, nargs="?", default=100_000)
    last = parser.parse_args().batches
    optimizer = StreamOptimizer([(-5, 5)] * 10, seed=0, threads=1)
    batches, done, copies = stream(10, 50), 0, {}
    for age in (1000, last // 10, last):
        # A recommendation changes nothing, so only the timed batches ask for one.
        for X, y in itertools.islice(batches, max(age - done, 0)):
            optimizer.tell(X, y)
        done = max(age, done)
        copies[done] = pickle.dumps(optimizer), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    # The ages take turns on the same rows, so that changes in the machine's load cancel out.
    models = {age: pickle.loads(state) for age, (state, _) in copies.items()}
    seconds = dict.fromkeys(models, 0.0)
    for X, y in itertools.islice(batches, _TIMED_BATCHES):
        for age, model in models.items():
            start = time.process_time()
            model.tell(X, y)
            model.recommend()
            seconds[age] += time.process_time() - start
    print("| Batches before | Time per batch | State | Peak memory |\n|--:|--:|--:|--:|")
    for age, (state, peak) in copies.items():
        time_each = duration(seconds[age] / _TIMED_BATCHES)
        print(f"| {age:,} | {time_each} | {len(state) / 1e6:.1f} MB | {peak / 1e3:.0f} MB |")


if __name__ == "__main__":
    main()
