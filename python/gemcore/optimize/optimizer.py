"""The public optimiser: checks what users give it, and commits a change only once it is whole."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, check_choice, check_seed, check_threads
from gemcore.data.clock import Clock
from gemcore.data.targets import as_targets
from gemcore.hints import Absent
from gemcore.optimize.advice import decide
from gemcore.optimize.delays import Delays
from gemcore.optimize.equalities import Equalities
from gemcore.optimize.explanation import explanation_of
from gemcore.optimize.exploration import propose
from gemcore.optimize.holds import rows_to_hold
from gemcore.optimize.intake import Intake
from gemcore.optimize.learning import Learned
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
from gemcore.regress.explanation import Explanation
from gemcore.regress.process import Process, seed_at
from gemcore.regress.regimes import RegimeTracker
from gemcore.threads import thread_count


class StreamOptimizer(Saveable):
    """Learns from logged (settings, outcome) rows which settings are best now.

    Parameters
    ----------
    bounds : list or dict, optional
        An entry for each setting, in a dict if they have names: `(low, high)`, `Integer(low,
        high)`, `Real(low, high, step=, log=)` or `Categorical(choices)`. Whatever is None comes
        from the rows seen so far.
    method : {"auto", "gem-ea"}
        "gem-ea" is the paper's method. It does not keep to the region that the rows cover.
    maximize : bool
        Whether a larger outcome is better.
    seed : int, optional
        The same seed and the same calls give the same results.
    threads : int, optional
        The most threads to use. It changes no result.
    parameters : GemParameters, optional
        Those that it names take the place of the method's own. "auto" has a population of 60, and
        neither meta-learning nor replay.
    dead_time, time_constant : number, list or dict, optional
        In rows: how long a setting takes to begin to act, and then to have 63% of its effect. A
        dict may also name context. Whatever is not given is estimated.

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
    _learned: Learned

    fit = Absent("It learns from a stream, so call tell(X, y), and then recommend()")

    def __init__(
        self,
        bounds: Any = None,
        *,
        method: str = "auto",
        maximize: bool = False,
        seed: int | None = None,
        threads: int | None = None,
        parameters: GemParameters | None = None,
        dead_time: Any = None,
        time_constant: Any = None,
    ) -> None:
        if not isinstance(parameters, GemParameters | None):
            raise TypeError(f"parameters is {parameters!r}; it must be a GemParameters")
        self.method = check_choice("method", method, METHODS)
        self.maximize = bool(maximize)
        self.seed = check_seed(seed)
        self.threads = check_threads(threads)
        self._method = method_named(method)
        parameters = (
            parameters.over(self._method.parameters) if parameters else self._method.parameters
        )
        space = Space.from_bounds(bounds, Delays.checked(dead_time, time_constant))
        self._learned = Learned(space, Process(RegimeTracker.blank(parameters, self._method.model)))

    def __repr__(self) -> str:
        return f"<StreamOptimizer method={self.method!r}, {self.rows_seen} rows>"

    @property
    def rows_seen(self) -> int:
        """The number of rows learned."""
        return self._learned.process.tracker.clock

    @property
    def dynamics(self) -> dict[Hashable, tuple[float, float]]:
        """Each setting's dead time and time constant in rows, as stated or estimated."""
        space, process, *_ = self._learned
        if not process.memories:
            return {}
        dead_times, time_constants = np.array(process.memories[0].filters.dynamics).tolist()
        return {
            name: (dead_times[at], time_constants[at]) for name, at in space.settings.inputs.items()
        }

    def tell(
        self, X: Any, y: Any, context: Any = None, outcomes: Any = None, *, time: Any = None
    ) -> Update:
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
        time : array of numbers or dates, optional
            When each row was logged. Without it, rows are taken as evenly spaced.
        """
        with self._lock:
            known = self._learned
            targets, names = as_targets(
                y, self._sign, outcomes, None if known.is_blank else list(known.outcomes)
            )
            space, x = known.space.meeting(X, context, len(targets), known.is_blank)
            if len(x) != len(targets):
                raise ValueError(f"X has {len(x)} rows, but y has {len(targets)}")
            learned, update = known.told(space, x, targets, time, self.seed, self._threads)
            is_first = known.is_blank and not learned.is_blank
            self._learned = learned._replace(outcomes=tuple(names)) if is_first else learned
        return update

    def recommend(
        self,
        context: Any = None,
        *,
        constraints: Constraint | Sequence[Constraint] = (),
        limits: Mapping[Hashable, tuple[float | None, float | None]] | None = None,
        equalities: Sequence[tuple[Any, float]] = (),
        current: Any = None,
        max_step: Any = None,
        extrapolate: bool = False,
        explore: bool = False,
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
        equalities : list of (coefficients, total), optional
            Weighted sums of the settings that must hold exactly, as `({"a": 1, "b": 1}, 100)`.
        current : one row, optional
            What `max_step` and the gain are measured from; by default, the last that were logged.
        max_step : number, list or dict, optional
            How far each setting may move. 0 holds a setting, also a categorical one.
        extrapolate : bool
            Search all of the bounds, even where no logged row gives support.
        explore : bool
            Give the trial to run next, in place of the best guess. It weighs the gain against what
            the trial would teach, and goes a step beyond the logged rows, within the bounds.

        Raises
        ------
        InfeasibleError
            If no settings meet all that was asked.
        """
        learned = self._learned.ready_to_explore() if explore else self._learned
        space, process, outcomes, seen, given, clock, _ = learned
        is_first = explore and learned.is_blank
        objective = None if is_first else process.objective
        if context is not None and not is_first:
            given = space.with_context(given, context)
        if current is not None:
            given = with_current(space, given, current)
        request = Request(
            space.in_models_units(given),
            *step_bounds(space, given, None if is_first and np.isnan(given).all() else max_step),
            space.reach(seen),
            [] if is_first else checked_limits(limits, outcomes),
            violation_of(space, constraints),
            Equalities.of(space, equalities),
            extrapolate,
        )
        # A run that failed adds no outcome, and must still lead to another trial.
        count = process.tracker.clock + explore * (1 + int(clock.now))
        seed = seed_at(self.seed, count)
        if explore:
            rng, has_run = np.random.default_rng(seed), np.array_equal(given, learned.latest)
            best, trace, gain = propose(process, space, request, rng, self._threads, has_run)
        else:
            best, trace, gain = decide(self._method, process, space, request, seed, self._threads)
        x = best[None]
        others = zip(outcomes, map(process.estimate, range(1, 1 + len(outcomes))), strict=True)
        return Recommendation(
            x=space.decode(x)[0],
            settings=space.named(space.in_users_units(x)[0]),
            predicted=self._sign * float(objective.predict(x)[0]) if objective else np.nan,
            std=float(objective.std(x)[0]) if objective else np.nan,
            regime=process.regime,
            outcomes={name: float(f.predict(x)[0]) if f else np.nan for name, f in others},
            trace=space.decode(trace),
            gain=gain.value,
            gain_interval=gain.interval,
            verdict=gain.verdict,
            hold_rows=rows_to_hold(process),
            current=space.named(given),
            unfamiliar_context=learned.unfamiliar_context(given),
        )

    def explain(self) -> Explanation:
        """What has been learned: which inputs matter, how, how late, and how well it forecasts.

        Effects are measured from the last logged row. Context that has no names is called
        "context 0" and so on. It changes nothing in the model.
        """
        return explanation_of(self._learned, self._sign, self.seed, self._threads)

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
        """The outcome expected at each row of settings once it has settled, in the present regime.

        `context` has a row for each row of `X`, or one for all. With `return_std`, the standard
        deviations come too: nine readings in ten should fall within 1.645 of them.
        """
        learned = self._learned
        objective = learned.process.objective
        x = learned.space.in_models_units(learned.space.encode(X, context))
        predicted = objective.predict(x, self._threads)
        signed = -predicted if self.maximize else predicted
        return (signed, objective.std(x, self._threads)) if return_std else signed

    def _state(self) -> State:
        space, process, outcomes, seen, latest, clock, intake = self._learned
        config = {name: getattr(self, name) for name in ("method", "maximize", "seed", "threads")}
        config |= {"bounds": space.config(), **space.delays._asdict()}
        config["parameters"] = dataclasses.asdict(process.tracker.parameters)
        knowledge = {
            "outcomes": list(outcomes),
            "seen": seen,
            "latest": latest,
            "clock": clock.state(),
            "intake": intake.state(),
        }
        return State(
            config,
            space.state() | knowledge | storage.knowledge_of(process),
            storage.cache_of(process),
        )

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
        targets, rows = 1 + len(outcomes), knowledge.part("regimes").integer("rows_seen")
        clock = (
            Clock.resumed(stored) if (stored := knowledge.optional("clock")) else Clock(rows - 1.0)
        )
        if not rows:
            latest = knowledge.array("latest", None)
            is_known = len(latest) == self._learned.space.width
            self._learned = self._learned._replace(
                clock=clock, latest=latest if is_known else np.empty(0)
            )
            return
        setup = space.setup(self.seed, threads=1)
        process = storage.resumed(self._learned.process, knowledge, cache, setup, targets)
        seen, latest = (
            knowledge.array("seen", 2, space.width),
            knowledge.array("latest", space.width),
        )
        intake = Intake.resumed(knowledge.optional("intake"), space.width, targets)
        self._learned = Learned(space, process, tuple(outcomes), seen, latest, clock, intake)

    @property
    def _sign(self) -> int:
        return -1 if self.maximize else 1

    @property
    def _threads(self) -> int:
        return thread_count(self.threads)
