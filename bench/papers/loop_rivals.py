"""Bayesian optimisers that learn from the mean of each hold, with its context and its time."""

import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gemcore import Integer
from gemcore.checks import Floats
from gemcore.evaluate.loop import ranges
from gemcore.problems import Plant, Readings

_RETUNE_HOLDS = 10
_TIME_UNIT = 200  # holds


class OnHolds(ABC):
    """Inputs are scaled to about 0 to 1. Time is an input, so that old holds count for less."""

    kept_holds: int

    def __init__(self, plant: Plant, seed: int) -> None:
        self._plant, self._rng = plant, np.random.default_rng(seed)
        self._low, self._high = ranges(plant)
        self._whole = [isinstance(each, Integer) for each in plant.bounds.values()]
        self._inputs: list[Floats] = []
        self._targets: list[list[float]] = []
        self._asked = 0

    def tell(self, settings: Floats, readings: Readings) -> None:
        scaled = (settings.mean(axis=0) - self._low) / (self._high - self._low)
        self._inputs.append(np.append(scaled, self._fixed(readings.context.mean(axis=0))))
        self._targets.append([each.mean() for each in (readings.cost, *readings.outcomes.values())])

    def ask(self, context: Floats, current: Floats | None, max_step: Floats) -> Floats:
        if current is None:
            return self._plant.operators[0]
        steps = np.where(self._whole, np.floor(max_step), max_step)
        ends = np.array([current - steps, current + steps]).clip(self._low, self._high)
        low, high = (ends - self._low) / (self._high - self._low)
        if len(self._inputs) <= 2 * len(low):  # the usual first design, within the step limit
            best = self._rng.uniform(low, high)
        else:
            x, y = (np.array(each[-self.kept_holds :]) for each in (self._inputs, self._targets))
            with warnings.catch_warnings(action="ignore"):
                retunes = not self._asked % _RETUNE_HOLDS
                best = self._best(x, y, low, high, self._fixed(context), retunes)
            self._asked += 1
        best = self._low + best * (self._high - self._low)
        return np.where(self._whole, best.round(), best)

    def _fixed(self, context: Floats) -> Floats:
        known = self._plant.context
        scaled = (context - known.mean(axis=0)) / (4 * known.std(axis=0)) + 0.5
        return np.append(scaled, len(self._inputs) / _TIME_UNIT)

    @abstractmethod
    def _best(
        self, x: Floats, y: Floats, low: Floats, high: Floats, fixed: Floats, retunes: bool
    ) -> Floats: ...


class GpUcb(OnHolds):
    """Time-varying GP-UCB with scikit-learn. It ignores limits."""

    kept_holds = 100
    _kernel: Any = None

    def _best(
        self, x: Floats, y: Floats, low: Floats, high: Floats, fixed: Floats, retunes: bool
    ) -> Floats:
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.gaussian_process.kernels import RBF, WhiteKernel

        kernel = self._kernel or (
            1.0 * RBF([0.5] * x.shape[1], (0.1, 10)) + WhiteKernel(0.01, (1e-4, 1))
        )
        tuner = "fmin_l_bfgs_b" if retunes else None
        model = GaussianProcessRegressor(kernel, optimizer=tuner, normalize_y=True).fit(x, y[:, 0])
        self._kernel, trials = model.kernel_, self._rng.uniform(low, high, (400, len(low)))
        mean, std = model.predict(np.hstack([trials, np.tile(fixed, (400, 1))]), return_std=True)
        return trials[(mean - 1.5 * std).argmin()]


class BoTorch(OnHolds):
    """`SingleTaskGP` with its default priors, and logarithmic expected improvement.

    The incumbent is the best posterior mean of the settings that have run, in the present context.
    """

    kept_holds = 150
    _tuned: Any = None

    def _best(
        self, x: Floats, y: Floats, low: Floats, high: Floats, fixed: Floats, retunes: bool
    ) -> Floats:
        import torch
        from botorch.acquisition import analytic
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from botorch.optim import optimize_acqf
        from gpytorch.mlls import ExactMarginalLogLikelihood

        torch.set_num_threads(1)
        torch.manual_seed(int(self._rng.integers(2**31)))
        gains = torch.tensor(np.column_stack([-y[:, 0], y[:, 1:]]))
        model = SingleTaskGP(torch.tensor(x), gains)
        if retunes:
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            self._tuned = {name: own.detach() for name, own in model.named_parameters()}
        model.load_state_dict(self._tuned, strict=False)
        here = np.hstack([x[:, : len(low)], np.tile(fixed, (len(x), 1))])
        means = model.posterior(torch.tensor(here)).mean.detach()
        limits = dict(enumerate(self._plant.limits.values(), 1))
        allowed = torch.ones(len(x), dtype=torch.bool)
        for at, (_, most) in limits.items():
            allowed &= means[:, at] <= most
        incumbent = means[allowed, 0].max() if allowed.any() else means[:, 0].min()
        if limits:
            rule = analytic.LogConstrainedExpectedImprovement(model, incumbent, 0, limits)
        else:
            rule = analytic.LogExpectedImprovement(model, incumbent)
        best, _ = optimize_acqf(
            rule,
            torch.tensor(np.array([np.append(low, fixed), np.append(high, fixed)])),
            q=1,
            num_restarts=4,
            raw_samples=256,
            fixed_features=dict(enumerate(fixed.tolist(), len(low))),
        )
        return best[0, : len(low)].numpy()
