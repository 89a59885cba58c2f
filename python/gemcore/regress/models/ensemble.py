"""Surrogates in a weighted mean, whose weights come from their errors on unseen rows."""

import functools
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checkpoint.state import stored_members
from gemcore.checks import Floats
from gemcore.regress.models.mean_function import MeanFunction, WeightedMean
from gemcore.regress.models.surrogate import FitContext, Lead, Surrogate, TrainingSet

_EVIDENCE_ROWS, _LEAST_EVIDENCE = 300, 10
_LEAST_WEIGHT = 0.05
_SHARES = 5  # the mixes that are compared have weights in fifths
_LARGEST_ERROR = 30.0  # in standard deviations
_BEATEN = 1.15  # a member's loss over the lead's
_AWAKE = 0.2  # the share of fits in which a beaten member still works hard


class Members(NamedTuple):
    lead: type[Lead]
    others: list[type[Surrogate]]

    @property
    def kinds(self) -> list[type[Surrogate]]:
        return [self.lead, *self.others]


class WarmStart(NamedTuple):
    """What one fit hands to the next. The dicts are by member."""

    means: dict[str, MeanFunction]
    hyperparameters: dict[str, Tree]
    errors: Floats
    """Each member's scaled errors on the latest rows, made before it learned them."""

    @classmethod
    def cold(cls, members: Members) -> WarmStart:
        return cls({}, {}, np.empty((len(members.kinds), 0)))

    @classmethod
    def resumed(cls, state: Fields, members: Members) -> WarmStart:
        stored = stored_members(state, {kind.name: kind.version for kind in members.kinds})
        rows = len(stored[members.lead.name].part("arrays").array("errors", None))
        hyperparameters, errors = {}, np.full((len(members.kinds), rows), _LARGEST_ERROR)
        for kind, own_errors in zip(members.kinds, errors, strict=True):
            if own := stored.get(kind.name):  # one that is new must earn its weight
                arrays = own.part("arrays")
                hyperparameters[kind.name] = kind.read(arrays, own.integer("version"))
                own_errors[:] = arrays.array("errors", rows)
        return cls({}, hyperparameters, errors)


@dataclass(frozen=True)
class Ensemble:
    members: Members
    lead: Lead
    others: list[Surrogate | None]
    """None while there are too few rows for one. The lead then stands in for it."""
    errors: Floats
    weights: Floats
    rows: TrainingSet
    """Those that speak for the present."""

    @classmethod
    def fit(
        cls, members: Members, rows: TrainingSet, start: WarmStart, context: FitContext
    ) -> Ensemble:
        def prior(name: str) -> tuple[MeanFunction | None, Tree]:
            return start.means.get(name), start.hyperparameters.get(name, {})

        lead, rows = members.lead.fit_and_screen(rows, *prior(members.lead.name), context)
        others, beaten = [], _beaten(start.errors) if context.chance > _AWAKE else []
        for place, kind in enumerate(members.others, 1):
            own = context._replace(new_rows=0) if place in beaten else context
            others.append(kind.fit(rows, *prior(kind.name), own))
        return cls(members, lead, others, start.errors, _weights(start.errors), rows)

    @functools.cached_property
    def fitted(self) -> dict[str, Surrogate]:
        return {member.name: member for member in (self.lead, *self.others) if member}

    @functools.cached_property
    def mean(self) -> WeightedMean:
        means = [(member or self.lead).mean for member in (self.lead, *self.others)]
        return WeightedMean(means, self.weights, self.lead.unit)

    def mean_to_search(self) -> WeightedMean:
        means = [(member or self.lead).mean_to_search() for member in (self.lead, *self.others)]
        return WeightedMean(means, self.weights, self.lead.unit)

    def promising_points(self) -> list[Floats]:
        return [points for member in self.fitted.values() for points in member.promising_points()]

    def means(self) -> dict[str, MeanFunction]:
        return {name: member.mean for name, member in self.fitted.items()}

    def warm_start(self) -> WarmStart:
        hyperparameters = {name: member.hyperparameters() for name, member in self.fitted.items()}
        return WarmStart(self.means(), hyperparameters, self.errors)

    def judged(self, errors: Floats) -> Ensemble:
        """With more evidence on the members: a row of scaled errors for each."""
        errors = np.minimum(np.maximum(errors, -_LARGEST_ERROR), _LARGEST_ERROR)
        errors = np.concatenate([self.errors, errors], axis=1)[:, -_EVIDENCE_ROWS:]
        return Ensemble(self.members, self.lead, self.others, errors, self.weights, self.rows)

    def state(self) -> Tree:
        learned = self.warm_start().hyperparameters
        members = [
            {
                "type": kind.name,
                "version": kind.version,
                "arrays": {"errors": errors, **learned.get(kind.name, {})},
            }
            for kind, errors in zip(self.members.kinds, self.errors, strict=True)
        ]
        return {"members": members}

    def cache(self) -> Tree:
        fitted = {name: member.cache() for name, member in self.fitted.items()}
        weights = dict(
            zip((kind.name for kind in self.members.kinds), self.weights.tolist(), strict=True)
        )
        return {"members": fitted, "weights": weights, "rows": dict(vars(self.rows))}

    @classmethod
    def from_cache(cls, members: Members, start: WarmStart, cache: Fields, width: int) -> Ensemble:
        fitted, learned = cache.part("members"), start.hyperparameters
        lead = members.lead.from_cache(
            fitted.part(members.lead.name), learned[members.lead.name], width
        )
        others = [
            kind.from_cache(own, learned[kind.name], width)
            if (own := fitted.optional(kind.name))
            else None
            for kind in members.others
        ]
        rows = TrainingSet.from_cache(cache.part("rows"), width)
        return cls(members, lead, others, start.errors, read_weights(cache, members), rows)


def read_weights(state: Fields, members: Members) -> Floats:
    weights = state.value("weights", dict)
    return np.array([weights.get(kind.name, 0) for kind in members.kinds], np.float64)


@functools.cache
def _mixes(members: int) -> Floats:
    choices = itertools.combinations_with_replacement(range(members), _SHARES)
    return np.array([np.bincount(choice, minlength=members) for choice in choices]) / _SHARES


def _weights(errors: Floats) -> Floats:
    """The mixes of the members, averaged by how well each would have predicted.

    The loss is the root of the error's size, so a member that is exact on most rows wins even if
    it is far off on a few.
    """
    mixes, count = _mixes(len(errors)), errors.shape[1]
    if count < _LEAST_EVIDENCE:
        return np.array(mixes[0])
    losses = np.log(core.root_losses(mixes, errors) + 1e-300)
    odds = np.exp(count * (losses.min() - losses))
    weights = odds @ mixes / odds.sum()
    weights[weights < _LEAST_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def _beaten(errors: Floats) -> list[int]:
    """The places of the members that the lead has clearly beaten, over a full record."""
    if errors.shape[1] < _EVIDENCE_ROWS:
        return []
    losses = core.root_losses(np.identity(len(errors)), errors).tolist()
    return [place for place, own in enumerate(losses) if own > _BEATEN * losses[0]]
