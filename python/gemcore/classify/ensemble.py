"""The learner under `StreamClassifier`: it reads encoded rows and class codes."""

from functools import cached_property
from itertools import accumulate, compress
from typing import Any

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Floats, Ints
from gemcore.classify.keeper import is_lost, review_claims
from gemcore.classify.layout import Layout
from gemcore.classify.members.forest import ForestMember
from gemcore.classify.members.member import Options, Window, member_states, resume_members
from gemcore.classify.method import Method
from gemcore.classify.pool import Pool
from gemcore.classify.recall import Recall
from gemcore.classify.record import WindowLog
from gemcore.threads import thread_count

_PROMPT = 1, 0, 0  # see Lateness in cpp/gemcore/classify/segment.hpp

_MOST_NAMED = 5  # columns, in a drift event
_NO_ROWS, _NO_CODES = np.empty((0, 0)), np.empty(0, np.int64)


class Ensemble:
    """Runs a method's members in the core, pools their opinions, and retunes them every window.

    Rows are cut into segments only where the stream itself says so, at a refresh or at a new input
    or class. That is why the way in which they are split into calls changes nothing.
    """

    time: int  # the number of rows learned

    def __init__(self, method: Method, options: Options) -> None:
        self.method, self.options, self.recent = method, options, method.recent
        self.members = [kind(options, method.recent) for kind in method.members]
        self.time, self.next_refresh, self.width, self.classes = 0, 1, 0, 0
        self.lateness, self.log = _PROMPT, WindowLog()
        first = [trust for member in self.members for trust in member.first_trust]
        self.pool, self.recall = Pool(first, method.trust_variance, method.label_noise), Recall()
        opinions = [(each, k) for each in self.members for k in range(len(each.first_trust))]
        tallies = self.pool.tallies[:, : len(opinions)]
        tallies[core.LEAST_TRUST] = [-(k in each.signed) for each, k in opinions]
        tallies[core.CORRECTS] = [each.corrects for each, _ in opinions]
        places = accumulate((len(each.first_trust) for each in self.members), initial=0)
        self._places = dict(zip((each.name for each in self.members), places, strict=False))
        forests = (each for each in self.members if isinstance(each, ForestMember))
        self._keeper = next((each for each in forests if each.keeps_classes), None)
        if self._keeper:
            self.pool.tallies[core.KEEPER, self._places[self._keeper.name]] = 1
        self._is_smooth = [each.smooth for each, _ in opinions]
        self.expected = 0, 1

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "view"}

    def describe(self, layout: Layout) -> None:
        """Say what the inputs are, before rows with new ones come."""
        self.recent.layout = layout
        self._forget_kernels()

    def make_room(self, rows: Floats) -> None:
        """For the tokens of rows that are about to be learned."""
        tokens, latest = core.count_tokens(rows)[0], self.recent.with_tokens
        if tokens and sum(member.make_room(tokens) for member in self.members):
            self._forget_view()
        latest.extend(rows[-(latest.maxlen or 0) :].copy())

    def expect(self, delay: int, batch: int) -> None:
        """Say how late the coming labels are: each by `delay` rows, or in batches of `batch`."""
        lateness, longest, self.expected = _PROMPT, self.method.longest_lateness, (delay, batch)
        if delay:
            delay = min(delay, longest)
            lateness = 2 * delay + 1, 0, delay
        elif batch > 1 and longest:
            lateness = min(batch, longest), self.time, 0
        if lateness != self.lateness:
            for member in self.members:
                member.expect_lateness(lateness[0])
            self.lateness = lateness
            self._forget_view()

    def predict(self, queries: Floats) -> Floats:
        """Probabilities for the classes learned so far, by code."""
        if not self.classes:
            return np.empty((len(queries), 0))
        if len(queries) == 1:
            return core.predict_row(self.view, self.time, queries)
        after = np.zeros(len(queries), np.int64)
        return self._advance(_NO_ROWS, _NO_CODES, None, queries, after)

    def learn(self, rows: Floats, codes: Ints, weights: Floats | None) -> None:
        """Learn the rows in order. They may bring new inputs and classes."""
        self.serve(rows, codes, weights, _NO_ROWS, _NO_CODES)

    def relevance(self) -> Floats:
        """How strongly the members respond to each input, as far as they can tell."""
        relevance = np.zeros(self.width)
        for member in self.members:
            relevance += member.relevance()
        return relevance

    @cached_property
    def view(self) -> Any:
        """The core's checked view of the arrays. It is no part of the state."""
        members = list(self.members)
        while members[-1].is_resting:  # those further up must hold their opinions' places
            members.pop()
        return core.view_ensemble(
            [member.kept_kernel for member in members],
            self.recent.arrays(),
            self.classes,
            self.pool.arrays(),
            self.recall.arrays(),
            self.recent.oldest,
            self.lateness,
            thread_count(self.options.threads),
        )

    def _forget_view(self) -> None:
        vars(self).pop("view", None)

    def _forget_kernels(self) -> None:
        self._forget_view()
        for member in self.members:
            member.forget_kernel()

    def serve(
        self,
        rows: Floats,
        codes: Ints,
        weights: Floats | None,
        queries: Floats,
        after: Ints | None,
    ) -> Floats:
        """Learn the rows, and answer each query `after` so many of them.

        Without `after`, the queries are the rows, and each is answered just before it is learned.
        """
        growth = self._growth(rows, codes)
        if after is None and not growth and 0 < len(rows) <= self.next_refresh - self.time:
            return self._advance(rows, codes, weights, _NO_ROWS, _NO_CODES)
        served = np.zeros((len(queries), max(self.classes, int(codes.max(initial=-1)) + 1)))
        places = np.arange(len(rows)) if after is None else after
        start = asked = 0
        for edge in [*growth, len(rows)]:
            while start < edge:
                stop = min(edge, start + self.next_refresh - self.time)
                part = slice(asked, int(places.searchsorted(stop)))
                batch = rows[start:stop], codes[start:stop]
                weighed = None if weights is None else weights[start:stop]
                if after is None:
                    answers = self._advance(*batch, weighed, _NO_ROWS, _NO_CODES)[asked - start :]
                else:
                    between = queries[part], after[part] - start
                    answers = self._advance(*batch, weighed, *between)[stop - start :]
                served[part, : self.classes] = answers
                start, asked = stop, max(asked, part.stop)
            # What comes before a growth must not see it.
            part = slice(asked, int(places.searchsorted(edge, side="right")))
            if part.stop > asked:
                served[part, : self.classes], asked = self.predict(queries[part]), part.stop
            if edge < len(rows):
                width, classes = growth[edge]
                self.recent.widen(rows[edge, self.width : width])
                self.recent.classes = classes
                self._grow()
        return served

    def _growth(self, rows: Floats, codes: Ints) -> dict[int, tuple[int, int]]:
        """The rows that need more inputs or classes, with the numbers that each needs."""
        known = len(self.recent.layout.column)  # any further cells are tokens
        if known == self.width and codes.max(initial=-1) < self.classes:
            return {}
        present = ~np.isnan(rows[:, self.width : known])
        extra = (present * np.arange(1, present.shape[1] + 1)).max(axis=1, initial=0)
        needs = np.column_stack([self.width + extra, codes + 1])
        needs = np.maximum.accumulate(np.vstack([(self.width, self.classes), needs]))
        changes = np.flatnonzero(np.diff(needs, axis=0).any(axis=1))
        return {row: tuple(needs[row + 1].tolist()) for row in changes.tolist()}

    def _advance(
        self, rows: Floats, codes: Ints, weights: Floats | None, queries: Floats, after: Ints
    ) -> Floats:
        """Probabilities for the rows, then for the queries. The rows end by the next refresh."""
        if self.recent.layout.may_have_tokens and len(rows):
            self.make_room(rows)
        probabilities = core.advance_ensemble(
            self.view, self.time, rows, codes, weights, queries, after
        )
        self.time += len(codes)
        if self.time >= self.next_refresh:
            self._refresh()
        return probabilities

    def _grow(self) -> None:
        self.width, self.classes = self.recent.width, self.recent.classes
        self._forget_kernels()
        self.pool.grow(self.classes, self.time)
        for member in self.members:
            member.grow()

    def _schedule(self) -> None:
        """A refresh follows each window, and comes at doubling intervals within the first."""
        time, window = self.time, self.options.window
        self.next_refresh = (
            min(1 << time.bit_length(), window) if time < window else time + window - time % window
        )
        self.recent.make_room(self.next_refresh)

    def _refresh(self) -> None:
        time, window, recent = self.time, self.options.window, self.recent
        start = max(0, time - window)
        self._forget_view()
        self._schedule()
        recent.oldest = max(recent.oldest, self.next_refresh - recent.most_rows)
        if time % window == 0:
            self._end_window(start, time)
        if self.method.rescale(start, time, self.lateness[0]):
            relevance = self.relevance()
            for member in self.members:
                member.reindex(relevance, time)

    def _end_window(self, start: int, time: int) -> None:
        recent, layout = self.recent, self.recent.layout
        drift = self.method.detect(start, time, self.lateness[0])
        mistakes = np.count_nonzero(recent.mistakes[recent.slots(start, time)])
        error = float(mistakes - self.recall.take_saved_mistakes()) / (time - start)
        entries = {"error": error, "severity": drift.severity}
        if drift.change is not None and self.lateness[0] > core.LATE_PERIOD:
            self._begin_concept(drift.change, time)
        self.pool.earlier_trust[:] = self.pool.trust
        window = start, time, drift.severity, drift.change
        trust = self.pool.trust.tolist()
        smooth = sum(compress(trust, self._is_smooth))
        headroom = error / (1.001 - max(self.pool.shares.tolist()))
        for member in self.members:
            first, was_audited = self._places[member.name], member.is_audited
            own = trust[first : first + len(member.first_trust)]
            worth = self.pool.audit(first, was_audited) if was_audited else 0.0
            entries |= member.retune(Window(*window, own, worth, smooth, headroom))
            if member.is_audited != was_audited:
                self.pool.audit(first, member.is_audited)
        if self._keeper and self._keeper.is_audited:
            review_claims(self._keeper, self.pool, time, self.lateness[0])
        if self.method.recalls:
            self.recall.update(Window(*window), recent, self.members, self.pool)
        moved = dict.fromkeys(layout.names[layout.column[at]] for at in drift.inputs)
        self.log.add(time, entries, list(moved)[:_MOST_NAMED])

    def _begin_concept(self, change: int, time: int) -> None:
        """Late labels would take long to show whom to trust in it."""
        pool, places = self.pool, self._places
        if self._keeper and not is_lost(self._keeper, pool, change, time):
            return
        if self.lateness[2]:  # the errors since the change were of members that had not met it
            pool.trust[:] = pool.earlier_trust
        pool.reopen(self.method.trust_variance)
        for member in self.members:
            if member.successor in places:
                pool.hand_over(places[member.name], places[member.successor])

    def state(self) -> Tree:
        return {
            "time": self.time,
            "lateness": dict(zip(("period", "origin", "delay"), self.lateness, strict=True)),
            "recent": self.recent.state(self.time),
            "method": self.method.state(),
            "members": member_states(self.members),
            **self.pool.state(),
            "recall": self.recall.state(),
            "log": self.log.state(),
        }

    def resume(self, state: Fields, classes: int, cache: Fields | None) -> None:
        self.time, late = state.integer("time"), state.part("lateness")
        self.lateness = (
            late.integer("period", 1),
            late.integer("origin", 0, self.time),
            late.integer("delay"),
        )
        self.expected = 0, 0  # the next call says
        self._schedule()
        self.recent.resume(state.part("recent"), self.time, cache)
        if self.recent.classes > classes or (self.time and not self.recent.classes):
            raise ValueError("the classes do not fit the labels")
        if self.recent.width > len(self.recent.layout.column):
            raise ValueError("the inputs do not fit the columns")
        self._grow()
        self.method.resume(state.part("method"))
        self.log.resume(state.part("log"))
        for member in self.members:
            member.expect_lateness(self.lateness[0])
        self.pool.resume(state, *resume_members(self.members, state, self.time))
        if recall := state.optional("recall"):
            self.recall.resume(recall, self.members, self.time)
