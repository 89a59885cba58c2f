from pathlib import Path

import pytest

pytest.importorskip("pandas")


@pytest.fixture
def runner(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return pytest.importorskip("bench.papers.runner")


def test_a_stopped_study_resumes_where_it_was(runner, tmp_path):
    settings, tasks, calls = runner.Settings(tmp_path), [{"n": n} for n in range(4)], []

    def square(settings, n):
        calls.append(n)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return {"square": n * n}

    with pytest.raises(KeyboardInterrupt):
        runner.run_tasks(square, settings, tasks)
    assert len(runner.read_results(settings, tasks)) == 2
    runner.run_tasks(square, settings, tasks)
    assert calls == [0, 1, 2, 2, 3]
    assert runner.read_results(settings, tasks).square.tolist() == [0, 1, 4, 9]


def test_workers_give_the_results_of_one_process(runner, tmp_path):
    from bench.papers import dgoa_drift

    tasks = [{"drift": "none", "method": "fixed", "seed": seed} for seed in range(2)]
    accuracies = []
    for workers in (1, 2):
        settings = runner.Settings(tmp_path / str(workers), quick=True)
        runner.run_tasks(dgoa_drift.run, settings, tasks, workers)
        accuracies.append(runner.read_results(settings, tasks).accuracy.tolist())
    assert accuracies[0] == accuracies[1]
    assert len(set(accuracies[0])) == 2
