"""A made-up process log, for the tests of the command line."""

import html
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

HEADER = "time,machine,speed,gear,fuel,air,cost,smoke,state\n"
FEATURES = ["machine", "speed", "gear", "fuel", "air"]
OPTIMIZE = "optimize log.csv --minimize cost --settings speed"
CLASSIFY = "classify log.csv --target state --ignore cost,smoke"
REGRESS = "regress log.csv --target cost --ignore state,smoke"


def log_lines(rows):
    """The cost is least at a speed of 3 + air, in gear 2, on gas. Smoke is the speed."""
    lines = []
    for row, draws in enumerate(np.random.default_rng(0).random((rows, 5)).tolist()):
        speed, air = round(10 * draws[0], 3), round(2 * draws[1], 3)
        gear, fuel = 1 + int(4 * draws[2]), ["gas", "oil"][draws[3] < 0.5]
        cost = (speed - 3 - air) ** 2 + (gear - 2) ** 2 + 3 * (fuel == "oil")
        time = np.datetime64("2024-01-01T00:00") + np.timedelta64(row, "m")
        machine, state = "AB"[draws[4] < 0.4], "worn" if speed > 4 + air else "sound"
        lines.append(f"{time},{machine},{speed},{gear},{fuel},{air},{cost:.4f},{speed},{state}\n")
    return lines


def log(rows):
    return HEADER + "".join(log_lines(rows))


def with_cell(text, row, column, value):
    """`text` with one cell replaced. Row 1 is the first below the header."""
    lines = [line.split(",") for line in text.splitlines()]
    lines[row][lines[0].index(column)] = value
    return "".join(",".join(line) + "\n" for line in lines)


def report_text():
    """The words of r.html, without those in its charts."""
    page = re.sub(r"<(svg|style).*?</\1>", "", Path("r.html").read_text("utf-8"), flags=re.DOTALL)
    return html.unescape(re.sub("<[^>]*>", " ", page))


def frame_of(text):
    return pd.read_csv(io.BytesIO(text.encode()), engine="pyarrow")  # which reads every digit
