"""What needs a real process: pipes, signals and kills."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gemcore import load
from logs import CLASSIFY, HEADER, OPTIMIZE, log, log_lines, report_text

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def start(command):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "gemcore", *command.split()], text=True, **pipes)


def send(process, text):
    process.stdin.write(text)
    process.stdin.flush()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_help_loads_none_of_the_heavy_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "gemcore", "optimize", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--settings" in done.stdout
    assert not re.search("numpy|pyarrow|rich|matplotlib|distributed", done.stderr)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_live_pipe_is_answered_and_a_signal_saves_the_state(gemcore, number):
    command, lines = OPTIMIZE.replace("log.csv", "-") + " --batch 10 --state s.gem", log_lines(40)
    with start(command) as process:
        send(process, HEADER + "".join(lines[:10]))
        out = process.stdout.readline() + process.stdout.readline()
        send(process, "".join(lines[10:25]))
        out += process.stdout.readline()
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert "Stopped after row 25. The state is saved." in process.stderr.read()
    # The next pipe either goes on with no header, or sends the whole log again.
    with start(command) as process:
        rest = process.communicate(log(40) if number == signal.SIGINT else "".join(lines[25:]))[0]
    assert out + rest.partition("\n")[2] == gemcore(OPTIMIZE + " --batch 10", log(40)).out


def test_the_state_is_saved_while_a_pipe_is_silent(gemcore):
    with start("classify - --target state --state s.gem --save-every 0.3") as process:
        send(process, log(30))
        wait_until(Path("s.gem").exists)
        process.kill()
    assert load("s.gem").rows_seen == 30


def test_the_report_is_written_while_a_pipe_is_silent(gemcore):
    with start("classify - --target state --report r.html --save-every 0") as process:
        send(process, log(30))
        wait_until(Path("r.html").exists)
        process.kill()
    assert "Read 30 rows" in report_text()


def test_a_closed_pipe_ends_the_run_quietly(gemcore):
    Path("log.csv").write_text(log(5000))
    with start(CLASSIFY + " -o -") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (141, "")


def test_a_run_that_is_killed_again_and_again_ends_like_an_unbroken_one(gemcore, rng):
    command = OPTIMIZE + " --batch 5 --method gem-ea --save-every 0 --state {0}.gem -o {0}.csv"
    gemcore(command.format("whole"), log(603))
    state = Path("killed.gem")
    for _ in range(3):
        before = state.exists() and state.stat().st_mtime_ns
        with start(command.format("killed")) as process:
            wait_until(lambda: state.exists() and state.stat().st_mtime_ns != before)  # noqa: B023
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
        assert process.returncode == -signal.SIGKILL
    gemcore(command.format("killed"))
    assert state.read_bytes() == Path("whole.gem").read_bytes()
    assert Path("killed.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("resent", [0, 50, 280])
def test_a_killed_pipe_loses_no_line_and_repeats_no_row(gemcore, resent):
    gemcore(CLASSIFY + " -o plain.csv", log(400))
    command, lines = CLASSIFY.replace("log.csv", "-") + " --state s.gem -o out.csv", log_lines(400)
    out = Path("out.csv")
    with start(command + " --save-every 999") as process:
        for begin, end in ((0, 30), (30, 150), (150, 300)):
            send(process, HEADER * (not begin) + "".join(lines[begin:end]))
            wait_until(lambda: out.exists() and out.read_text().count("\n") > end)  # noqa: B023
        process.kill()
    with start(command) as process:  # as `tail -n` would, with no header
        process.communicate("".join(lines[300 - resent :]))
    assert out.read_text() == Path("plain.csv").read_text()
    assert not list(Path().glob(".*"))


def test_a_pipe_is_told_at_once_that_its_time_runs_backwards(gemcore):
    with start(OPTIMIZE.replace("log.csv", "-")) as process:
        send(process, HEADER + "".join(log_lines(20)[::-1]))
        assert "In time: earlier than the row before" in process.stderr.readline()


def test_a_pipes_first_rows_fix_no_kind_or_role(gemcore):
    levels = [*range(25), *(row * 37 % 100 for row in range(1500))]
    flows = ["Wartung"] * 25 + [row * 13 % 47 / 2 for row in range(1500)]
    lines = [f"{x},{flow},{x % 2},{'ab'[x > 50]}\n" for x, flow in zip(levels, flows, strict=True)]
    header, out = "level,flow,odd,y\n", Path("out.csv")
    expected = gemcore("classify log.csv --target y --json", header + "".join(lines)).json
    with start("classify - --target y --json -o out.csv") as process:
        send(process, header + "".join(lines[:25]))
        wait_until(lambda: out.exists() and out.read_text().count("\n") > 25)
        assert json.loads(process.communicate("".join(lines[25:]))[0]) == expected
    assert out.read_text().count("\n") == len(lines) + 1
