"""Equalities, such as a fixed sum, which the random steps of a search would always leave."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gemcore.checks import Floats, check_number
from gemcore.optimize.space import Space

type Function = Callable[[Floats], Floats]
"""Of rows in the model's columns."""

_TOLERANCE = 1e-10  # of the size of an equality's terms
_PROBE, _DIFFERENCE = 1e-3, 1e-7  # of each setting's range
_DISTINCT = 0.05  # a direction that is this weak beside the strongest is only curvature
_PROJECTIONS = 40


class Equalities(NamedTuple):
    """coefficients @ settings = totals, in the user's units."""

    space: Space
    coefficients: Floats
    totals: Floats

    @classmethod
    def of(cls, space: Space, given: Sequence[tuple[Any, float]]) -> Equalities | None:
        if not given:
            return None
        rows, totals = np.zeros((len(given), space.width)), np.zeros(len(given))
        for at, equality in enumerate(given):
            if not isinstance(equality, tuple | list) or len(equality) != 2:
                raise TypeError(
                    f"equalities holds {equality!r}; each must be (coefficients, total)"
                )
            totals[at] = check_number("the total of an equality", equality[1])
            for setting, value in space.per_setting("an equality", equality[0]):
                rows[at, setting.columns[0]] = check_number(
                    f"the coefficient of {setting.name!r}", value
                )
                if value and setting.categories is not None:
                    raise ValueError(f"{setting.name!r} holds categories, so it has no coefficient")
        return cls(space, rows, totals)

    def misses(self, x: Floats) -> Floats:
        """By how much each row misses each equality, beside the size of its terms."""
        values = np.nan_to_num(self.space.in_users_units(x))
        sizes = np.abs(values) @ np.abs(self.coefficients).T + np.abs(self.totals) + 1e-300
        return np.asarray((values @ self.coefficients.T - self.totals) / sizes)

    def violation(self, x: Floats, tolerance: float = _TOLERANCE) -> Floats:
        return np.asarray(np.maximum(np.abs(self.misses(x)) - tolerance, 0).sum(axis=1))

    def tangent(self, point: Floats, lower: Floats, upper: Floats) -> Plane:
        """The plane on which they hold, which is exact unless a setting has a log scale."""
        normals = self.coefficients * self.space.slopes(point)
        gaps = (
            self.coefficients @ np.nan_to_num(self.space.in_users_units(point[None])[0])
            - self.totals
        )
        return Plane(normals, normals @ point - gaps, lower, upper)


class Plane(NamedTuple):
    """The points of a box for which normals @ x = levels."""

    normals: Floats
    levels: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of_thin_region(
        cls,
        violation: Function,
        point: Floats,
        lower: Floats,
        upper: Floats,
        rng: np.random.Generator,
    ) -> Plane | None:
        """From the slopes of `violation` about `point`, if that is broken on every side of it."""
        widths = upper - lower
        sides = (
            rng.standard_normal((np.count_nonzero(widths) // 4 + 6, len(point))) * _PROBE * widths
        )
        probes = point + np.vstack([sides, -sides])
        if not np.isfinite(broken := violation(probes)).all() or np.mean(broken > 0) < 0.9:
            return None
        slopes = np.array([_slope(violation, probe, widths) for probe in probes])
        slopes = slopes[slopes.any(axis=1) & np.isfinite(slopes).all(axis=1)]
        if not len(slopes):
            return None
        _, strengths, directions = np.linalg.svd(slopes / np.linalg.norm(slopes, axis=1)[:, None])
        normals = directions[: np.count_nonzero(strengths > _DISTINCT * strengths[0])]
        normals = np.divide(normals, widths, out=np.zeros_like(normals), where=widths > 0)
        point = _descended(violation, point, lower, upper)
        return cls(normals, normals @ point, lower, upper)

    def joined(self, other: Plane | None) -> Plane:
        if other is None:
            return self
        return self._replace(
            normals=np.vstack([self.normals, other.normals]),
            levels=np.append(self.levels, other.levels),
        )

    def along(self, directions: Floats) -> Floats:
        """What is left of each direction within the plane."""
        across: Floats = directions @ self.normals.T @ self._steps(self.upper - self.lower)
        return directions - across

    def nearest(self, points: Floats) -> Floats:
        """Points on it near each of these. A setting that meets its bound stays there."""
        points = points.clip(self.lower, self.upper)
        for point in points:
            widths = self.upper - self.lower
            for _ in range(_PROJECTIONS):
                point -= (self.normals @ point - self.levels) @ self._steps(widths)
                outside = (point < self.lower) | (point > self.upper)
                if not outside.any():
                    break
                point.clip(self.lower, self.upper, out=point)
                widths = widths * ~outside
        return points

    def _steps(self, widths: Floats) -> Floats:
        """For each normal, the shortest step that raises its level by 1 and leaves the others."""
        return np.asarray(np.linalg.pinv(self.normals * widths).T * widths)


def _slope(violation: Function, point: Floats, widths: Floats) -> Floats:
    """With each setting's range as its unit."""
    slope, (free,) = np.zeros(len(point)), widths.nonzero()
    values = violation(np.vstack([point, point + np.diag(_DIFFERENCE * widths)[free]]))
    slope[free] = (values[1:] - values[0]) / _DIFFERENCE
    return slope


def _descended(violation: Function, point: Floats, lower: Floats, upper: Floats) -> Floats:
    """Newton's steps to where `violation` is 0."""
    for _ in range(_PROJECTIONS):
        if (
            not (value := violation(point[None])[0])
            or not (slope := _slope(violation, point, upper - lower)).any()
        ):
            break
        point = (point - 1.001 * value * slope / (slope @ slope) * (upper - lower)).clip(
            lower, upper
        )
    return point
