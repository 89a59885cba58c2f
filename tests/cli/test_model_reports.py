import re
from pathlib import Path

import numpy as np
import pytest

from logs import CLASSIFY, REGRESS, log, report_text

REPORT = " --report r.html"


def test_the_classifiers_report_has_scores_confusions_and_calibration(gemcore):
    found = gemcore(CLASSIFY + REPORT + " --json -o out.csv", log(1500)).json
    page = report_text()
    assert f"Predicted state: {found['accuracy']:.1%} right, against " in page
    missed = Path("out.csv").read_text().count(",worn,sound,")
    assert re.search(f"worn +sound +{missed} ", page)
    assert "Can its probabilities be believed?" in page


def fault_log(rows, shift_at=None):
    """One row in 15 is a fault, for its heat alone. Its sensor jumps at `shift_at`."""
    heat, hum, noise = np.random.default_rng(0).normal(size=(3, rows))
    labels = np.where(heat + 0.3 * noise > 1.55, "fault", "ok")
    heat[shift_at or rows :] += 3
    lines = (f"{a:.3f},{b:.3f},{c}\n" for a, b, c in zip(heat, hum, labels, strict=True))
    return "heat,hum,state\n" + "".join(lines)


def test_a_rare_class_is_judged_on_its_own_beside_a_blind_guess(gemcore):
    found = gemcore("classify log.csv --target state --json" + REPORT, fault_log(3000)).json
    page, fault = report_text(), found["classes"]["fault"]
    assert f"of class fault. It found {fault['recall']:.0%} of those" in page
    assert re.search(rf"PR AUC +{found['pr_auc']:.3f} +{fault['rows'] / 3000:.3f}", page)
    checked = re.search(rf"rows checked.* {fault['rows']} +\d+% +(\d+)% +(\d+)%", page, re.DOTALL)
    assert int(checked[1]) == int(checked[2]) > 70
    assert "depend most on heat." in page


def test_an_alarm_names_the_column_that_moved(gemcore):
    gemcore("classify log.csv --target state" + REPORT, fault_log(4000, shift_at=2500))
    assert "what moved most was heat." in report_text()


def test_the_regressors_report_has_scores_residuals_and_the_column_that_matters(gemcore):
    gemcore(REGRESS + REPORT, log(1500))
    page = report_text()
    assert re.search(r"Predicted cost with a mean error of \S+, \d+% less than by", page)
    assert "Residuals" in page
    assert re.search(r"what the model explains\s+speed", page)


def test_an_alarm_is_dated(gemcore):
    lines = log(3000).splitlines(keepends=True)
    swapped = [
        re.sub("worn|sound", lambda m: "worn" if m[0] == "sound" else "sound", line)
        for line in lines
    ]
    gemcore(CLASSIFY + REPORT, "".join(lines[:1441] + swapped[1441:]))
    pattern = r"2 Jan 2024, 0\d:\d\d: rolling accuracy went from (\S+)% to (\S+)%"
    before, after = map(float, re.search(pattern, report_text()).groups())
    assert before > 95 > after


@pytest.mark.parametrize("command", [CLASSIFY, REGRESS])
@pytest.mark.parametrize("options", ["", " --by machine"])
@pytest.mark.parametrize("rows", [1, 4])
def test_a_few_rows_have_a_report(gemcore, command, options, rows):
    gemcore(command + options + REPORT, log(rows))
    assert not re.search(r"\bnan\b|\binf\b|None", report_text())


@pytest.mark.parametrize("command", [CLASSIFY, REGRESS])
def test_a_resumed_run_writes_the_same_report(gemcore, command):
    command += " --by machine"
    gemcore(command + REPORT, log(700))
    whole = report_text()
    gemcore(command + " --state s.gem", log(333))
    gemcore(command + " --state s.gem" + REPORT, log(700))
    assert report_text() == whole
