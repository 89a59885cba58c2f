"""One log in the forms that plants export it in."""

import datetime
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from gemcore import StreamOptimizer
from logs import CLASSIFY, HEADER, OPTIMIZE, REGRESS, log, log_lines, with_cell

JOBS = [OPTIMIZE + ",fuel --context air --batch 40", CLASSIFY + " -o -"]
NAMES = HEADER.strip().split(",")
START = datetime.datetime(2024, 1, 29)
TIMES = [START + datetime.timedelta(hours=7 * row + row % 3) for row in range(160)]
CELLS = [line.strip().split(",")[1:] for line in log_lines(160)]


def table(spelling="%Y-%m-%d %H:%M", rows=range(160)):
    return HEADER + "".join(f"{TIMES[n]:{spelling}},{','.join(CELLS[n])}\n" for n in rows)


def answers(result):
    return [{name: cell for name, cell in line.items() if name != "time"} for line in result.lines]


def workbook():
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    for time, cells in zip(TIMES, CELLS, strict=True):
        book.active.append([time, *(cell if cell.isalpha() else float(cell) for cell in cells)])
    book.save("log.xlsx")
    return "log.xlsx"


def monthly_files():
    Path("months").mkdir()
    Path("months/notes.pdf").write_text("no table")
    for month, name in enumerate(["january", "february", "march"], 1):
        rows = [n for n, time in enumerate(TIMES) if time.month == month]
        overlap = range(max(0, rows[0] - 2), rows[-1] + 1)
        Path(f"months/{name}.csv").write_text(table("%d/%m/%Y %H:%M", overlap)[:-1])
    return "months"


def long_form(by_tag):
    lines = [
        f"{time},{name},{cell}\n"
        for time, cells in zip(TIMES, CELLS, strict=True)
        for name, cell in zip(NAMES[1:], cells, strict=True)
    ]
    if by_tag:
        lines.sort(key=lambda line: NAMES.index(line.split(",")[1]))
    Path("long.csv").write_text("time,tag,value\n" + "".join(lines))
    return "long.csv --long tag,value"


def other(text):
    Path("other.csv").write_text(text)
    return "other.csv"


FORMS = {
    "workbook": workbook,
    "monthly files": monthly_files,
    "long": lambda: long_form(False),
    "long by tag": lambda: long_form(True),
    "newest first": lambda: other(table("%d.%m.%Y %H:%M", range(159, -1, -1))),
    "shuffled": lambda: other(
        table("%m/%d/%y %I:%M %p", np.random.default_rng(0).permutation(160))
    ),
    "nearly sorted": lambda: other(table(rows=[*range(80, 160), *range(80)])) + " --time time",
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_answers_of_the_clean_file(gemcore, job, form):
    expected = answers(gemcore(job, table()))
    assert answers(gemcore(job.replace("log.csv", form()))) == expected


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("cell", ["Shutdown", "-9999", "77.7"])
def test_status_words_and_codes_give_what_empty_cells_give(gemcore, job, cell):
    def run(cell):
        text = log(160)
        for row in [*range(1, 100), 130]:
            text = with_cell(with_cell(text, row, "air", cell), row // 3 + 1, "cost", cell)
        return gemcore(job + " --missing -5,77.7", text)

    result = run(cell)
    assert result.out == run("").out
    assert re.search(f"air: 100 '?{cell}'? read as missing", result.err)


def test_other_disorder_is_said_and_an_ignored_time_leaves_the_order_alone(gemcore):
    result = gemcore(CLASSIFY + " -o -", table(rows=[*range(80, 160), *range(80)]))
    assert "time: 1 earlier than the row before" in result.err
    assert result.lines[0]["time"] == f"{TIMES[80]:%Y-%m-%d %H:%M}"
    lines = gemcore(CLASSIFY + ",time -o -", table(rows=range(159, -1, -1))).lines
    assert lines[0]["time"] == f"{TIMES[-1]:%Y-%m-%d %H:%M}"


def test_a_time_that_only_jitters_leaves_the_order_alone(gemcore):
    dates = [(n // 4 - 9 * (n % 50 == 20)) / 100 for n in range(160)]
    lines = [f"{date},{','.join(cells)}\n" for date, cells in zip(dates, CELLS, strict=True)]
    result = gemcore(CLASSIFY + " -o -", HEADER.replace("time", "date") + "".join(lines))
    assert [float(line["date"]) for line in result.lines] == dates


@pytest.mark.parametrize("stamp", [lambda n: 60 * n, lambda n: f"{n // 2 % 24:02}:{n % 2 * 3}0"])
def test_times_with_no_date_tell_that_the_newest_row_is_first(gemcore, stamp):
    lines = [f"{stamp(n)},{','.join(cells)}\n" for n, cells in enumerate(CELLS)]
    expected = gemcore(JOBS[1], HEADER + "".join(lines)).out
    assert gemcore(JOBS[1], HEADER + "".join(lines[::-1])).out == expected


@pytest.fixture
def told(monkeypatch):
    """The times that the optimiser is given."""
    told, tell = [], StreamOptimizer.tell

    def noting(*arguments, time):
        told.extend(time)
        return tell(*arguments, time=time)

    monkeypatch.setattr(StreamOptimizer, "tell", noting)
    return told


def test_the_time_reaches_the_optimiser(gemcore, told):
    gemcore(OPTIMIZE, table("%d.%m.%Y %H:%M"))
    assert told == [(time - START).total_seconds() for time in TIMES]


def test_a_date_of_birth_does_not_sort_a_file(gemcore, rng):
    text = table(rows=rng.permutation(160)).replace("time", "birth date")
    assert gemcore(CLASSIFY + " -o -", text).lines[0]["birth date"] == text.splitlines()[1][:16]


def test_a_date_and_a_time_of_day_in_two_columns(gemcore):
    text = "date," + table("%Y-%m-%d,%H:%M", range(159, -1, -1))
    assert [line["speed"] for line in gemcore(OPTIMIZE, text).lines] == [
        line["speed"] for line in gemcore(OPTIMIZE, table()).lines
    ]


def test_where_day_and_month_could_be_swapped_it_is_said(gemcore):
    text = table("%d/%m/%Y %H:%M", range(12, 40))
    assert "could be swapped; they are read as day-first (--dates)" in gemcore(CLASSIFY, text).out
    assert "swapped" not in gemcore(CLASSIFY + " --dates day-first").out
    assert "swapped" not in gemcore(CLASSIFY, table("%d/%m/%Y %H:%M")).out


@pytest.mark.parametrize("zones", [("", ""), ("+02:00", "+01:00")])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_the_clocks_repeat_keeps_its_order(gemcore, zones, direction):
    hours = [(1, zones[0]), (2, zones[0]), (2, zones[1]), (3, zones[1])]
    stamps = [f"2024-10-27 0{hour}:{tens}0{zone}" for hour, zone in hours for tens in range(6)]
    lines = [f"{stamp},{n * 7 % 24},{'ab'[n % 2]}\n" for n, stamp in enumerate(stamps)]
    command = "classify log.csv --target y --time time -o -"
    result = gemcore(command, "time,x,y\n" + "".join(lines[::direction]))
    assert [line["time"] for line in result.lines] == stamps
    assert "earlier than" not in result.err


def test_tags_at_different_rates_hold_their_values_but_an_outcome_is_not_repeated(gemcore):
    lines = []
    for minute, cells in enumerate(CELLS):
        time, speed = START + datetime.timedelta(minutes=minute), float(CELLS[minute // 2 * 2][1])
        lines += [f"{time},speed,{speed}\n"] * (minute % 2 == 0) + [f"{time},air,{cells[4]}\n"]
        lines += [f"{time},cost,{(speed - 4) ** 2}\n"] * (minute % 4 == 1)
    result = gemcore(OPTIMIZE + " --long tag,value", "time,tag,value\n" + "".join(lines))
    assert "160 read, 40 used; left out 120 with no cost" in result.err
    assert "speed: 80 carried forward" in result.err
    assert float(result.lines[-1]["speed"]) == pytest.approx(4, abs=0.3)


def test_formulas_give_what_columns_of_their_values_give(gemcore):
    text = HEADER.strip() + ",ratio,gap\n"
    for line in log_lines(100):
        cells = line.strip().split(",")
        cost, smoke, air = float(cells[6]), float(cells[7]), float(cells[5])
        text += f"{line.strip()},{cost / (air + 1)!r},{max(abs(smoke - 7), air)!r}\n"
    command = "optimize log.csv --settings speed --context air --minimize {} --limit {}<=2"
    by_column = gemcore(command.format("ratio", "gap"), text).out.partition("\n")[2]
    formulas = "cost/(air+1)", "max(abs(smoke-7),air)"
    assert gemcore(command.format(*formulas)).out.partition("\n")[2] == by_column
    named = text.replace("ratio", "cost/air")
    assert gemcore(command.format("cost/air", "gap"), named).out.partition("\n")[2] == by_column


def test_a_test_as_the_target_keeps_its_columns_out_of_the_features(gemcore):
    found = gemcore("classify log.csv --target smoke>5 --json", log(300)).json
    assert "smoke" not in found["features"]
    assert set(found["classes"]) == {"true", "false"}
    assert found["accuracy"] > 0.85


def test_where_gives_what_the_file_without_those_rows_gives(gemcore):
    kept = [n for n, cells in enumerate(CELLS, 1) if float(cells[1]) > 2 and cells[3] == "gas"]
    expected = gemcore(CLASSIFY + " -o -", table(rows=[n - 1 for n in kept])).lines
    result = gemcore(CLASSIFY + " -o - --where speed>2 --where fuel=='GAS'", table())
    assert result.lines == [line | {"row": str(n)} for line, n in zip(expected, kept, strict=True)]
    assert "no row that --where keeps" in gemcore(CLASSIFY + " --where speed>99", code=1).err
    assert "needs a test" in gemcore(CLASSIFY + " --where speed+1", code=1).err


def test_the_account_adds_up_and_is_in_every_summary(gemcore):
    text = with_cell(with_cell(log(60), 5, "state", ""), 6, "air", "<0.05")
    text = with_cell(text, 7, "speed", "Bad") + "# the end\n"
    command = CLASSIFY + " --where gear<4 --report r.html"
    data = gemcore(command + " --json", text).json["data"]
    fourth_gear = sum(cells[2] == "4" for cells in CELLS[:60])
    assert data["left_out"]["by --where gear<4"] == fourth_gear
    assert data["read"] == 60 == data["used"] + sum(data["left_out"].values())
    assert data["lines"] == {"a comment": 1}
    data = gemcore(CLASSIFY + " --json").json["data"]
    assert data["cells"] == {
        "speed": {"'Bad' read as missing": 1},
        "air": {"'<0.05' read as its bound": 1},
        "state": {"empty": 1},
    }
    for summary in (Path("r.html").read_text(), gemcore(command).out, gemcore(OPTIMIZE).err):
        assert "Data: 60 read" in summary


def test_labels_that_differ_only_in_case_are_named_and_can_be_kept_apart(gemcore):
    text, command = "x,y\n" + "1,A\n5,a\n" * 100, "classify log.csv --target y --json"
    assert "y: 100 'a' read as 'A'" in gemcore(command, text).err
    assert sorted(gemcore(command + " --classes A,a").json["classes"]) == ["A", "a"]


@pytest.mark.parametrize("job", JOBS)
def test_json_lines_hold_the_cells_of_the_csv(gemcore, job):
    expected = gemcore(job, log(90).replace("worn", "=1+1")).lines
    gemcore(job.removesuffix(" -o -") + " -o out.jsonl")
    assert Path("out.jsonl").read_text() == gemcore(job + " --format jsonl").out
    found = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    for ours, theirs in zip(found, expected, strict=True):
        assert list(ours) == list(theirs)
        for value, cell in zip(ours.values(), theirs.values(), strict=True):
            is_text = value is None or isinstance(value, str)
            assert (value or "") == cell.lstrip("'") if is_text else value == float(cell)
    assert isinstance(found[0]["row"], int)


def test_no_form_imports_pandas(gemcore):
    commands = [
        f"{OPTIMIZE.replace('log.csv', FORMS[name]())} --where air>0 --state {number}.gem"
        for number, name in enumerate(["long by tag", "monthly files", "workbook"])
    ]
    script = (
        "import sys; from gemcore.cli import main\n"
        "sys.exit(any(main(each.split()) for each in sys.argv[1:]) or 'pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *commands], check=True, capture_output=True)


def test_two_machines_files_are_not_taken_for_one_that_was_mended(gemcore):
    Path("b.csv").write_text(table().replace(",1,", ",5,").replace(",gas,", ",coal,"))
    command = CLASSIFY.replace("log.csv", "log.csv b.csv")
    assert "other values for times that were read before" in gemcore(command, table(), 1).err


@pytest.mark.parametrize("job", [OPTIMIZE, REGRESS + " -o -"])
def test_the_account_has_the_outcomes_that_the_model_itself_leaves_out(gemcore, job):
    text = with_cell(log(300), 100, "cost", "")
    for row in (150, 200, 250):
        text = with_cell(text, row, "cost", "9999")
    assert "300 read, 296 used; left out 3 whose cost is a code" in gemcore(job, text).err


@pytest.mark.parametrize("step", [20, 90])
def test_elapsed_seconds_stay_seconds_where_a_spreadsheets_days_lie(gemcore, told, step):
    lines = (f"{row * step},{row * 7 % 10},{row * 13 % 17}\n" for row in range(3200))
    gemcore(OPTIMIZE + " --batch 100 --method gem-ea", "time,speed,cost\n" + "".join(lines))
    assert set(np.diff(told)) == {step}


def test_a_name_may_be_given_without_its_unit(gemcore):
    command = OPTIMIZE + ",air --limit smoke/2<=3 --equal speed+air=5 --where gear<4 --state {}.gem"
    expected = gemcore(command.format("bare"), log(100)).out.partition("\n")[2]
    header = "time,machine,Speed (m/s),gear [1],fuel,air(%),cost ($),smoke (mg),state\n"
    found = gemcore(command.format("units"), log(100).replace(HEADER, header)).out
    assert found.startswith("row,time,Speed (m/s),air(%),")
    assert found.partition("\n")[2] == expected
    assert "has read 100 rows" in gemcore(command.format("units")).err
    assert "did you mean 'Speed (m/s)'" in gemcore(command.format("bare"), code=1).err
    twins = log(9).replace("speed", "speed (m/s)").replace("machine", "speed (km/h)")
    assert "has no column 'speed'" in gemcore(OPTIMIZE, twins, code=1).err


@pytest.mark.parametrize(
    "test", ["time>=1700001800", "time>='2023-11-14T22:43'", "id>30", "line/2>0.6", "line!=1"]
)
@pytest.mark.parametrize("options", ["", " --by line -o out.csv", " --features x,time,id"])
def test_where_takes_stamps_identifiers_and_codes_for_the_numbers_they_are(gemcore, test, options):
    lines = (f"{1_700_000_000 + 60 * n},{n + 1},{1 + n // 30},{n % 7},{n % 2}\n" for n in range(50))
    command = f"classify log.csv --target y --json --where {test}"
    assert gemcore(command + options, "time,id,line,x,y\n" + "".join(lines)).json["rows"] == 20


def test_a_count_of_seconds_is_not_compared_with_a_date(gemcore):
    text = "time,x,y\n" + "".join(f"{60 * n},{n % 7},{n % 2}\n" for n in range(50))
    command = "classify log.csv --target y --where time>'2024-01-01'"
    assert "time holds no dates" in gemcore(command, text, code=1).err
