import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from gemcore.cli.plant.settings import PresentSettings
from gemcore.cli.wording import percent, rounded, with_range
from logs import OPTIMIZE, log, report_text, with_cell
from plants import delayed, wandering

PLANT = "optimize log.csv --minimize cost --settings air,valve --context load --report r.html"
ROWS = 900


def plant_log(effect=1.0, follows=0.0, jump=0.0):
    """The cost is least where air is 6. It ends at 4. The valve is idle."""
    rng = np.random.default_rng(0)
    air, valve, load = wandering(rng, (ROWS, 3), 0.8).T
    air, valve = 5 + air, follows * load + (1 - follows) * valve
    air[-1] = 4
    cost = 20 + effect * delayed((air - 6) ** 2, 3, 0) + 2 * load + 0.2 * rng.normal(size=ROWS)
    cost[600:] += jump
    times = np.datetime64("2024-03-01T00:00") + np.arange(ROWS) * np.timedelta64(1, "h")
    rows = zip(times, air, valve, load, cost, strict=True)
    return "time,air,valve,load,cost\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_it_opens_with_the_move_and_gives_the_evidence(gemcore):
    decision = gemcore(PLANT, plant_log(jump=9)).err.splitlines()[0]
    pattern = (
        r"Change air from 4.0 to (\S+), to lower cost by about (\S+) \(90% range \S+ to \S+\)."
    )
    assert list(map(float, re.fullmatch(pattern, decision).groups())) == pytest.approx([6, 4], 0.1)
    page = report_text()
    assert page.index(decision) < page.index("What moves cost?")
    assert "begins to show after 3 rows (3 hours)" in page
    assert "Changing valve would add little." in page
    assert Path("r.html").read_text("utf-8").count("</i>advised<") == 1
    shift = re.search(r"2[56] Mar 2024: regime 1 began. cost was (\S+) higher", page)
    assert float(shift[1]) == pytest.approx(9, abs=1)


def test_a_sound_log_gets_no_caution(gemcore):
    gemcore(PLANT, plant_log())
    assert "Caution" not in report_text()
    assert "making the changes together" not in report_text()
    assert "less error than a naive guess" in report_text()


def test_a_placebo_is_held_and_gets_a_trial(gemcore):
    err = gemcore(PLANT, plant_log(effect=0)).err
    assert err.startswith("Hold the present settings: ")
    assert "start with a trial: change " in err
    assert "no saving is claimed" in report_text()


def test_a_setting_that_follows_the_context_is_named_beside_the_decision(gemcore):
    err = gemcore(PLANT, plant_log(follows=0.9)).err
    assert "Caution: valve mostly follows the context." in report_text()
    assert "Caution: valve mostly follows the context." in err


def test_a_fleets_headline_names_the_moves_that_fail_a_check(gemcore):
    header, *sound = plant_log().splitlines()
    rows = [f"{row},A" for row in sound]
    rows += [f"{row},B" for row in plant_log(follows=0.9).splitlines()[1:]]
    gemcore(PLANT + " --by line", "\n".join([header + ",line", *sorted(rows), ""]))
    assert "Caution: a check fails for line B." in report_text()


def test_a_gain_that_takes_the_outcome_to_zero_is_doubted(gemcore):
    rng = np.random.default_rng(0)
    air = np.append(rng.uniform(0, 10, 299), 2)
    smoke = np.maximum(8 - air + 0.3 * rng.normal(size=300), 0)
    text = "air,smoke\n" + "".join(f"{a},{s}\n" for a, s in zip(air, smoke, strict=True))
    err = gemcore("optimize log.csv --minimize smoke --settings air", text).err
    assert "The gain is probably overstated." in err


def test_a_move_just_after_a_change_is_doubted(gemcore):
    *lines, last = plant_log(jump=9).splitlines(keepends=True)
    last = lines[680].split(",")[0] + last[last.index(",") :]
    err = gemcore(PLANT.replace(" --report r.html", ""), "".join(lines[:680]) + last).err
    assert "Caution: The plant has only just changed." in err


def test_a_gain_that_no_one_curve_shows_is_explained(gemcore):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    X[-1] = 0
    text = "a,b,cost\n" + "".join(f"{a},{b},{5 - a * b}\n" for a, b in X)
    gemcore("optimize log.csv --minimize cost --settings a,b --report r.html", text)
    assert "making the changes together" in report_text()


def test_a_move_with_no_context_is_doubted(gemcore):
    err = gemcore("optimize log.csv --minimize cost --settings air", plant_log()).err
    assert "Caution: No --context was given" in err


@pytest.mark.parametrize(("stated", "text"), [((), "2.4"), (("air",), "2.45")])
def test_only_a_step_or_a_bound_earns_a_setting_another_digit(stated, text):
    assert (
        PresentSettings({"air": 5.0}, {"air": 8.0}, False, stated).text("air", 2.45 - 1e-12) == text
    )


def test_a_placebo_that_rivals_the_gain_is_named_beside_the_decision(gemcore, monkeypatch):
    rival = SimpleNamespace(verdict="move", gain=3.0, gain_interval=(1, 5))
    monkeypatch.setattr("gemcore.cli.plant.checks.placebo_test", lambda *_, **__: [rival])
    gemcore(PLANT, plant_log())
    assert "Caution: The placebo test is failed" in report_text()


def test_advice_beyond_the_log_is_named_beside_the_decision(gemcore):
    gemcore(PLANT + " --bounds air=9:10", plant_log())
    assert "Caution: The advice goes beyond what has been run" in report_text()


def test_a_resumed_run_writes_the_same_report(gemcore):
    text = plant_log(jump=9)
    gemcore(PLANT, text)
    whole = Path("r.html").read_bytes()
    gemcore(PLANT.replace("--report r.html", "--state s.gem"), "".join(text.splitlines(True)[:678]))
    gemcore(PLANT + " --state s.gem", text)
    assert Path("r.html").read_bytes() == whole


def test_a_move_that_only_meets_a_bound_claims_no_gain(gemcore):
    err = gemcore(PLANT.replace(" --report r.html", " --bounds air=2:3"), plant_log()).err
    assert re.match(
        r"Change air from 4\S* to 3.*within the bounds and limits; this should raise", err
    )


def test_a_fleet_is_ranked_by_gain(gemcore):
    err = gemcore(OPTIMIZE + " --by machine --report r.html", log(300)).err
    assert err.startswith("Change the settings of ")
    gains = [float(gain) for gain in re.findall(r"\n  [AB] +move +(\S+)", err)]
    assert gains == sorted(gains, reverse=True)
    assert Path("r.html").read_text("utf-8").count("<details>") == len(gains) == 2


@pytest.mark.parametrize(
    ("options", "text", "opening"),
    [
        ("", log(1), "Hold the present settings: they hardly vary"),
        (" --explore --bounds speed=0:10", log(8), "Next trial: "),
        (" --explore --bounds speed=0:10", with_cell(log(1), 1, "cost", ""), "Next trial: "),
        (",gear,fuel --integer gear --context machine --limit smoke<=9", log(120), "Change "),
        (" --context air --method gem-ea", with_cell(log(120), 120, "speed", ""), "Change "),
        (",air --equal speed+air=5", log(60), "Change "),
    ],
    ids=["one row", "a trial", "no outcome yet", "categories", "a gap", "a sum"],
)
def test_odd_logs_have_a_report(gemcore, options, text, opening):
    assert gemcore(f"{OPTIMIZE}{options} --report r.html", text).err.startswith(opening)
    assert not re.search(r"\bnan\b|\binf\b|None", report_text())


def test_numbers_have_the_digits_that_their_margin_allows():
    assert with_range(16.71, 10.28, 23.0) == "17 (90% range 10 to 23)"
    assert with_range(1234.5, 650.0, 1890.0) == "1,200 (90% range 600 to 1,900)"
    assert with_range(0.0361, -0.0001, 0.0815) == "0.04 (90% range 0.00 to 0.08)"
    assert (rounded(3.14159e-12, 5e-14), rounded(2.71828), rounded(0.0)) == (
        "3.14e-12",
        "2.72",
        "0",
    )
    assert (percent(0.9996), percent(0.002, 0), percent(1.0)) == ("99.96%", "0.2%", "100.0%")
