"""A `Process` in a checkpoint, and fitted again from its rows when the cache is dropped."""

from dataclasses import replace

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.data.observations import Observations
from gemcore.drift.residuals import ResidualHistory
from gemcore.regress.archive import ArchivedModel, Regime, most_relevant
from gemcore.regress.calibration import CalibratedModel
from gemcore.regress.estimate import ErrorRecord
from gemcore.regress.memory.storage import memory_state, resumed_memory
from gemcore.regress.models.ensemble import Ensemble, WarmStart, read_weights
from gemcore.regress.models.mean_function import MeanFunction
from gemcore.regress.models.surrogate import FitContext, TrainingSet
from gemcore.regress.process import Process, Setup
from gemcore.regress.regimes import RegimeTracker
from gemcore.regress.transfer import training_set

_REFITS = 6  # each goes on from the last, as they do on a stream


def knowledge_of(process: Process) -> Tree:
    memories = [
        memory_state(memory) | {"errors": record._asdict()}
        for memory, record in zip(process.memories, process.records, strict=True)
    ]
    own = {"targets": memories, "sample": process.sample, "stride": process.stride}
    return {"regimes": _regimes_of(process.tracker), "long_memory": own}


def cache_of(process: Process) -> Tree:
    return _fits_of(process.tracker)


def resumed(
    blank: Process, state: Fields, cache: Fields | None, setup: Setup, targets: int
) -> Process:
    process = Process(_tracker(blank.tracker, state.part("regimes"), cache, setup.box, targets))
    count, width = targets * blank.tracker.method.long_memories, len(setup.box)
    if not (stored := state.optional("long_memory")):
        process.start_memories(process.tracker.rows.as_log(), setup)
    elif count:
        parts = stored.parts("targets")
        if len(parts) != count:
            raise ValueError("the long memories do not fit the outcomes")
        process.memories = [resumed_memory(part, setup.roles) for part in parts]
        process.records = [ErrorRecord.resumed(part.part("errors"), width) for part in parts]
        process.sample, process.stride = (
            stored.array("sample", None, width),
            stored.integer("stride", 1),
        )
    return process


def _regimes_of(tracker: RegimeTracker) -> Tree:
    archive = [
        {
            "number": regime.number,
            "observations": regime.rows.state(),
            "targets": [m and {"weights": m.weights, "errors": m.errors} for m in regime.models],
        }
        for regime in tracker.archive
    ]
    return {
        "rows_seen": tracker.clock,
        "number": tracker.number,
        "observations": tracker.rows.state(),
        "targets": [model and model.state() for model in tracker.models],
        "archive": archive,
        "recalled": tracker.recalled_regime,
        "identified": tracker.identified,
    }


def _fits_of(tracker: RegimeTracker) -> Tree:
    def archived(model: ArchivedModel) -> Tree:
        return {"unit": model.unit, "means": {name: f.cache() for name, f in model.means.items()}}

    return {
        "relevant": np.array(tracker.relevant, np.int64),
        "targets": [model and model.cache() for model in tracker.models],
        "archive": [{"targets": [m and archived(m) for m in r.models]} for r in tracker.archive],
    }


def _tracker(
    blank: RegimeTracker, state: Fields, cache: Fields | None, box: Floats, targets: int
) -> RegimeTracker:
    """`box` is the width of each column's bounds."""
    clock = state.integer("rows_seen", 1)
    reader = _Reader(blank, box, targets)
    regimes = state.parts("archive")
    cached = cache.optional_parts("archive", len(regimes)) if cache else [None] * len(regimes)
    tracker = replace(
        blank,
        rows=reader.observations(state),
        clock=clock,
        number=state.integer("number"),
        models=[None] * targets,
        archive=list(map(reader.regime, regimes, cached, strict=True)),
        identified=state.value("identified", bool),
    )
    if state.tree["recalled"] is not None:
        tracker.recalled_regime = state.integer("recalled", 0, len(regimes) - 1)
    if cache:
        tracker.relevant = cache.indices("relevant", None, below=len(regimes)).tolist()
    else:
        tracker.relevant = most_relevant(tracker.archive, tracker.rows, tracker.parameters, seed=0)
    tracker.models = [
        reader.model(tracker, target, own, fitted) if own else None
        for target, own, fitted in reader.by_target(state, cache)
    ]
    return tracker


class _Reader:
    def __init__(self, blank: RegimeTracker, box: Floats, targets: int) -> None:
        self._members, self._parameters = blank.method.members, blank.parameters
        self._box, self._targets, self._screen = box, targets, blank.method.screen

    def observations(self, state: Fields) -> Observations:
        rows = Observations.resumed(state.part("observations"), len(self._box), self._targets)
        if not len(rows):
            raise ValueError("a regime has no rows")
        return rows

    def by_target(
        self, state: Fields, cache: Fields | None
    ) -> list[tuple[int, Fields | None, Fields | None]]:
        own = state.optional_parts("targets", self._targets)
        if own[0] is None:
            raise ValueError("a regime has no model")
        fitted = cache.optional_parts("targets", len(own)) if cache else [None] * len(own)
        return list(zip(range(len(own)), own, fitted, strict=True))

    def regime(self, state: Fields, cache: Fields | None) -> Regime:
        rows = self.observations(state)
        models = [
            self._archived(rows, target, own, fitted) if own else None
            for target, own, fitted in self.by_target(state, cache)
        ]
        return Regime(state.integer("number"), rows, models)

    def model(
        self, tracker: RegimeTracker, target: int, state: Fields, cache: Fields | None
    ) -> CalibratedModel | None:
        start = WarmStart.resumed(state, self._members)
        residuals = ResidualHistory.resumed(state.part("residuals"), tracker.clock)
        calibration = state.number("calibration")
        if cache:
            ensemble = Ensemble.from_cache(self._members, start, cache, len(self._box))
            return CalibratedModel(ensemble, residuals, cache.array("stand_in", None), calibration)
        rows = tracker.training_set(target, tracker.matches(threads=1))
        for regime in reversed(tracker.archive):  # for an outcome that has not been logged since
            rows = rows if len(rows) else training_set(regime.rows, target, [], self._screen)
        if not len(rows):
            return None
        return CalibratedModel.of(self._fit(rows, start), rows, residuals, calibration)

    def _archived(
        self, rows: Observations, target: int, state: Fields, cache: Fields | None
    ) -> ArchivedModel | None:
        errors = state.array("errors", None)
        if cache:
            stored, weights = cache.part("means"), state.part("weights")
            means = {
                name: MeanFunction.from_cache(stored.part(name), len(self._box))
                for name in weights.tree
            }
            return ArchivedModel(
                means, {name: weights.number(name) for name in means}, cache.number("unit"), errors
            )
        if not len(training := training_set(rows, target, [], self._screen)):
            return None
        ensemble = self._fit(training, WarmStart.cold(self._members))
        return ArchivedModel.of(
            replace(ensemble, weights=read_weights(state, self._members)), errors
        )

    def _fit(self, rows: TrainingSet, start: WarmStart) -> Ensemble:
        for seed in range(_REFITS):
            context = FitContext(self._parameters, [], self._box, len(rows), False, seed, threads=1)
            ensemble = Ensemble.fit(self._members, rows, start, context)
            start = ensemble.warm_start()
        return ensemble
