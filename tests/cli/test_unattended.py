"""Runs with a state, on logs that overlap, are mended, or are cut anywhere."""

import os
import stat
import tracemalloc
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest

from gemcore import load
from gemcore.checkpoint.file import reading, save
from gemcore.cli.run import output, runner
from gemcore.exports import ledger, overlap
from logs import CLASSIFY, HEADER, OPTIMIZE, REGRESS, log, log_lines, with_cell

STATE = " --state s.gem -o out.csv"
NEXT = STATE + " --new-log"


def without_time(text):
    return "".join(line.partition(",")[2] for line in text.splitlines(keepends=True))


def by_day(text):
    return "".join(
        line[:10] + line[16:] if line[0] == "2" else line for line in text.splitlines(True)
    )


def newest_first(text):
    header, *lines = text.splitlines(keepends=True)
    return header + "".join(lines[::-1])


def export(start, stop):
    return HEADER + "".join(log_lines(stop)[start:])


def written():
    return Path("out.csv").read_text()


class Killed(BaseException):
    pass


def kill_at(monkeypatch, turns):
    """Ends the run as a kill would, with nothing more saved, just before or after some write."""

    def fatal(function):
        def call(*arguments, **options):
            for is_done in (False, True):
                if is_done:
                    function(*arguments, **options)
                turns[0] -= 1
                if not turns[0]:
                    raise Killed

        return call

    monkeypatch.setattr(output, "_FEW_LINES", 0)
    monkeypatch.setattr(runner, "save_state", fatal(runner.save_state))
    monkeypatch.setattr(output.Output, "write", fatal(output.Output.write))


@pytest.mark.parametrize("form", [str, without_time, by_day, newest_first])
@pytest.mark.parametrize(
    "job",
    [
        CLASSIFY + " --by machine --delay 3",
        REGRESS + " --delay 3",
        OPTIMIZE + " --batch 12 --method gem-ea",
    ],
)
def test_overlapping_exports_with_kills_between_give_a_single_run(gemcore, monkeypatch, job, form):
    rng, rows, turns = np.random.default_rng([0, len(job), len(form.__name__)]), 200, [0]
    gemcore(job + " -o plain.csv", form(log(rows)))
    kill_at(monkeypatch, turns)
    done = 0
    while done < rows:
        start = rng.choice([0, done, rng.integers(done + 1)])
        stop = min(rows, max(start, done - 10) + rng.integers(3, 70))
        text = form(export(start, stop))
        text = text[:-1] if rng.random() < 0.3 else text
        for turns[0] in [*rng.integers(1, 9, size=rng.integers(2)), -1]:
            with suppress(Killed):
                gemcore(job + NEXT + " --save-every 0", text)
        done = max(done, stop)
    assert written() == Path("plain.csv").read_text()


@pytest.mark.parametrize("form", [str, without_time])
@pytest.mark.parametrize("row", [1, 3, 90, 120])
def test_a_mended_row_is_not_learned_again(gemcore, form, row):
    gemcore(CLASSIFY + " -o plain.csv", form(log(150)))
    gemcore(CLASSIFY + NEXT, form(log(120)))
    result = gemcore(CLASSIFY + NEXT, form(with_cell(log(150), row, "air", "0.123")))
    assert "read before: 120, of which 1 had since changed" in result.out
    assert written() == Path("plain.csv").read_text()


@pytest.mark.parametrize("form", [str, without_time, by_day])
@pytest.mark.parametrize("start", [0, 170, 280])
def test_an_overlap_may_be_longer_than_the_rows_that_are_remembered(
    gemcore, monkeypatch, form, start
):
    monkeypatch.setattr(ledger, "REMEMBERED_ROWS", 100)
    monkeypatch.setattr(overlap, "REMEMBERED_ROWS", 100)
    gemcore(CLASSIFY + NEXT, form(log(300)))
    text = form(with_cell(export(start, 350), 18, "air", "0.123"))
    assert gemcore(CLASSIFY + NEXT + " --json", text).json["rows"] == 350


def test_old_times_are_passed_over_only_if_that_stream_had_them(gemcore, monkeypatch):
    monkeypatch.setattr(ledger, "REMEMBERED_ROWS", 20)
    command, rows = CLASSIFY + NEXT + " --by machine --json", 0
    for machine, day, new in (("A", 1, 60), ("A", 3, 60), ("B", 1, 60), ("A", 2, 60), ("A", 1, 0)):
        text = (
            log(60)
            .replace("-01T", f"-0{day}T")
            .replace(",B,", ",A,")
            .replace(",A,", f",{machine},")
        )
        rows += new
        assert gemcore(command, text).json["rows"] == rows


def test_a_tag_with_no_line_in_the_next_export_keeps_its_value(gemcore):
    lines = [f"2024-01-01 08:{minute:02},cost,{minute % 7}\n" for minute in range(40)]
    command, header = OPTIMIZE + NEXT + " --long tag,value", "time,tag,value\n"
    gemcore(command, header + "2024-01-01 08:00,speed,5\n" + "".join(lines[:20]))
    assert "speed: 39 carried forward" in gemcore(command, header + "".join(lines[20:])).err


def test_rows_that_are_much_alike_are_not_taken_for_an_overlap(gemcore, rng):
    lines = [f"{x},{y}\n" for x, y in rng.integers(2, size=(400, 2))]
    command = "classify log.csv --target y --json" + NEXT
    for start, stop in ((0, 100), (100, 200), (150, 300), (300, 400)):
        assert gemcore(command, "x,y\n" + "".join(lines[start:stop])).json["rows"] == stop


def test_a_log_with_steady_settings_and_no_time_is_known_by_its_outcomes(gemcore, rng):
    lines = [f"{row // 150},{cost:.4f}\n" for row, cost in enumerate(rng.random(300))]
    for start, stop in ((0, 100), (60, 200), (199, 300)):
        result = gemcore(OPTIMIZE + NEXT, "speed,cost\n" + "".join(lines[start:stop]))
        assert f"Data: {stop} read" in result.err


def test_a_folder_may_gain_and_lose_files(gemcore):
    gemcore(CLASSIFY + " -o plain.csv", log(200))
    Path("logs").mkdir()
    command = CLASSIFY.replace("log.csv", "logs") + " --state logs/s.gem -o out.csv"
    for name, start, stop in (("b", 0, 40), ("b", 0, 70), ("a", 60, 120), ("c", 120, 200)):
        Path(f"logs/{name}.csv").write_text(export(start, stop))
        gemcore(command)
    Path("logs/b.csv").unlink()
    gemcore(command)
    assert written() == Path("plain.csv").read_text()


def test_a_long_export_may_grow_in_the_middle_of_a_row(gemcore):
    names, lines = HEADER.strip().split(","), ["time,tag,value\n"]
    for cells in (line.strip().split(",") for line in log_lines(90)):
        lines += [
            f"{cells[0]},{name},{cell}\n" for name, cell in zip(names[1:], cells[1:], strict=True)
        ]
    command = CLASSIFY + " --long tag,value"
    gemcore(command + " -o plain.csv", "".join(lines))
    for end in (203, 420, len(lines)):
        gemcore(command + STATE, "".join(lines[:end]))
    assert written() == Path("plain.csv").read_text()


def test_day_and_month_may_be_told_apart_only_by_a_later_export(gemcore):
    def text(start, stop):
        stamps = (f"{5 + n // 30:02}/03/2024 08:{n % 30:02}" for n in range(start, stop))
        return HEADER + "".join(
            s + line[16:] for s, line in zip(stamps, log_lines(stop)[start:], strict=True)
        )

    for start, stop in ((0, 25), (10, 100), (80, 300)):
        found = gemcore(CLASSIFY + NEXT + " --json", text(start, stop)).json
        assert (found["rows"], found["data"]["cells"]) == (stop, {})


@pytest.mark.parametrize("form", [str, without_time])
@pytest.mark.parametrize("options", [STATE, NEXT])
def test_outcomes_that_are_filled_in_later_are_learned_once(gemcore, form, options):
    blank = log(170)
    for row in range(11, 171):
        blank = with_cell(with_cell(blank, row, "cost", ""), row, "state", "")
    gemcore(CLASSIFY + options, form(blank))
    for _ in range(2):
        data = gemcore(CLASSIFY + options + " --json", form(log(190))).json["data"]
        assert (data["read"], data["used"], data["late"], data["left_out"]) == (190, 190, 160, {})
    assert load("s.gem").rows_seen - load("s.gem").rows_skipped == 190
    assert len(written().splitlines()) == 191
    os.remove("s.gem")
    for text in (blank, log(200), log(200)):
        gemcore(OPTIMIZE + options, form(text))
    assert load("s.gem").rows_seen == 200


def test_a_regressor_learns_outcomes_that_are_filled_in_later(gemcore):
    blank = log(170)
    for row in range(11, 171):
        blank = with_cell(blank, row, "cost", "")
    for text in (blank, log(190), log(190)):
        data = gemcore(REGRESS + STATE + " --json", text).json["data"]
    assert (data["used"], data["late"]) == (190, 160)
    assert load("s.gem").rows_seen - load("s.gem").rows_skipped == 190


def late_bloomer(rows):
    """Its first rows make `level` look like a row number, and `code` like a column of numbers."""
    draws = np.random.default_rng(0).integers(100, size=rows).tolist()
    levels = [n if n < 25 else draw for n, draw in enumerate(draws)]
    codes = [7 if n < 25 else f"K{draw % 3}" for n, draw in enumerate(draws)]
    lines = (
        f"{x},{code},{n * n * 7919 % 1009},{'ab'[x > 50]}\n"
        for n, (x, code) in enumerate(zip(levels, codes, strict=True))
    )
    return "level,code,noise,y\n" + "".join(lines)


def test_a_short_first_run_fixes_no_kind_or_role(gemcore):
    command = "classify log.csv --target y --json"
    expected = gemcore(command + " -o plain.csv", late_bloomer(1500)).json
    for rows in (22, 24, 600, 1500):
        found = gemcore(command + STATE, late_bloomer(rows)).json
    assert found == expected
    assert written() == Path("plain.csv").read_text()


def test_nor_does_a_short_first_export(gemcore):
    command = "classify log.csv --target y --json --ignore code"
    header, *lines = late_bloomer(1500).splitlines(keepends=True)
    expected = gemcore(command + " -o plain.csv", late_bloomer(1500)).json
    for start, stop in ((0, 22), (20, 400), (400, 1500)):
        found = gemcore(command + NEXT, header + "".join(lines[start:stop])).json
    assert found == expected
    assert written() == Path("plain.csv").read_text()


@pytest.mark.parametrize("part", ["marks", "head"])
def test_a_state_whose_rows_were_edited_is_refused(gemcore, part):
    gemcore(CLASSIFY + STATE, log(20))
    with reading("s.gem") as document:
        model, state = document.model("model", object), document.part("run").tree
    progress = state["progress"]
    holder = progress if part == "head" else progress["ledger"]
    holder[part] = holder[part] * 2 if part == "head" else np.tile(holder[part], 2)
    save(model, "s.gem", state)
    assert "s.gem is damaged" in gemcore(CLASSIFY + STATE, log(30), code=1).err


def test_lines_that_could_not_be_written_are_not_saved_as_written(gemcore, monkeypatch):
    gemcore(CLASSIFY + " -o plain.csv", log(3000))
    gemcore(CLASSIFY + STATE, log(1200))

    def full_disk(*_):
        raise OSError("no space left")

    with monkeypatch.context() as broken:
        broken.setattr("gemcore.cli.run.cells.Csv.text", full_disk)
        assert "no space left" in gemcore(CLASSIFY + STATE, log(3000), code=1).err
    assert load("s.gem").rows_seen == 1200
    gemcore(CLASSIFY + STATE)
    assert written() == Path("plain.csv").read_text()


def test_a_file_that_the_state_never_wrote_is_refused(gemcore):
    gemcore(CLASSIFY + " --state s.gem", log(20))
    Path("out.csv").write_text("my\nnotes\n")
    assert "out.csv is not the output" in gemcore(CLASSIFY + STATE, log(30), code=1).err
    assert written() == "my\nnotes\n"


def test_an_edited_parquet_row_is_refused_as_an_edited_line_is(gemcore):
    def run_on(text, options="", code=0):
        Path("log.csv").write_text(text)
        pyarrow.parquet.write_table(pyarrow.csv.read_csv("log.csv"), "log.parquet")
        return gemcore(CLASSIFY.replace("log.csv", "log.parquet") + STATE + options, code=code)

    run_on(log(100))
    edited = with_cell(log(120), 50, "air", "0.123")
    assert "have since been changed" in run_on(edited, code=1).err
    assert run_on(edited, " --new-log --json").json["rows"] == 120


@pytest.mark.parametrize("name", ["operator", "operator id"])
def test_a_state_holds_no_ignored_text_and_is_no_more_readable_than_the_log(gemcore, name):
    text = log(60).replace("machine", name.replace(" ", "_")).replace(",A,", ",Lovelace,")
    Path("log.csv").write_text(text.replace(",B,", ",Lovelace,")[:-1])
    os.chmod("log.csv", 0o600)
    gemcore(f"{CLASSIFY},{name.replace(' ', '_')}{STATE}")
    assert b"Lovelace" not in Path("s.gem").read_bytes()
    assert os.name != "posix" or stat.S_IMODE(os.stat("s.gem").st_mode) == 0o600


def test_exploring_begins_from_a_log_with_only_its_header(gemcore):
    command = (
        "optimize log.csv --minimize y --settings a,b --bounds a=0:1,b=0:1 --explore --batch 1"
    )
    (first,) = gemcore(command, "a,b,y\n").lines
    assert (first["row"], 0 <= float(first["a"]) <= 1) == ("0", True)
    for text, rows in (("", "0"), ("0.5,0.5,3\n", "1"), ("0.5,0.5,3\n0.2,0.4,2\n", "12")):
        gemcore(command + STATE, "a,b,y\n" + text)
        assert "".join(line[0] for line in written().splitlines()[1:]) == rows


@pytest.mark.parametrize("command", ["classify", "regress"])
def test_a_stream_of_few_rows_takes_little_memory_however_wide_it_is(gemcore, rng, command):
    header = ",".join(["key", "y", *(f"x{at}" for at in range(100))])
    lines = [
        f"k{n // 3},{n % 2}," + ",".join(rng.random(100).round(2).astype(str)) for n in range(90)
    ]
    peaks = []
    for rows in (3, 3, 90):  # the first run has imports too
        tracemalloc.start()
        try:
            gemcore(f"{command} log.csv --target y --by key", "\n".join([header, *lines[:rows]]))
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 29 < 1e6
