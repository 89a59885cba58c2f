"""An exploring step against BoTorch's, and a year of minutes against one fit of LightGBM."""

import time
from collections.abc import Iterator

import numpy as np
from lightgbm import LGBMRegressor

from bench.papers.optimizer_year import year
from bench.peers.timing import Comparison, seconds_per_call
from gemcore import StreamOptimizer
from gemcore.checks import Floats
from gemcore.evaluate import OptimizerPolicy, closed_loop
from gemcore.evaluate.loop import ranges
from gemcore.problems import Furnace, Kiln, Plant, Reactor

_ROWS, _STEPS = 1000, 30


def botorch_step(x: Floats, y: Floats, settings: int) -> object:
    """As its guide has it: fit a `SingleTaskGP`, and optimise the expected improvement."""
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(0)
    inputs, gains = torch.tensor(x), torch.tensor(-y[:, None])
    model = SingleTaskGP(inputs, gains, input_transform=Normalize(x.shape[1]))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return optimize_acqf(
        LogExpectedImprovement(model, gains.max()),
        torch.stack(inputs.aminmax(dim=0)),
        q=1,
        num_restarts=5,
        raw_samples=20,
        fixed_features=dict(enumerate(x[-1, settings:].tolist(), settings)),
    )


def _exploring(kind: type[Plant]) -> Comparison:
    plant, twin = kind(1000), kind(1000)
    policy = OptimizerPolicy(StreamOptimizer(plant.bounds, seed=0), plant)
    plant.rows = max(_ROWS, plant.history + 300)
    settings = np.vstack([plant.operators[: plant.history], closed_loop(plant, policy).settings])
    readings = twin.run(settings)
    x, y = np.hstack([settings, readings.context])[-_ROWS:], readings.cost[-_ROWS:]
    peer = seconds_per_call(lambda: botorch_step(x, y, settings.shape[1]))
    current, step, seconds = settings[-1], 0.15 * np.diff(ranges(plant), axis=0)[0], 0.0
    for _ in range(_STEPS):
        held = np.tile(current, (10, 1))
        readings, start = twin.run(held), time.perf_counter()
        policy.tell(held, readings)
        current = policy.ask(readings.context[-1], current, step)
        seconds += time.perf_counter() - start
    return Comparison(f"exploring step, {kind.__name__.lower()}", seconds / _STEPS, "BoTorch", peer)


def comparisons() -> Iterator[Comparison]:
    botorch_step(np.random.default_rng(0).random((10, 2)), np.arange(10.0), 1)  # its imports
    yield from map(_exploring, (Reactor, Furnace, Kiln))
    X, y, context, _ = year(1000)
    ours = seconds_per_call(lambda: StreamOptimizer(seed=0).tell(X, y, context))
    both = np.hstack([X, context])
    peer = seconds_per_call(lambda: LGBMRegressor(verbose=-1).fit(both, y))
    yield Comparison("a year of minutes in one `tell`", ours, "one LightGBM fit", peer)
    tenth = [part[: len(y) // 10] for part in (X, y, context)]
    peer = 10 * seconds_per_call(lambda: StreamOptimizer(seed=0).tell(*tenth))
    yield Comparison("the same", ours, "ten times a tenth of its rows", peer)
