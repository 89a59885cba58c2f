import csv
import io
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from gemcore.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def gemcore(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder, on `log` saved as log.csv."""
    monkeypatch.chdir(tmp_path)

    def run(command, log=None, code=0):
        if log is not None:
            Path("log.csv").write_text(log, encoding="utf-8")
        try:
            status = main(command.split())
        except SystemExit as stop:
            status = stop.code
        result = Result(status, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run
