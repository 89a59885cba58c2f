"""Import, instruction-set levels, threads, fork and Ctrl-C."""

import ctypes.util
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gemcore import StreamOptimizer, _native
from gemcore.threads import cpu_quota

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

FITTED = """
import numpy as np, os, signal
from gemcore import GemParameters, StreamClassifier, StreamOptimizer
X = np.random.default_rng(0).normal(size=(2000, 20))
def fit():
    optimizer = StreamOptimizer(seed=0, threads=2)
    optimizer.tell(X, X[:, 0] ** 2)
    classifier = StreamClassifier(method="dgoa", seed=0, threads=2)
    classifier.partial_fit(X[:600], X[:600, 0] > 0)
    return optimizer.predict(X).sum() + classifier.predict_proba(X)[:, 0].sum()
"""


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )


def test_the_models_import_numpy_and_nothing_else():
    code = """
import sys, numpy.random
before = set(sys.modules)
from gemcore import StreamClassifier, StreamOptimizer, load, minimize
added = {name.split(".")[0] for name in set(sys.modules) - before}
print(added - sys.stdlib_module_names - {"numpy"})
"""
    assert python(code).stdout == "{'gemcore'}\n"


def test_one_model_does_not_wait_for_the_others_to_be_imported():
    code = "import sys; from gemcore import StreamClassifier; print(*sys.modules)"
    assert {"gemcore.classify", "gemcore.optimize"} & set(python(code).stdout.split()) == {
        "gemcore.classify"
    }


@pytest.mark.parametrize("level", _native.available_levels())
def test_a_level_can_be_chosen(level):
    code = "from gemcore._native import core; print(core.__name__)"
    assert python(code, GEMCORE_ISA=level).stdout.strip().endswith(level)


def test_an_unknown_level_is_named():
    failure = python("import gemcore._native", GEMCORE_ISA="v9").stderr
    assert "GEMCORE_ISA is 'v9', but this build and processor offer only" in failure


def test_thread_limits_are_obeyed():
    code = "from gemcore._native import core; print(core.thread_limit())"
    assert python(code, OMP_NUM_THREADS="1").stdout == "1\n"
    if python(code, OMP_NUM_THREADS="3").stdout == "1\n":
        pytest.skip("built without OpenMP")
    assert any(pool["user_api"] == "openmp" for pool in threadpool_info())
    for limit in 1, 3:
        with threadpool_limits(limit):
            assert _native.core.thread_limit() == limit


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000\n"}, math.inf),
        ({"cpu.max": "150000 100000\n"}, 1.5),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
    ],
)
def test_a_containers_quota_is_read(tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == cores


def test_the_tightest_quota_of_nested_groups_holds(tmp_path):
    for folder, quota in {"": "max", "a": "150000", "a/b": "300000", "other": "50000"}.items():
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "cpu.max").write_text(f"{quota} 100000\n")
    assert cpu_quota(tmp_path, "0::/a/b\n") == 1.5


@pytest.mark.skipif(not Path("/proc/cpuinfo").exists(), reason="needs Linux")
def test_the_levels_are_those_that_the_processor_has():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needed = {"avx2", "fma", "bmi1", "bmi2", "f16c", "movbe", "abm"}  # abm is LZCNT
    assert ("v3" in _native._cpu.supported_levels()) == (needed <= flags)


@pytest.mark.parametrize("order", [1, -1])
def test_another_librarys_openmp_waits_as_it_would_without_us(order):
    if not ctypes.util.find_library("gomp") or not any(
        Path(_native.core.__file__).parent.glob("libgomp*")
    ):
        pytest.skip("built without GCC's OpenMP")
    imports = ["import gemcore._native", "import ctypes; ctypes.CDLL('libgomp.so.1')"]
    shown = python("\n".join(imports[::order]), OMP_DISPLAY_ENV="verbose").stderr
    ours, theirs = re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown)[::order]
    assert int(ours) == 0 < int(theirs)


def test_a_constraint_runs_with_its_callers_floating_point_flags():
    X, halves = np.random.default_rng(0).random((300, 3)), set()
    optimizer = StreamOptimizer(seed=0)
    optimizer.tell(X, (X**2).sum(axis=1))
    optimizer.recommend(constraints=lambda x: halves.add(sys.float_info.min / 2) or x[0] - 0.8)
    assert halves == {sys.float_info.min / 2}


@pytest.mark.parametrize(
    "work", ["classifier.partial_fit(X, X[:, 0] > 0)", "optimizer.recommend(constraints=sum)"]
)
def test_the_process_ends_cleanly_while_a_daemon_thread_works(work):
    code = f"""
import threading, time
classifier, optimizer = StreamClassifier(seed=0), StreamOptimizer(seed=0)
optimizer.tell(X[:200], X[:200, 0])
def loop():
    while True: {work}
class Lingering:  # keeps the interpreter shutting down until the thread has asked for the GIL
    def __del__(self, sleep=time.sleep): sleep(0.2)
threading.Thread(target=loop, daemon=True).start()
time.sleep(0.1)
time.lingering = Lingering()
"""
    assert python(FITTED + code).returncode == 0


@posix
def test_fit_fork_fit():
    code = """
first = fit()
if (child := os.fork()) == 0:
    signal.alarm(100)
    os._exit(int(fit() != first))
print(os.waitpid(child, 0)[1], fit() == first)
"""
    assert python(FITTED + code, OMP_NUM_THREADS="2").stdout == "0 True\n"


@posix
@pytest.mark.parametrize(
    "call",
    [
        "optimizer.recommend()",
        "optimizer.tell(np.tile(X, (200, 1)), np.arange(400_000) // 700 % 9)",
    ],
)
def test_ctrl_c_stops_long_work_and_leaves_the_model_whole(call):
    # Uninterrupted, the search would outlast the time allowed for the process.
    code = f"""
import pickle
optimizer = StreamOptimizer(seed=0, parameters=GemParameters(population=5000, generations=100_000))
optimizer.tell(X[:400], X[:400, 0])
before = pickle.dumps(optimizer)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    {call}
except KeyboardInterrupt:
    print("stopped", pickle.dumps(optimizer) == before)
"""
    assert python(FITTED + code).stdout == "stopped True\n"


@pytest.mark.parametrize("extra", ["sklearn", "river"])
def test_a_missing_extra_gives_the_command_that_installs_it(extra):
    code = f"import sys; sys.modules['{extra}'] = None; import gemcore.integrations.{extra}"
    assert f'pip install ".[{extra}]"' in python(code).stderr
