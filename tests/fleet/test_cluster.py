import itertools
import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gemcore import Fleet, StreamClassifier, load
from gemcore.cli import main
from gemcore.fleet import DaskFleet
from logs import CLASSIFY, OPTIMIZE, log

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("job", [OPTIMIZE, CLASSIFY])
def test_the_command_line_gives_the_same_files_on_a_cluster(client, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = job + " --by machine --state {0}.gem -o {0}.csv"
    for rows in (130, 250):
        (tmp_path / "log.csv").write_text(log(rows))
        assert main(command.format("here").split()) == 0
        assert (
            main([*command.format("there").split(), "--scheduler", client.scheduler.address]) == 0
        )
    for suffix in ("csv", "gem"):
        assert (tmp_path / f"here.{suffix}").read_bytes() == (
            tmp_path / f"there.{suffix}"
        ).read_bytes()


def test_results_are_those_of_one_process_even_if_a_worker_is_killed(client, rng, tmp_path):
    local = Fleet(StreamClassifier(seed=0))
    with DaskFleet(local, client) as remote:
        for call in range(36):
            X, by = rng.normal(size=(30, 3)), rng.integers(2, size=30)
            y = X[:, 0] > by
            assert_array_equal(
                remote.test_then_train(X, y, by=by), local.test_then_train(X, y, by=by)
            )
            if call == 5:
                with pytest.raises(ValueError, match="infinite"):
                    remote.partial_fit([[0, 0, 0], [0, 0, np.inf]], [True, True], by=[0, 1])
            if call == 9:
                holder = next(worker for worker, keys in client.has_what().items() if keys)
                os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)
        tasks = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
        assert tasks < 30  # the chains were cut
        remote.save(tmp_path / "fleet.gem")
    for key, model in load(tmp_path / "fleet.gem").items():
        assert_array_equal(model.predict_proba(X), local[key].predict_proba(X))


@pytest.mark.parametrize("is_terminated", [False, True])
def test_a_run_saves_and_stops_when_every_worker_is_gone(
    tmp_path, monkeypatch, capsys, is_terminated
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gemcore.fleet.cluster._WAIT_SECONDS", 9999 if is_terminated else 1)
    monkeypatch.setattr("gemcore.cli.classify.ClassifyJob.block_rows", lambda _: 100)
    (tmp_path / "log.csv").write_text(log(500))
    command = CLASSIFY + " --by machine --state {0}.gem -o {0}.csv"
    assert main(command.format("here").split()) == 0
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **options) as few:
        apply, calls = DaskFleet.apply, itertools.count()

        def failing(*arguments, **options):
            if next(calls) == 2:
                few.sync(next(iter(few.workers.values())).close)
                if is_terminated:
                    signal.raise_signal(signal.SIGTERM)
            return apply(*arguments, **options)

        monkeypatch.setattr(DaskFleet, "apply", failing)
        assert main([*command.format("there").split(), "--scheduler", few.scheduler_address]) == 1
    assert "no workers left. Stopped after row 300. The state is saved" in capsys.readouterr().err
    assert main(command.format("there").split()) == 0
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()
