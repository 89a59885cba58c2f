"""The features of the long memory: Chebyshev polynomials of each input, and products of pairs."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checks import Bools, Floats, Ints
from gemcore.data.observations import without_outliers
from gemcore.data.summary import Summary
from gemcore.regress.models.mean_function import MeanFunction, Series

_MARGIN = 0.1  # of a range, added at an end that has to move
_BASE_FEATURES, _FEATURES_PER_INPUT = 60, 12
_LEAST_FEATURES, _MOST_FEATURES = 100, 400
# Kinds of feature, by how many inputs they read and how many of those are settings.
_CONTEXT, _SETTING, _CONTEXTS, _MIXED, _SETTINGS = range(5)
# As (kinds, total degree), most useful first. Each is taken whole if there is room for it.
_TIERS = [
    *(((_SETTING, _CONTEXT), degree) for degree in (1, 2)),
    ((_SETTINGS,), 2),
    ((_MIXED,), 2),
    *(((_SETTING, _CONTEXT), degree) for degree in (3, 4)),
    ((_CONTEXTS,), 2),
    ((_SETTINGS,), 3),
    ((_MIXED,), 3),
    *(((_SETTING, _CONTEXT), degree) for degree in (5, 6)),
    ((_CONTEXTS,), 3),
    *(((_SETTING, _CONTEXT), degree) for degree in (7, 8)),
    *(((kind,), degree) for degree in range(4, 9) for kind in (_SETTINGS, _MIXED)),
]
_WATCHED = 24
_SPIKY = 8  # a range, in standard deviations
_NOTHING = np.empty(0)


class Roles(NamedTuple):
    """What each column of the rows is."""

    is_setting: Bools
    variable: Ints
    """The columns of one categorical variable share a number."""
    is_category: Bools
    dead_time: Floats
    time_constant: Floats
    """As the user has stated them, in rows; NaN where they are to be estimated."""


def feature_budget(inputs: int) -> int:
    return min(max(_BASE_FEATURES + _FEATURES_PER_INPUT * inputs, _LEAST_FEATURES), _MOST_FEATURES)


def choose_terms(roles: Roles) -> Ints:
    """See Terms in cpp/gemcore/basis/chebyshev.hpp. A setting, if there is one, comes first."""
    inputs = np.argsort(~roles.is_setting, kind="stable").tolist()
    highest = np.where(roles.is_category, 1, core.DEGREES - 1).tolist()
    is_setting, variable = roles.is_setting.tolist(), roles.variable.tolist()
    pairs: dict[int, list[tuple[int, int]]] = {_CONTEXTS: [], _MIXED: [], _SETTINGS: []}
    for i, j in itertools.combinations(inputs, 2):
        if variable[i] != variable[j]:
            pairs[_CONTEXTS + is_setting[i] + is_setting[j]].append((i, j))
    room = feature_budget(len(inputs))
    terms: list[tuple[int, int, int, int]] = []
    for kinds, degree in _TIERS:
        tier = [(i, degree, i, 0) for i in inputs if _SETTING in kinds and degree <= highest[i]]
        candidates = (
            (i, first, j, degree - first)
            for i, j in pairs.get(kinds[0], ())
            for first in range(1, degree)
            if first <= highest[i] and degree - first <= highest[j]
        )
        tier += itertools.islice(candidates, room)
        if not terms or len(terms) + len(tier) <= room:
            terms += tier
    table = np.array(terms, np.int64)
    return np.ascontiguousarray(table[:, ::2] * core.DEGREES + table[:, 1::2])


@dataclass(frozen=True)
class Basis:
    terms: Ints
    low: Floats
    high: Floats
    """Each input's range, which the polynomials see as -1 to 1."""
    is_setting: Bools

    @cached_property
    def inputs(self) -> Ints:
        """The two that each feature reads; twice the same if it reads only one."""
        return self.terms // core.DEGREES

    @cached_property
    def degrees(self) -> Ints:
        return np.asarray((self.terms % core.DEGREES).sum(axis=1))

    @cached_property
    def is_single(self) -> Bools:
        return np.asarray(self.inputs[:, 0] == self.inputs[:, 1])

    @cached_property
    def reads_settings(self) -> Bools:
        return np.asarray(self.is_setting[self.inputs[:, 0]])

    @cached_property
    def groups(self) -> Ints:
        """Features of one kind and degree share a prior variance. It is kind * DEGREES + degree."""
        settings = self.is_setting[self.inputs].sum(axis=1)
        kinds = np.where(self.is_single, settings // 2, _CONTEXTS + settings)
        return np.asarray(kinds * core.DEGREES + self.degrees)

    @cached_property
    def watched(self) -> list[Ints]:
        """The slopes of some settings and of some context, in which a change shows first."""
        linear, is_setting = self.degrees == 1, self.reads_settings
        return [(linear & side).nonzero()[0][:_WATCHED] for side in (is_setting, ~is_setting)]

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        half = (self.high - self.low) / 2
        varies = half > 1e-12 * np.abs(self.high) + 1e-200
        return self.low + half, np.divide(1, half, out=np.zeros(len(half)), where=varies)

    def scaled(self, x: Floats) -> Floats:
        """As the core scales them for a `MeanFunction`."""
        shift, scale = self._scaling
        u = (x[:, : len(shift)] - shift) * scale
        u[np.isnan(u)] = 0
        return u.clip(-core.INPUT_REACH, core.INPUT_REACH, out=u)

    def features(self, x: Floats) -> Floats:
        """Of the settled process."""
        rows, no_delay, no_lag = (
            np.zeros(len(x)),
            np.zeros(len(self.low)),
            np.zeros(len(self.terms)),
        )
        return core.lagged_features(self.scaled(x), rows, 0, self.terms, no_delay, no_lag, _NOTHING)

    def function(self, offset: float, series: Series) -> MeanFunction:
        return MeanFunction.of(*self._scaling, offset, series=series)

    def in_context(self, point: Floats) -> tuple[Ints, Floats]:
        """Fewer terms, of the settings alone, and the matrix by which they give the features.

        The context is as it is in `point`. The first of the terms is the constant.
        """
        terms, which, fixed = self._split
        no_filter = np.zeros(len(self.low)), np.zeros(len(fixed)), _NOTHING
        matrix = np.zeros((len(terms), len(fixed)))
        values = core.lagged_features(self.scaled(point[None]), np.zeros(1), 0, fixed, *no_filter)
        matrix[which, np.arange(len(fixed))] = values[0]
        return terms, matrix

    @cached_property
    def _split(self) -> tuple[Ints, Ints, Ints]:
        """The distinct factors in the settings; each feature's; and its factor in the context."""
        moves = self.is_setting[self.inputs] & (self.terms % core.DEGREES > 0)
        own = np.vstack([[0, 0], self.terms * moves])
        terms, which = np.unique(own, axis=0, return_inverse=True)
        return terms, which.ravel()[1:], self.terms * ~moves

    def lowest(self, count: int) -> Ints:
        """The slopes, then the settings' curvatures and products, then the context's curvatures."""
        settings = self.is_setting[self.inputs].all(axis=1)
        order = np.lexsort((~self.is_single, ~settings, self.degrees))
        return np.asarray(order[((self.degrees <= 2) & (self.is_single | settings))[order]][:count])

    def covers(self, x: Floats) -> bool:
        if x.shape[1] != len(self.low):
            return False
        return bool(((self.low <= x) & (x <= self.high) | np.isnan(x)).all())

    def grown(self, roles: Roles, x: Floats) -> Basis:
        """With its ranges widened, and some room to spare, where they do not reach these rows."""
        x, ends = x.copy(), Summary.of(x)
        # One spike in a column would squeeze all its other values together.
        for at in np.flatnonzero(ends.high - ends.low > _SPIKY * ends.spread):
            x[~without_outliers(x[:, at]), at] = np.nan
        low, high, *_ = Summary.of(x)
        old = np.full((2, len(low)), np.nan)
        old[:, : len(self.low)] = self.low, self.high
        old = np.where(np.isnan(old), [low, high], old)
        margin = _MARGIN * (np.fmax(high, old[1]) - np.fmin(low, old[0]))
        low, high = np.where([low < old[0], high > old[1]], [low - margin, high + margin], old)
        if len(low) != len(self.low):
            return Basis(choose_terms(roles), low, high, roles.is_setting)
        is_same = np.array_equal([low, high], [self.low, self.high], equal_nan=True)
        return self if is_same else Basis(self.terms, low, high, self.is_setting)

    def in_terms_of(self, old: Basis) -> Floats:
        """The matrix by which `old` features give these, less constants, within the old ranges.

        A polynomial stays a polynomial when its range grows, so this is exact.
        """
        draws = np.random.default_rng(0).random((3 * len(old.terms) + 10, len(old.low)))
        x = np.zeros((len(draws), len(self.low)))  # new categories were off
        x[:, : len(old.low)] = old.low + (old.high - old.low) * (1 - np.cos(np.pi * draws)) / 2
        before, after = (each - each.mean(axis=0) for each in (old.features(x), self.features(x)))
        inverse, _ = core.posterior_covariance(core.gram(before), np.full(len(old.terms), 1e9), 1)
        return core.cross_products(inverse, core.cross_products(before, after))
