"""What a fitted long memory predicts, and how sure it is."""

import math
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Floats
from gemcore.regress.memory.filters import Cursor, Filters
from gemcore.regress.memory.posterior import Posterior
from gemcore.regress.memory.window import Window
from gemcore.regress.models.mean_function import MeanFunction, Series

_ROWS_AT_ONCE = 2048


class Predictor(NamedTuple):
    filters: Filters
    fitted: Posterior
    cursor: Cursor

    @property
    def noise_variance(self) -> float:
        """Of a reading about the settled outcome."""
        return self.filters.unit**2 * self.fitted.noise * self.filters.noise.variance

    def function(self) -> MeanFunction:
        """The settled outcome."""
        basis, weights = self.filters.basis, self.filters.unit * self.fitted.weights
        return basis.function(self._offset, Series(basis.terms, weights))

    def function_in_context(
        self, point: Floats, reference: Floats | None, caution: float
    ) -> MeanFunction:
        """The settled outcome in the context of `point`, and `caution` standard errors more.

        The error is that of its difference from the mean outcome at the `reference` points or,
        without them, from the present level.
        """
        basis, unit = self.filters.basis, self.filters.unit
        terms, matrix = basis.in_context(point)
        coefficients = unit * core.weighted_sums(matrix, self.fitted.weights)
        level = self.cursor.noise.means[0, :-1]
        matrix[0] -= level if reference is None else basis.features(reference).mean(axis=0)
        doubt = unit * core.covariance_root(core.cross_products(*self._with_pulls(matrix)))
        return basis.function(self._offset, Series(terms, coefficients, doubt, caution))

    def forecast(self, window: Window, x: Floats, time: Floats) -> Floats:
        """The outcomes of the rows that follow the window, with the transients that they cause."""
        basis, dynamics = self.filters.basis, self.filters.dynamics
        earlier = slice(-1 - 2 * math.ceil(dynamics.dead_time.max()), None)
        u = np.concatenate([basis.scaled(window.x[earlier]), basis.scaled(x)])
        time = np.concatenate([window.time[earlier], time])
        lagged = dynamics.features(basis, u, time, len(u) - len(x), self.cursor.lagged)
        return np.asarray(
            self._offset + self.filters.unit * core.weighted_sums(lagged, self.fitted.weights)
        )

    def covariance(self, x: Floats) -> Floats:
        return self.filters.unit**2 * core.cross_products(*self._with_pulls(self._from_level(x)))

    def variances(self, x: Floats) -> Floats:
        parts = [np.empty(0)]
        for start in range(0, len(x), _ROWS_AT_ONCE):
            columns, pulls = self._with_pulls(self._from_level(x[start : start + _ROWS_AT_ONCE]))
            parts.append((pulls * columns).sum(axis=0))
        return self.filters.unit**2 * np.maximum(np.concatenate(parts), 0)

    def std(self, x: Floats) -> Floats:
        """Of a reading at each row."""
        return np.sqrt(self.variances(x) + self.noise_variance)

    @property
    def _offset(self) -> float:
        level = self.cursor.noise.means[0]
        return self.filters.unit * float(level[-1] - level[:-1] @ self.fitted.weights)

    def _from_level(self, x: Floats) -> Floats:
        """Features, less those at which the outcome is the present level and so is known best."""
        return np.asarray(self.filters.basis.features(x) - self.cursor.noise.means[0, :-1])

    def _with_pulls(self, features: Floats) -> tuple[Floats, Floats]:
        """The rows as columns, and those times the weights' covariance."""
        columns = np.ascontiguousarray(features.T)
        return columns, core.cross_products(self.fitted.covariance, columns)
