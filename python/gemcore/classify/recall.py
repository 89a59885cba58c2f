"""Ensembles as they were before each drift, for when their concept returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats
from gemcore.classify.members.member import Member, Window, member_states, resume_members
from gemcore.classify.pool import Pool
from gemcore.classify.recent_rows import RecentRows

MOST_CONCEPTS = 8

# After these windows, while the ensemble still improves quickly, and then after every so many.
_FIRST_SNAPSHOTS, _SNAPSHOT_WINDOWS = (1, 2, 4, 8, 10), 6
_MARGIN = 100  # rows by which a change may have begun before its errors stand out
_RECALLED_ROWS = 50  # for which a concept must have led, to count as having returned


class Concept:
    """An ensemble that only predicts."""

    def __init__(self, time: int, recent: RecentRows, members: list[Member], pool: Pool) -> None:
        self.time, self.recent, self.members, self.pool = time, recent, members, pool

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "view"}

    @classmethod
    def of(cls, time: int, recent: RecentRows, members: list[Member], pool: Pool) -> Self:
        recent, trust, first = recent.frozen(), pool.trust.tolist(), 0
        kept: dict[str, tuple[Member, list[float]]] = {}
        bequests = []
        for member in members:
            own, first = (
                trust[first : first + len(member.first_trust)],
                first + len(member.first_trust),
            )
            if frozen := member.frozen(recent):
                kept[member.name] = frozen, member.lasting_trust(own)
            elif member.heir:
                bequests.append((member.heir, sum(own)))
        for heir, amount in bequests:
            kept[heir][1][0] += amount
        frozen_pool = Pool(
            [each for _, own in kept.values() for each in own], 0, float(pool.estimates[core.NOISE])
        )
        frozen_pool.shares, frozen_pool.absent_from = pool.shares.copy(), pool.absent_from.copy()
        frozen_pool.arrived = pool.arrived
        return cls(time, recent, [member for member, _ in kept.values()], frozen_pool)

    @cached_property
    def view(self) -> Any:
        recent, kernels = self.recent, [member.kept_kernel for member in self.members]
        return core.view_ensemble(
            kernels,
            recent.arrays(),
            recent.classes,
            self.pool.arrays(),
            Recall().arrays(),
            recent.oldest,
            (1, 0, 0),
            1,
        )

    def state(self) -> Tree:
        members = member_states(self.members)
        recent = self.recent.state(self.time)
        return {"time": self.time, "recent": recent, "members": members, **self.pool.state()}

    @classmethod
    def resumed(cls, state: Fields, live: Sequence[Member], now: int) -> Self:
        time, names = (
            state.integer("time", 1, now),
            [m.tree["type"] for m in state.parts("members")],
        )
        recent = live[0].recent.resumed_frozen(state.part("recent"), time)
        members = [type(member)(member.options, recent) for member in live if member.name in names]
        pool = Pool([trust for member in members for trust in member.first_trust], 0, 0)
        pool.grow(recent.classes)
        for member in members:
            member.grow()
        pool.resume(state, *resume_members(members, state, time))
        concept = cls(time, recent, members, pool)
        concept.view  # noqa: B018, which checks its arrays
        return concept


class Recall:
    """The core wakes the concepts and weighs them; see cpp/gemcore/classify/recall.cpp."""

    concepts: list[Concept]  # the one that was met longest ago first
    snapshots: list[Concept]  # the last two of the present concept

    def __init__(self) -> None:
        self.concepts, self.snapshots, self.calm_windows = [], [], 0
        self.odds, self.use, self.watch = np.zeros(0), np.zeros(0), np.zeros(core.WATCHED)

    def arrays(self) -> tuple[list[tuple[Any, int]], Floats, Floats, Floats]:
        return [(each.view, each.time) for each in self.concepts], self.odds, self.use, self.watch

    def take_saved_mistakes(self) -> float:
        saved, self.watch[core.SAVED_MISTAKES] = self.watch.item(core.SAVED_MISTAKES), 0
        return saved

    def update(self, window: Window, recent: RecentRows, members: list[Member], pool: Pool) -> None:
        if window.change is None:
            self.calm_windows += 1
            if self.calm_windows in _FIRST_SNAPSHOTS or self.calm_windows % _SNAPSHOT_WINDOWS == 0:
                self.snapshots = [
                    *self.snapshots[-1:],
                    Concept.of(window.time, recent, members, pool),
                ]
            return
        if clean := [each for each in self.snapshots if each.time <= window.change - _MARGIN]:
            self._archive(clean[-1])
        self.snapshots, self.calm_windows = [], 0

    def state(self) -> Tree:
        models = {n: [each.state() for each in getattr(self, n)] for n in ("concepts", "snapshots")}
        return vars(self) | models

    def resume(self, state: Fields, members: Sequence[Member], time: int) -> None:
        self.concepts, self.snapshots = (
            [Concept.resumed(each, members, time) for each in state.parts(name)]
            for name in ("concepts", "snapshots")
        )
        self.odds, self.use = (state.array(name, len(self.concepts)) for name in ("odds", "use"))
        self.watch, self.calm_windows = (
            state.array("watch", core.WATCHED),
            state.integer("calm_windows"),
        )

    def _archive(self, concept: Concept) -> None:
        """With no room, it replaces the oldest concept that has not returned since the last."""
        order = np.argsort(self.use >= _RECALLED_ROWS, kind="stable")[1 - MOST_CONCEPTS :]
        self.concepts = [*(self.concepts[at] for at in order), concept]
        self.odds, self.use = np.append(self.odds[order], 0), np.zeros(len(self.concepts))
