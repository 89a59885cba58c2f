"""Import, instruction-set levels, threads, fork and Ctrl-C."""

import math
import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gemcore import _native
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
