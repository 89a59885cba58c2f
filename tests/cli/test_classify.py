from pathlib import Path

import pytest

from gemcore import StreamClassifier
from gemcore.tables import read_table
from logs import CLASSIFY, FEATURES, HEADER, log, with_cell


@pytest.mark.parametrize(("method", "delay"), [("auto", 0), ("auto", 30), ("dgoa", 0)])
def test_the_scores_are_those_of_python(gemcore, method, delay):
    found = gemcore(f"{CLASSIFY} --json --method {method} --delay {delay}", log(600)).json
    rows, model = read_table("log.csv"), StreamClassifier(method=method, delay=delay, seed=0)
    served = model.test_then_train({name: rows[name] for name in FEATURES}, rows["state"])
    assert (found["rows"], found["accuracy"]) == (600, (served == rows["state"]).mean())
    assert found["no_change_accuracy"] < found["accuracy"] > found["majority_accuracy"]


def test_time_stamps_are_left_out_and_it_is_said(gemcore):
    assert gemcore(CLASSIFY + " --json", log(50)).json["features"] == FEATURES
    out = gemcore(CLASSIFY).out
    assert "Left out time (a time stamp)" in out
    assert all(
        name in out for name in ("repeat the last", "macro-F1", "kappa-temporal", "log loss")
    )
    assert gemcore(CLASSIFY + " --features AIR --json").json["features"] == ["air"]


def test_rows_with_no_label_are_predicted_and_not_scored(gemcore):
    text = with_cell(with_cell(log(400), 400, "state", ""), 400, "speed", "9.5")
    lines = gemcore(CLASSIFY + " -o -", text).lines
    first, last = lines[0], lines[-1]
    assert (first["predicted"], first["probability"]) == ("", "")
    assert (last["row"], last["state"], last["predicted"]) == ("400", "", "worn")
    assert last["probability"] == last["p_worn"]
    assert float(last["p_worn"]) + float(last["p_sound"]) == pytest.approx(1, abs=1e-5)
    assert gemcore(CLASSIFY + " --json").json["scored_rows"] == 399


def test_a_class_that_comes_late_has_a_column_only_if_it_was_named(gemcore):
    text = "x,y\n" + "1,a\n5,b\n" * 2600 + "9,c\n" * 200
    last = gemcore("classify log.csv --target y -o -", text).lines[-1]
    assert (last["predicted"], last["p_other"]) == ("c", last["probability"])
    last = gemcore("classify log.csv --target y -o - --classes c").lines[-1]
    assert (last["p_c"], last["p_other"]) == (last["probability"], "0.000000")


def test_a_label_of_none_and_a_remark_far_into_the_log(gemcore):
    text = "x,remark,fault\n" + "1,,none\n" * 5200 + "9,new seal,leak\n" * 20
    found = gemcore("classify log.csv --target fault --json", text).json
    assert (found["scored_rows"], list(found["classes"])) == (5220, ["none", "leak"])


def test_by_scores_each_machine_on_its_own(gemcore):
    found = gemcore(CLASSIFY + " --by machine --json", with_cell(log(300), 1, "machine", "")).json
    assert sorted(found["by"]) == ["", "A", "B"]
    for name in ("accuracy", "no_change_accuracy"):
        hits = sum(part["rows"] * part[name] for part in found["by"].values())
        assert found[name] == pytest.approx(hits / 300)


def test_users_text_stays_text(gemcore):
    text = log(60).replace("worn", '"=SUM(1,2)"').replace("sound", "-1")
    text = text.replace("state", "<script>").replace(",A,", ",<img/src=x>\x1b[2J,")
    result = gemcore("classify log.csv --target <script> --by machine -o - --report r.html", text)
    assert {line["<script>"] for line in result.lines} == {"'=SUM(1,2)", "-1"}
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<img" not in page
    assert "\x1b" not in result.err


def test_a_log_with_no_labels_has_no_scores(gemcore):
    found = gemcore("classify log.csv --target y --json --report r.html", "x,y\n1,\n3,\n").json
    assert (found["rows"], found["accuracy"]) == (2, None)


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        ("classify absent.csv --target y", "", "absent.csv: No such file"),
        (CLASSIFY, HEADER, "log.csv has no rows of data"),
        (CLASSIFY, with_cell(log(9), 7, "air", "1..5"), "line 8, column 'air': '1..5' is not"),
        ("classify log.csv --target cost", log(1200), "looks like a measurement"),
        ("classify log.csv --target time", log(1200), "line 1002, column 'time': it has more than"),
        ("classify log.csv --target y", "id,y\n1,a\n", "no column left"),
    ],
    ids=range(6),
)
def test_mistakes_are_named(gemcore, command, text, message):
    assert message in gemcore(command, text, code=1).err
