"""The public optimiser: checks what users give it, and commits a change only once it is whole."""

import copy
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Saveable, stored
from gemcore.checks import Floats, check_choice, check_seed, check_threads
from gemcore.optimize.advice import advise
from gemcore.optimize.parameters import METHODS, GemParameters
from gemcore.optimize.request import (
    Constraint,
    Request,
    checked_limits,
    step_bounds,
    violation_of,
    with_current,
)
from gemcore.optimize.results import Recommendation, Update
from gemcore.optimize.rows import Rows
from gemcore.optimize.space import Space
from gemcore.optimize.steps import steps
from gemcore.optimize.summary import Summary
from gemcore.optimize.targets import as_targets
from gemcore.optimize.tracker import Tracker
from gemcore.threads import thread_count


@stored("StreamOptimizer")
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
    _space: Space
    _outcomes: list[Hashable]
    _seen: Floats
    _latest: Floats
    _tracker: Tracker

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
        self._space = Space.declared(bounds)
        self._outcomes = []
        self._seen, self._latest = np.empty((2, 0)), np.empty(0)
        nothing = Rows.from_log(np.empty((0, 0)), np.empty((0, 1)))
        self._tracker = Tracker(parameters or METHODS[method], method == "auto", nothing, [None])

    def __repr__(self) -> str:
        return f"<StreamOptimizer method={self.method!r}, {self.rows_seen} rows>"

    @property
    def rows_seen(self) -> int:
        """The number of rows learned."""
        return self._tracker.clock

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
        first = not self.rows_seen
        targets, names = as_targets(y, self._sign, outcomes, None if first else self._outcomes)
        space = self._space.meeting(X, context, len(targets), first)
        x = space.encode(X, context, len(targets))
        if len(x) != len(targets):
            raise ValueError(f"X has {len(x)} rows, but y has {len(targets)}")
        latest = _carried_forward(self._latest, x)
        unusable = np.isnan(targets[:, 0])
        if skipped := int(np.count_nonzero(unusable)):
            x, targets = x[~unusable], targets[~unusable]
        if not len(x):
            if len(latest) == len(self._latest):
                self._latest = latest
            return Update(False, 0.0, self._tracker.number, False, skipped, 0)

        seen = np.zeros((2, space.width)) if not first else np.full((2, space.width), np.nan)
        seen[:, : self._seen.shape[1]] = self._seen
        low, high, *_, present = Summary.of(x)
        seen = np.array([np.fmin(seen[0], low), np.fmax(seen[1], high)])
        box = space.bounds[1] - space.bounds[0]
        tracker = copy.copy(self._tracker)
        if first:
            tracker.forecasters = [None] * targets.shape[1]
        severity, recalled = 0.0, False
        for step in steps(tracker, x, targets):
            seed = self._seed_at(tracker.clock)
            found = tracker.absorb(Rows.from_log(x[step], targets[step]), box, seed, self._threads)
            severity, recalled = max(severity, found[0]), recalled or found[1]
        # In one step, so that Ctrl-C cannot come between the fields.
        vars(self).update(
            _space=space, _outcomes=names, _seen=seen, _latest=latest, _tracker=tracker
        )
        recalled = recalled and tracker.twin is not None
        imputed = space.missing(x) if present.min() < len(x) else 0
        return Update(severity > 0, severity, tracker.number, recalled, skipped, imputed)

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
        space, tracker, objective = self._space, self._tracker, self._tracker.objective
        point = self._latest
        if context is not None:
            point = space.with_context(point[None], context)[0]
        if current is not None:
            point = with_current(space, point, current)
        request = Request(
            point,
            *step_bounds(space, point, max_step),
            space.reach(self._seen),
            checked_limits(limits, self._outcomes),
            violation_of(space, constraints),
            extrapolate,
        )
        rng = np.random.default_rng(self._seed_at(tracker.clock))
        best, trace = advise(tracker, space, request, rng, self._threads)
        x = best[None]
        predicted = objective.predict(x)
        others = zip(self._outcomes, tracker.forecasters[1:], strict=True)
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
        objective = self._tracker.objective
        x = self._space.encode(X, context)
        predicted = objective.predict(x, self._threads)
        signed = -predicted if self.maximize else predicted
        return (signed, objective.std(x, predicted, self._threads)) if return_std else signed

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
