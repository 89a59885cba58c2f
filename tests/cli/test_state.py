import os
from pathlib import Path

import pytest

from gemcore import Fleet, StreamClassifier, StreamOptimizer, load
from gemcore.cli.run.state import sole_use
from logs import CLASSIFY, HEADER, OPTIMIZE, log, log_lines, with_cell

STATE = " --state s.gem"
JOBS = [
    OPTIMIZE,
    OPTIMIZE + ",fuel --by machine",
    CLASSIFY + " --delay 7",
    CLASSIFY + " --by machine",
]


@pytest.mark.parametrize("job", JOBS)
def test_a_log_that_grows_in_pieces_ends_like_one_read_whole(gemcore, job):
    whole = log(170)
    gemcore(job + " -o plain.csv", whole)
    in_a_label, at_a_line_end = len(log(71)) - 3, len(log(130)) - 1
    for end in (len(log(33)), len(log(60)) + 22, in_a_label, in_a_label, at_a_line_end, len(whole)):
        gemcore(job + STATE + " -o out.csv", whole[:end])
    assert Path("out.csv").read_text() == Path("plain.csv").read_text()
    assert sorted(os.listdir()) == ["log.csv", "out.csv", "plain.csv", "s.gem"]


def test_standard_output_gets_each_finished_line_once(gemcore):
    whole = log(200)
    ends = len(log(70)), len(log(100)) - 2, len(log(100)) - 2, len(whole), len(whole)
    lines = [line for end in ends for line in gemcore(OPTIMIZE + STATE, whole[:end]).lines]
    assert lines == gemcore(OPTIMIZE).lines


def test_a_last_row_with_no_line_end_counts_and_is_learned_once(gemcore):
    command = CLASSIFY + STATE + " --json --new-log"
    assert gemcore(command, log(40)[:-1]).json["rows"] == 40
    assert gemcore(command).json["rows"] == 40
    found = gemcore(command, HEADER + "".join(log_lines(90)[40:])).json
    assert found["rows"] == gemcore(command).json["rows"] == 90
    assert found["accuracy"] == gemcore(CLASSIFY + " --json", log(90)).json["accuracy"]


def test_load_gives_the_model(gemcore):
    gemcore(OPTIMIZE + STATE, log(100))
    assert isinstance(load("s.gem"), StreamOptimizer)
    assert load("s.gem").recommend().settings["speed"] == pytest.approx(4, abs=1)
    gemcore(CLASSIFY + " --by machine --state f.gem")
    assert isinstance(load("f.gem"), Fleet)
    assert load("f.gem")["A"].classes_.tolist() == ["sound", "worn"]


def test_after_a_bad_row_is_mended_the_run_goes_on(gemcore):
    command = OPTIMIZE + " --batch 5 -o out.csv"
    gemcore(command + STATE, with_cell(log(60), 55, "cost", "1O.5"), code=1)
    assert "has read 40 rows" in gemcore(command + STATE, log(60)).err
    assert Path("out.csv").read_text() == gemcore(OPTIMIZE + " --batch 5").out


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        (OPTIMIZE + " --batch 20", log(99), "made with --batch 50, and this run has --batch 20"),
        (OPTIMIZE + " --context air", log(99), "with no --context, and this run has --context air"),
        (OPTIMIZE + " --seed 1", log(99), "--seed 0"),
        (OPTIMIZE + " --by machine", log(99), "no --by"),
        (CLASSIFY, log(99), "is a state of 'gemcore optimize'"),
        (OPTIMIZE, HEADER + "".join(log_lines(99)[9:]), "add --new-log"),
        (OPTIMIZE, with_cell(log(99), 89, "speed", "1"), "have since been changed"),
        (OPTIMIZE, log(80), "have since been changed"),
    ],
    ids=range(8),
)
def test_a_mismatched_state_is_refused_by_name_and_kept(gemcore, command, text, message):
    gemcore(OPTIMIZE + STATE, log(90))
    before = Path("s.gem").read_bytes()
    err = gemcore(command + STATE, text, code=1).err
    assert message in err
    assert "s.gem" in err
    assert Path("s.gem").read_bytes() == before


@pytest.mark.parametrize("spoil", ["cut", "empty", "python"])
def test_a_file_that_is_no_state_is_refused_and_kept(gemcore, spoil):
    StreamClassifier().save("s.gem")
    content = Path("s.gem").read_bytes()[: {"cut": -40, "empty": 0, "python": None}[spoil]]
    Path("s.gem").write_bytes(content)
    assert "s.gem is" in gemcore(CLASSIFY + STATE, log(9), code=1).err
    assert Path("s.gem").read_bytes() == content


def test_limits_steps_and_the_case_of_names_may_change(gemcore):
    gemcore(OPTIMIZE + STATE + " --limit smoke<=9", log(50))
    command = OPTIMIZE.replace("speed", "SPEED") + STATE + " --limit Smoke<=2 --max-step speed=20"
    (line,) = gemcore(command, log(100).replace("smoke", "SMOKE")).lines
    assert float(line["predicted_smoke"]) <= 2


def test_an_output_file_that_is_not_the_states_is_kept(gemcore):
    gemcore(CLASSIFY + STATE + " -o out.csv", log(20))
    Path("out.csv").write_text("my notes")
    assert "out.csv is not the output" in gemcore(CLASSIFY + STATE + " -o out.csv", log(30), 1).err
    assert Path("out.csv").read_text() == "my notes"
    Path("out.csv").unlink()
    assert "starts after row 20" in gemcore(CLASSIFY + STATE + " -o out.csv").err
    assert len(Path("out.csv").read_text().splitlines()) == 11


def test_a_state_serves_one_run_at_a_time_and_old_drafts_go(gemcore):
    with sole_use("s.gem"):
        assert "in use by another run" in gemcore(CLASSIFY + STATE, log(9), code=1).err
    Path(".s.gem.0123abcd.tmp").touch()
    gemcore(CLASSIFY + STATE)
    assert sorted(os.listdir()) == ["log.csv", "s.gem"]
