"""Makes the checkpoints in tests/checkpoint/v1.zip: `python tests/checkpoint_fixtures.py`.

They stand for the files that users have. Once a format is released they are never made again: a
change that stops them loading needs a new format version.
"""

import pickle
import tempfile
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from gemcore import Fleet, StreamClassifier, StreamOptimizer
from gemcore.cli import main
from logs import CLASSIFY, OPTIMIZE, log

ARCHIVE = Path(__file__).resolve().parent / "checkpoint" / "v1.zip"
ROWS = 60
X = np.linspace(-1, 1, ROWS)[np.arange(ROWS) * 7 % ROWS, None]
COST, LABELS = (X[:, 0] - 0.3) ** 2, np.where(X[:, 0] > 0, "high", "low")
STATES = {
    "optimize": OPTIMIZE + ",fuel --context air --limit smoke<=9 --state optimize.gem",
    "classify": CLASSIFY + " --features air --by machine --delay 3 --json --state classify.gem",
}


def make():
    for method in ("auto", "gem-ea"):
        optimizer = StreamOptimizer([(-1, 1)], method=method, seed=0)
        optimizer.tell(X, COST)
        optimizer.save(f"optimizer-{method}.gem")
    Path("optimizer.pickle").write_bytes(pickle.dumps(optimizer))
    for method in ("auto", "dgoa"):
        classifier = StreamClassifier(method=method, window=20, hidden=4, seed=0)
        classifier.partial_fit(X, LABELS).save(f"classifier-{method}.gem")
        np.save(f"classifier-{method}.npy", classifier.predict_proba(X))
    fleet = Fleet(StreamClassifier(window=20, hidden=4, seed=0))
    fleet.partial_fit(X, LABELS, by=["pump"] * ROWS).save("fleet.gem")
    np.save("fleet.npy", fleet["pump"].predict_proba(X))
    Path("log.csv").write_text(log(ROWS))
    for command in STATES.values():
        main(command.split())


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        zipfile.ZipFile(ARCHIVE, "w") as archive,
    ):
        make()
        for path in sorted(Path().iterdir()):
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes(), zipfile.ZIP_DEFLATED)
