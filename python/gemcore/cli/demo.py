"""`gemcore demo`: each job on made-up streams whose truth is known."""

import copy
import sys
from argparse import Namespace

import numpy as np

from gemcore.checks import Floats
from gemcore.classify import StreamClassifier
from gemcore.cli.console import say, summary_text
from gemcore.cli.run.paths import check_writable
from gemcore.evaluate import ClassificationScores, OptimizerPolicy, closed_loop
from gemcore.optimize import StreamOptimizer
from gemcore.problems import DriftingClasses, Reactor
from gemcore.report import Chart, Section, Series, write_report

_BOUNDS = {"temperature": (150, 250), "pressure": (1, 9)}
_BATCH, _PHASE_BATCHES, _NOISE = 50, 15, 0.3
_PHASES = 4
_CONCEPT_ROWS, _SPAN = 5000, 100


def main(options: Namespace) -> int:
    if options.report is not None:
        check_writable("--report", options.report)
    sections = []
    for job in (optimizer_demo, loop_demo, classifier_demo):
        sections.append(job(options.seed))
        say(summary_text(sections[-1]) + "\n", sys.stdout)
    if options.report:
        write_report(options.report, "gemcore demo", sections)
        say(f"The charts are in {options.report}.", sys.stdout)
    else:
        say("For charts: gemcore demo --report demo.html", sys.stdout)
    say("On your own log: gemcore optimize, classify or regress, each with --help", sys.stdout)
    return 0


def _best_settings(batch: int) -> Floats:
    """The plant changes twice, slides for a while, and then is as it first was."""
    phase, step = divmod(batch, _PHASE_BATCHES)
    slide = step / _PHASE_BATCHES
    return np.array([(180, 3.0), (225, 6.5), (205 - 10 * slide, 2.5 + slide), (180, 3.0)][phase])


def _waste(settings: Floats, best: Floats) -> Floats:
    heat, pressure = ((settings - best) / [25, 2]).T
    return np.asarray(10 + 4 * np.sqrt(1 + heat**2 + pressure**2 + heat * pressure) - 4)


def optimizer_demo(seed: int) -> Section:
    rng, optimizer = np.random.default_rng(seed), StreamOptimizer(_BOUNDS, seed=seed)
    truth = np.array([_best_settings(batch) for batch in range(_PHASES * _PHASE_BATCHES)])
    advised, drifts = np.empty_like(truth), []
    low, high = np.transpose(list(_BOUNDS.values()))
    for batch, best in enumerate(truth):
        X = rng.uniform(low, high, (_BATCH, len(_BOUNDS)))
        if optimizer.tell(X, _waste(X, best) + rng.normal(0, _NOISE, _BATCH)).drifted:
            drifts.append((batch + 1) * _BATCH)
        advised[batch] = optimizer.recommend().x
    ends = np.arange(1, _PHASES + 1) * _PHASE_BATCHES - 1
    waste, unchanged = _waste(advised, truth), _waste(advised[ends[0]], truth)
    table = [["after row", "true best", "recommended", "its waste", "if tuned only once"]]
    for end in ends:
        settings = (f"{x[0]:.0f} C, {x[1]:.1f} bar" for x in (truth[end], advised[end]))
        table.append(
            [f"{(end + 1) * _BATCH:,}", *settings, f"{waste[end]:.2f}", f"{unchanged[end]:.2f}"]
        )
    rows = np.arange(1.0, len(truth) + 1) * _BATCH
    charts = [
        Chart(
            f"The optimiser follows the best {name}",
            rows,
            [Series("recommended", advised[:, at]), Series("true best", truth[:, at], "second")],
            drifts,
        )
        for at, name in enumerate(_BOUNDS)
    ]
    sentences = [
        f"A made-up plant logs temperature, pressure and waste, and changes every "
        f"{_PHASE_BATCHES * _BATCH} rows.",
        f"The least possible waste is 10. The optimiser found drift at rows {_listed(drifts)}.",
    ]
    return Section("1. The optimiser follows the drift", sentences, [table], charts)


def loop_demo(seed: int) -> Section:
    plant = Reactor(seed)
    policy = OptimizerPolicy(StreamOptimizer(plant.bounds, seed=seed), plant)
    ours, theirs = (closed_loop(*each).regret for each in ((plant, policy), (Reactor(seed), None)))
    rows = np.arange(plant.history, plant.rows)
    table, runs = [["rows", "catalyst", "operators", "trials"]], rows // plant.run_rows
    for run in range(runs.max()):
        first, last = rows[runs == run][[0, -1]] + 1
        losses = (f"{regret[runs == run].mean():.1f}" for regret in (theirs, ours))
        table.append([f"{first:,} to {last:,}", "AB"[run % 2] + ", again" * (run > 1), *losses])
    spans = (each.reshape(-1, _SPAN // 2).mean(axis=1) for each in (rows, ours, theirs))
    chart = Chart(
        "The profit that is lost",
        next(spans),
        [Series("gemcore's trials", next(spans)), Series("the operators", next(spans), "plain")],
        list(range(plant.run_rows, plant.rows, plant.run_rows)),
    )
    sentences = [
        f"After {plant.history} rows, a simulated reactor runs whatever trial the optimiser "
        "proposes. Its catalyst changes, and nobody logs that.",
        "The table shows the profit that is lost beside the best settings, with the trials' cost.",
    ]
    return Section("2. The optimiser closes the loop", sentences, [table], [chart])


def classifier_demo(seed: int) -> Section:
    stream = DriftingClasses(features=8, classes=3, period=_CONCEPT_ROWS, seed=seed)
    X, y = stream.take(_PHASES * _CONCEPT_ROWS)
    model = StreamClassifier(seed=seed)
    first = model.test_then_train(X[:_CONCEPT_ROWS], y[:_CONCEPT_ROWS])
    frozen = np.append(first, copy.deepcopy(model).predict(X[_CONCEPT_ROWS:]))
    served = np.append(first, model.test_then_train(X[_CONCEPT_ROWS:], y[_CONCEPT_ROWS:]))
    scores = ClassificationScores()
    scores.update(y, served)
    ours, once = ((labels == y).reshape(-1, _SPAN).mean(axis=1) for labels in (served, frozen))
    table = [["change at row", f"next {_SPAN} rows", "500 rows later", "if trained only once"]]
    for change in range(_CONCEPT_ROWS, len(y), _CONCEPT_ROWS):
        later = slice((change + 500) // _SPAN, (change + 1000) // _SPAN)
        shares = ours[change // _SPAN], ours[later].mean(), once[later].mean()
        table.append([f"{change:,}", *(f"{share:.0%}" for share in shares)])
    chart = Chart(
        "The classifier's accuracy recovers",
        np.arange(1.0, len(ours) + 1) * _SPAN,
        [Series("gemcore", ours), Series("trained only once", once, "plain")],
        [event.rows for event in model.drift_events],
        "share",
    )
    total = scores.summary()
    sentences = [
        f"Three classes change their look every {_CONCEPT_ROWS:,} rows. Each row is predicted, "
        "then learned.",
        f"Accuracy is {total['accuracy']:.1%} over {len(y):,} rows; always giving the commonest "
        f"label scores {total['majority_accuracy']:.1%}.",
    ]
    return Section("3. The classifier recovers", sentences, [table], [chart])


def _listed(rows: list[int]) -> str:
    return ", ".join(map(str, rows)) or "none"
