"""Estimating the filters from the rows of a window, given the weights of the last fit."""

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats, Ints
from gemcore.regress.memory import posterior
from gemcore.regress.memory.basis import Roles
from gemcore.regress.memory.dynamics import (
    LONGEST_DELAY,
    Dynamics,
    estimate_dynamics,
    hints_at_delay,
)
from gemcore.regress.memory.filters import NOTHING, Filters
from gemcore.regress.memory.noise import FilterState, estimate_noise
from gemcore.regress.memory.tails import ROBUST_ROWS, Tails, estimate_inflation, estimate_tails
from gemcore.regress.memory.window import WINDOW_ROWS, Window

_FEW_FEATURES = 31  # with the outcome, they fill whole SIMD registers
_ROWS_PER_FEATURE = 5
_ROUNDS = 2  # of estimating the noise and its tails in turn


def with_tuned_noise(filters: Filters, window: Window, weights: Floats) -> Filters:
    rows, basis, noise = filters.lagged(window, window.tuning_start), filters.basis, filters.noise
    time, residuals = window.time[rows.numbers - window.first_row], rows.residuals(weights)
    is_watched = basis.is_single & basis.reads_settings & (basis.degrees <= 2)
    columns = np.column_stack([rows.values[:, is_watched.nonzero()[0][:_FEW_FEATURES]], residuals])
    for left in range(_ROUNDS, -1, -1):
        noise.whiten(white := columns.copy(), time, FilterState())
        tails = estimate_tails(white[:, -1]) if len(white) >= ROBUST_ROWS else Tails()
        counts, _ = tails.weights(white[:, -1], 1.0)
        if not left or (found := estimate_noise(residuals, time, counts, noise)) == noise:
            break
        noise = found
    white *= np.sqrt(counts)[:, None]
    inflation = estimate_inflation(white[:, :-1].copy(), white[:, -1], tails)
    return filters._replace(noise=noise, tails=tails, inflation=inflation)


def likeliest_dynamics(
    filters: Filters, window: Window, weights: Floats, roles: Roles, is_in_time: bool, threads: int
) -> Dynamics:
    """They are judged with the lowest features alone, which is enough to time an effect."""
    start, basis = window.tuning_start, filters.basis
    whitened, count = filters.whitened(window, start, threads=threads), window.end - start
    residuals, earliest = whitened.residuals(weights), max(window.place(start) - LONGEST_DELAY, 0)
    u, places = basis.scaled(window.x[earliest:]), whitened.numbers - window.first_row
    if not is_in_time:
        errors = np.zeros(count)
        errors[whitened.numbers - start] = core.winsorised(residuals)
        if not hints_at_delay(u[-count:], errors):
            return filters.dynamics
    lowest = basis.lowest(min(_FEW_FEATURES, max(len(places) // _ROWS_PER_FEATURE, 2)))
    scales = np.sqrt(filters.tails.weights(residuals, 1.0)[0])
    # The others' part of the outcome is taken out, or a lag would stand in for the shape they give.
    others, time = _beyond(lowest, whitened.values[:, :-1], weights), window.time[earliest:]
    features = filters.dynamics.features(basis, u, time, 0, NOTHING, threads=threads)
    y = window.y[earliest:] / filters.unit - core.weighted_sums(features, others)

    def misfits(candidates: Floats, with_settings: bool) -> Floats:
        own = lowest if with_settings else lowest[~basis.reads_settings[lowest]]
        found = core.dynamics_misfits(
            u,
            time,
            y,
            places - earliest,
            scales,
            basis.terms[own],
            candidates[:, 0].copy(),
            candidates[:, 1, basis.inputs[own, 0]],
            filters.noise.parts,
            threads,
        )
        return found / filters.inflation

    share = count / min(window.end, WINDOW_ROWS)
    return estimate_dynamics(misfits, roles, filters.dynamics, count, share)


def _beyond(lowest: Ints, features: Floats, weights: Floats) -> Floats:
    """Weights for the part of a fit that the `lowest` features cannot give.

    Over a narrow range higher features carry slopes too, and those are needed to time an effect.
    """
    sums = core.gram(np.column_stack([features[:, lowest], core.weighted_sums(features, weights)]))
    inverse = posterior.least_squares_covariance(sums[:-1, :-1])
    others = weights.copy()
    others[lowest] -= core.weighted_sums(inverse, sums[-1, :-1])
    return others
