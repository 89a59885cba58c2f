"""Files of format version 1 still open, know what they knew, and go on learning."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from gemcore import load
from gemcore.cli import main
from logs import CLASSIFY, OPTIMIZE, log_lines

ARCHIVE = Path(__file__).with_name("v1.zip")
ROWS = 60
X = np.linspace(-1, 1, ROWS)[np.arange(ROWS) * 7 % ROWS, None]
COST, LABELS = (X[:, 0] - 0.3) ** 2, np.where(X[:, 0] > 0, "high", "low")
STATES = {
    "optimize": OPTIMIZE + ",fuel --context air --limit smoke<=9 --state optimize.gem",
    "classify": CLASSIFY + " --features air --by machine --delay 3 --json --state classify.gem",
}


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["optimizer-auto.gem", "optimizer-gem-ea.gem", "optimizer.pickle"])
def test_optimizer(name):
    optimizer = load(name) if name.endswith("gem") else pickle.loads(Path(name).read_bytes())
    assert optimizer.recommend().x == pytest.approx([0.3], abs=0.15)
    optimizer.tell(X, COST)
    assert optimizer.rows_seen == 2 * ROWS


@pytest.mark.parametrize("name", ["classifier-auto.gem", "classifier-dgoa.gem", "fleet.gem"])
def test_classifier(name):
    classifier = load(name)["pump"] if name == "fleet.gem" else load(name)
    assert classifier.predict_proba(X) == pytest.approx(np.load(name[:-3] + "npy"), abs=1e-4)
    assert classifier.partial_fit(X, LABELS).rows_seen == 2 * ROWS


def test_states_of_the_command_line(capsys):
    with open("log.csv", "a", newline="") as log:
        log.writelines(log_lines(100)[ROWS:])
    assert main(STATES["optimize"].split()) == 0
    assert [line[:4] for line in capsys.readouterr().out.splitlines()] == ["row,", "100,"]
    assert main(STATES["classify"].split()) == 0
    out, err = capsys.readouterr()
    assert f"has read {ROWS} rows" in err
    assert json.loads(out)["rows"] == 100


def test_a_new_process_can_load_a_state_before_it_has_used_any_model():
    script = "import gemcore; print(len(gemcore.load('classify.gem')))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"2"


@pytest.mark.parametrize("rows", [ROWS, 200])
@pytest.mark.parametrize("command", STATES)
def test_a_state_gets_a_report(command, rows):
    with open("log.csv", "a", newline="") as log:
        log.writelines(log_lines(rows)[ROWS:])
    assert main(f"{STATES[command]} --report r.html".split()) == 0
    assert f"Read {rows} rows" in Path("r.html").read_text(encoding="utf-8")
