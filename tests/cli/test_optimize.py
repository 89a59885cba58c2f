import re
from pathlib import Path

import pytest

from gemcore import StreamOptimizer
from gemcore.tables import read_table
from logs import OPTIMIZE, log, with_cell

EVERYTHING = "optimize log.csv --minimize cost --settings speed,gear,fuel --context air"


def test_it_writes_what_python_gives_for_each_batch_and_the_part_batch(gemcore):
    lines = gemcore(OPTIMIZE + " --seed 3", log(120)).lines
    assert [line["row"] for line in lines] == ["50", "100", "120"]
    assert lines[0]["time"] == "2024-01-01T00:49"
    rows, optimizer = read_table("log.csv"), StreamOptimizer({"speed": None}, seed=3)
    for line, start in zip(lines, (0, 50, 100), strict=True):
        optimizer.tell(rows["speed"][start : start + 50], rows["cost"][start : start + 50])
        best = optimizer.recommend()
        assert (float(line["speed"]), float(line["predicted"])) == (best.x[0], best.predicted)


@pytest.mark.parametrize("method", ["auto", "gem-ea"])
def test_runs_with_no_seed_repeat(gemcore, method):
    command = f"{OPTIMIZE} --method {method}"
    assert gemcore(command, log(100)).out == gemcore(command).out


def test_context_and_whole_and_categorical_settings(gemcore):
    result = gemcore(EVERYTHING + " --integer GEAR --batch 150", log(300))
    last, air = result.lines[-1], read_table("log.csv")["air"][-1]
    assert (last["gear"], last["fuel"]) == ("2", "gas")
    assert float(last["speed"]) == pytest.approx(3 + air, abs=0.5)
    assert re.search(r"fuel +\w+ +gas", result.err)


def test_numbers_as_codes_in_settings_and_context(gemcore):
    last = gemcore(OPTIMIZE + ",gear --context fuel,air --categorical gear", log(150)).lines[-1]
    assert last["gear"] == "2"
    text = with_cell(log(60), 1, "fuel", "")
    assert gemcore(OPTIMIZE + " --context gear,fuel --categorical gear --batch 20", text).lines


def test_maximising_within_bounds(gemcore):
    lines = gemcore(
        "optimize log.csv --maximize cost --settings speed --bounds speed=4:8", log(100)
    )
    assert 7.5 < float(lines.lines[-1]["speed"]) <= 8


def test_a_limit_on_another_outcome(gemcore):
    last = gemcore(OPTIMIZE + " --limit smoke>=7 --limit smoke<=9", log(100)).lines[-1]
    assert 7 <= float(last["predicted_smoke"]) < 7.7


def test_a_largest_step(gemcore):
    lines = gemcore(OPTIMIZE + " --max-step speed=0.25", log(150)).lines
    speeds = read_table("log.csv")["speed"][49::50]
    assert all(
        abs(float(a["speed"]) - b) <= 0.25 + 1e-9 for a, b in zip(lines, speeds, strict=True)
    )


def test_it_says_so_when_nothing_is_feasible(gemcore):
    result = gemcore(OPTIMIZE + " --limit smoke<=-5 --report r.html", log(100), code=3)
    assert [line["speed"] for line in result.lines] == ["", ""]
    assert result.lines[-1]["note"] in result.err
    assert result.lines[-1]["note"]
    assert "nothing is feasible" in result.err


def test_gaps_are_counted(gemcore):
    text = with_cell(with_cell(log(50), 4, "cost", "NA"), 50, "speed", "")
    result = gemcore(OPTIMIZE + " --max-step speed=1", text)
    assert "Skipped 1 row with no cost.\nFilled in 1 missing value." in result.err
    assert result.lines[0]["speed"]


def test_the_newest_context_counts_even_if_its_outcome_is_still_to_come(gemcore):
    text = with_cell(with_cell(log(200), 200, "cost", ""), 199, "air", "0.1")
    last = gemcore(EVERYTHING + " --batch 200", with_cell(text, 200, "air", "1.9")).lines[-1]
    assert float(last["speed"]) > 4.3


def test_by_gives_each_machine_what_its_own_log_would(gemcore):
    lines = gemcore(OPTIMIZE + " --by machine --batch 40", log(200)).lines
    alone = "".join(line for line in log(200).splitlines(True) if ",A," not in line)
    expected = [line["speed"] for line in gemcore(OPTIMIZE + " --batch 40", alone).lines]
    assert [line["speed"] for line in lines if line["machine"] == "B"] == expected


def test_a_setting_keeps_its_name_beside_a_column_of_ours(gemcore):
    text = log(50).replace("speed", "drift").replace("gear", "row")
    line = gemcore("optimize log.csv --minimize cost --settings drift,row", text).lines[0]
    assert (line["row_"], line["drift_"]) == ("50", "0")


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (",sped", 1, "no column 'sped' (did you mean 'speed'?). Its columns are time, machine"),
        (",cost", 2, "'cost' is named twice"),
        (" --context time", 2, "time stamps"),
        (" --bounds air=0:1", 2, "--bounds names 'air', which is not one of speed"),
        (" --bounds speed=2:1", 2, "low end is above"),
        (" --bounds speed", 2, "is not like A=1.5:3"),
        (",fuel --bounds fuel=0:1", 2, "holds categories"),
        (" --integer speed --bounds speed=1.2:1.8", 2, "hold no --integer"),
        (" --header-line 99", 1, "it has nothing from line 99 on"),
        (" --where fuel==gas", 1, "If gas is a word, it needs quotes"),
        (" --max-step air=1", 2, "--max-step names 'air'"),
        (" --limit fuel<=1", 1, "line 2, column 'fuel'"),
        (" --batch 0", 2, "from 1 to"),
        (" --maximize smoke", 2, "not allowed with"),
        (" --output log.csv", 2, "are the same file"),
        (" --report out.csv --output o", 2, "would replace"),
        (" air", 2, "commas"),
        (" --report nowhere/r.html", 1, "there is no folder"),
        (" --scheduler tcp://127.0.0.1:1", 2, "needs --by"),
    ],
)
def test_mistakes_are_named(gemcore, options, code, message):
    Path("out.csv").write_text("my data")
    result = gemcore(OPTIMIZE + options, log(30), code)
    assert message in result.err
    assert not result.out


def test_the_gain_and_the_verdict_are_written_and_said(gemcore):
    result = gemcore(EVERYTHING + " --batch 150", log(300))
    last, cost = result.lines[-1], read_table("log.csv")["cost"][-1]
    low, gain, high = (float(last[name]) for name in ("gain_low", "gain", "gain_high"))
    assert (0 < low <= gain <= high, last["verdict"]) == (True, "move")
    assert gain == pytest.approx(cost, rel=0.1)
    assert re.match(
        r"Change speed from \S+ to .*, to lower cost by about \S+ \(90% range", result.err
    )
    assert gemcore(OPTIMIZE, log(3)).err.startswith("Hold the present settings: too little")


def test_steps_sums_and_stated_delays(gemcore):
    last = gemcore(OPTIMIZE + " --step speed=0.75 --dead-time 0", log(100)).lines[-1]
    assert float(last["speed"]) in (3.75, 4.5)
    last = gemcore(OPTIMIZE + ",air --equal SPEED-20e-1*air=1.5", log(100)).lines[-1]
    assert float(last["speed"]) - 2 * float(last["air"]) == pytest.approx(1.5, abs=1e-9)
    assert "is not a weighted sum of" in gemcore(OPTIMIZE + " --equal speed+x=1", code=2).err
    assert "needs a low end above 0" in gemcore(OPTIMIZE + " --log-scale speed", code=1).err


def test_an_outcome_of_words_needs_a_test(gemcore):
    command = "optimize log.csv --settings speed --maximize state"
    assert "state=='yes'" in gemcore(command, log(200), code=1).err
    assert float(gemcore(command + "=='worn'").lines[-1]["speed"]) > 6


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_an_output_that_cannot_be_written_is_named(gemcore):
    assert "/dev/full: No space" in gemcore(OPTIMIZE + " -o /dev/full", log(9), code=1).err
