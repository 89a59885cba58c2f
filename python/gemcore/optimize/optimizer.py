"""The public optimiser: checks what users give it, and commits a change only once it is whole."""

import copy
import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, check_choice, check_seed, check_threads
from gemcore.data.observations import Observations
from gemcore.data.summary import Summary
from gemcore.data.targets import as_targets
from gemcore.optimize.advice import advise
from gemcore.optimize.parameters import METHODS, GemParameters, OptimizerMethod, method_named
from gemcore.optimize.request import (
    Constraint,
    Request,
    checked_limits,
    step_bounds,
    violation_of,
    with_current,
)
from gemcore.optimize.results import Recommendation, Update
from gemcore.optimize.space import Space
from gemcore.optimize.variables import entry_from
from gemcore.regress import storage
from gemcore.regress.regimes import RegimeTracker
from gemcore.regress.steps import steps
from gemcore.threads import thread_count


class _Learned(NamedTuple):
    """It is replaced whole and never changed, so readers need no lock and Ctrl-C harms nothing."""

    space: Space
    outcomes: list[Hashable]
    seen: Floats
    """The lowest and the highest value of each column."""
    latest: Floats
    """The last value of each column."""
    tracker: RegimeTracker

    def __deepcopy__(self, memo: object) -> "_Learned":
        return self


class StreamOptimizer(Saveable):
    """Learns from logged (settings, outcome) rows which settings are best now.

    Parameters
    ----------
    bounds : list or dict, optional
        An entry for each setting, in a dict if they have names: `(low, high)`, `Integer(low,
        high)` or `Categorical(choices)`. Whatever is None comes from the rows seen so far.
    method : {"auto", "gem-ea"}
        "gem-ea" is the paper's method. It does not keep to the region that the rows cover.
    maximize : bool
        Whether a larger outcome is better.
    seed : int, optional
        The same seed and the same calls give the same results.
    threads : int, optional
        The most threads to use. It changes no result.
    parameters : GemParameters, optional
        The paper's parameters. Without them, "auto" has a population of 60 and neither
        meta-learning nor replay.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-5, 5, (100, 2))
    >>> optimizer = StreamOptimizer(bounds=[(-5, 5)] * 2, seed=0)
    >>> optimizer.tell(X, ((X - [1, -3]) ** 2).sum(axis=1)).drifted
    False
    >>> optimizer.recommend().x.round(1)
    array([ 1., -3.])
    """

    method: str
    maximize: bool
    seed: int
    threads: int | None
    _method: OptimizerMethod
    _learned: _Learned

    def __init__(
        self,
        bounds: Any = None,
        *,
        method: str = "auto",
        maximize: bool = False,
        seed: int | None = None,
        threads: int | None = None,
        parameters: GemParameters | None = None,
    ) -> None:
        if not isinstance(parameters, GemParameters | None):
            raise TypeError(f"parameters is {parameters!r}; it must be a GemParameters")
        self.method = check_choice("method", method, METHODS)
        self.maximize = bool(maximize)
        self.seed = check_seed(seed)
        self.threads = check_threads(threads)
        self._method = method_named(method)
        nothing = Observations.from_log(np.empty((0, 0)), np.empty((0, 1)), np.empty(0))
        tracker = RegimeTracker(
            parameters or self._method.parameters, self._method.model, nothing, [None]
        )
        self._learned = _Learned(
            Space.from_bounds(bounds), [], np.empty((2, 0)), np.empty(0), tracker
        )

    def __repr__(self) -> str:
        return f"<StreamOptimizer method={self.method!r}, {self.rows_seen} rows>"

    @property
    def rows_seen(self) -> int:
        """The number of rows learned."""
        return self._learned.tracker.clock

    def tell(self, X: Any, y: Any, context: Any = None, outcomes: Any = None) -> Update:
        """Learn from any number of rows, oldest first. If it raises, nothing has changed.

        Parameters
        ----------
        X : array, data frame or dict
            The settings. Tables are matched by column name. NaN means missing.
        y : array
            The outcome to optimise. A row where it is NaN is skipped.
        context : array, data frame or dict, optional
            Columns that are observed but cannot be set, such as the weather.
        outcomes : data frame or dict, optional
            Other logged outcomes by name, on which `recommend` can put limits.
        """
        with self._lock:
            self._learned, update = self._told(self._learned, X, y, context, outcomes)
        return update

    def _told(
        self, known: _Learned, X: Any, y: Any, context: Any, outcomes: Any
    ) -> tuple[_Learned, Update]:
        first = not known.tracker.clock
        targets, names = as_targets(y, self._sign, outcomes, None if first else known.outcomes)
        space, x = known.space.meeting(X, context, len(targets), first)
        if len(x) != len(targets):
            raise ValueError(f"X has {len(x)} rows, but y has {len(targets)}")
        latest = _carried_forward(known.latest, x)
        unusable = np.isnan(targets[:, 0])
        if skipped := int(np.count_nonzero(unusable)):
            x, targets = x[~unusable], targets[~unusable]
        if not len(x):
            if len(latest) == len(known.latest):
                known = known._replace(latest=latest)
            return known, Update(False, 0.0, known.tracker.number, False, skipped, 0)

        seen = np.zeros((2, space.width)) if not first else np.full((2, space.width), np.nan)
        seen[:, : known.seen.shape[1]] = known.seen
        low, high, *_, present = Summary.of(x)
        seen = np.array([np.fmin(seen[0], low), np.fmax(seen[1], high)])
        box = space.bounds[1] - space.bounds[0]
        tracker = copy.copy(known.tracker)
        if first:
            tracker.models = [None] * targets.shape[1]
        times = np.arange(tracker.clock, tracker.clock + len(x), dtype=float)
        severity, recalled = 0.0, False
        for step in steps(tracker, x, targets):
            rows = Observations.from_log(x[step], targets[step], times[step])
            found = tracker.absorb(rows, box, self._seed_at(tracker.clock), self._threads)
            severity, recalled = max(severity, found[0]), recalled or found[1]
        recalled = recalled and tracker.recalled_regime is not None
        imputed = space.missing(x) if present.min() < len(x) else 0
        update = Update(severity > 0, severity, tracker.number, recalled, skipped, imputed)
        return _Learned(space, names, seen, latest, tracker), update

    def recommend(
        self,
        context: Any = None,
        *,
        constraints: Constraint | Sequence[Constraint] = (),
        limits: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
        current: Any = None,
        max_step: Any = None,
        extrapolate: bool = False,
    ) -> Recommendation:
        """The best settings for the present regime. It changes nothing in the model.

        Parameters
        ----------
        context : one row, optional
            The conditions to recommend for; by default, the last that were logged.
        constraints : function or list of functions
            Each takes the settings (a dict if they have names, else an array) and allows them by
            returning a number that is at most 0, or True.
        limits : dict, optional
            `(low, high)` for outcomes given to `tell`, with None for an open end.
        current : one row, optional
            The settings that `max_step` is measured from; by default, the last that were logged.
        max_step : number, list or dict, optional
            How far each setting may move. 0 holds a setting, also a categorical one.
        extrapolate : bool
            Search all of the bounds, even where no logged row gives support.

        Raises
        ------
        InfeasibleError
            If no settings meet all that was asked.
        """
        space, outcomes, seen, point, tracker = self._learned
        objective = tracker.objective
        if context is not None:
            point = space.with_context(point, context)
        if current is not None:
            point = with_current(space, point, current)
        request = Request(
            point,
            *step_bounds(space, point, max_step),
            space.reach(seen),
            checked_limits(limits, outcomes),
            violation_of(space, constraints),
            extrapolate,
        )
        rng = np.random.default_rng(self._seed_at(tracker.clock))
        best, trace = advise(self._method, tracker, space, request, rng, self._threads)
        x = best[None]
        predicted = objective.predict(x)
        others = zip(outcomes, tracker.models[1:], strict=True)
        return Recommendation(
            x=space.decode(x)[0],
            settings=space.by_name(x)[0],
            predicted=self._sign * float(predicted[0]),
            std=float(objective.std(x, predicted)[0]),
            regime=tracker.number,
            outcomes={name: float(f.predict(x)[0]) if f else np.nan for name, f in others},
            trace=space.decode(trace),
        )

    @overload
    def predict(
        self, X: Any, context: Any = None, return_std: Literal[False] = False
    ) -> Floats: ...

    @overload
    def predict(
        self, X: Any, context: Any = None, *, return_std: Literal[True]
    ) -> tuple[Floats, Floats]: ...

    def predict(
        self, X: Any, context: Any = None, return_std: bool = False
    ) -> Floats | tuple[Floats, Floats]:
        """The outcome expected at each row of settings, in the present regime.

        `context` has a row for each row of `X`, or one for all. With `return_std`, the standard
        deviations come too: nine readings in ten should fall within 1.645 of them.
        """
        learned = self._learned
        objective = learned.tracker.objective
        x = learned.space.encode(X, context)
        predicted = objective.predict(x, self._threads)
        signed = -predicted if self.maximize else predicted
        return (signed, objective.std(x, predicted, self._threads)) if return_std else signed

    def _state(self) -> State:
        space, outcomes, seen, latest, tracker = self._learned
        config = {name: getattr(self, name) for name in ("method", "maximize", "seed", "threads")}
        config |= {"bounds": space.config(), "parameters": dataclasses.asdict(tracker.parameters)}
        knowledge = {
            "outcomes": outcomes,
            "seen": seen,
            "latest": latest,
            "regimes": storage.knowledge_of(tracker),
        }
        return State(config, space.state() | knowledge, storage.cache_of(tracker))

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        options = dict(config.tree)
        if isinstance(bounds := options.get("bounds"), dict):
            options["bounds"] = {name: entry_from(entry) for name, entry in bounds.items()}
        elif bounds is not None:
            options["bounds"] = list(map(entry_from, bounds))
        if options.get("parameters") is not None:
            options["parameters"] = GemParameters(**options["parameters"])
        StreamOptimizer.__init__(self, **options)
        space, outcomes = self._learned.space.resumed(knowledge), knowledge.value("outcomes", list)
        box, regimes = space.bounds[1] - space.bounds[0], knowledge.part("regimes")
        tracker = storage.resumed(self._learned.tracker, regimes, cache, box, 1 + len(outcomes))
        width = space.width if tracker.clock else 0
        seen, latest = knowledge.array("seen", 2, width), knowledge.array("latest", width)
        self._learned = _Learned(space, outcomes, seen, latest, tracker)

    @property
    def _sign(self) -> int:
        return -1 if self.maximize else 1

    @property
    def _threads(self) -> int:
        return thread_count(self.threads)

    def _seed_at(self, clock: int) -> int:
        """Seeds follow from the count of rows, so there is no random state for a read to change."""
        return (self.seed * 0x9E3779B97F4A7C15 + clock) % 2**64


def _carried_forward(latest: Floats, x: Floats) -> Floats:
    """The last value of each column that is not missing, in `x` or else in `latest`."""
    if len(x) and not core.count_missing(x[-1]):
        return np.array(x[-1])
    earlier = np.full(x.shape[1], 0.0 if len(latest) else np.nan)  # new categories were off
    earlier[: len(latest)] = latest
    rows = np.vstack([earlier, x])[::-1]
    return np.asarray(rows[np.isnan(rows).argmin(axis=0), np.arange(x.shape[1])])
