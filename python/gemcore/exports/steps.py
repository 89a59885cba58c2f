"""From rows as they are read to rows as a job takes them: timed, worked out, chosen and counted."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gemcore.checks import Bools, Ints
from gemcore.exports.account import lacking
from gemcore.exports.clock import Clock, filled
from gemcore.exports.formula import Formula, FormulaError
from gemcore.exports.hashing import value_hashes
from gemcore.exports.ledger import MARK, NO_OUTCOME, Marks, marks_of
from gemcore.exports.long import carry_forward
from gemcore.exports.progress import Progress
from gemcore.fleet.routing import split_rows
from gemcore.tables import Rows
from gemcore.tables.arrays import to_mask
from gemcore.tables.blocks import Block
from gemcore.tables.catalog import Catalog, Part
from gemcore.tables.convert import EMPTY, Finding
from gemcore.tables.times import HOUR, NO_TIME, may_repeat

# Columns of ours, under names that no user's column has.
ROW, TIME = "", " "


@dataclass(frozen=True)
class Needs:
    """What a job reads. The outcome and the other results are columns or formulas."""

    inputs: list[str]
    outcome: str | None
    results: list[str] = field(default_factory=list)
    by: str | None = None
    stamps: list[str] = field(default_factory=list)
    spare: list[str] = field(default_factory=list)  # may become inputs once more rows are seen
    formulas: list[str] = field(default_factory=list)
    lead_in: int = 0  # rows that come with a late one, from before it and without their results
    id: str | None = None  # the column by which a later row brings an outcome

    @property
    def all_results(self) -> list[str]:
        return [self.outcome, *self.results] if self.outcome else []


class Step(NamedTuple):
    """New rows, and earlier ones whose outcome has now come. Either may be None."""

    rows: Rows | None
    late: Rows | None = None


@dataclass
class Batch:
    table: Catalog
    part: Part
    times: Ints
    marks: Marks
    maker: StepMaker


class StepMaker:
    def __init__(
        self,
        needs: Needs,
        where: list[str],
        table: Catalog,
        progress: Progress,
        *,
        long: bool,
        marked: bool,
    ) -> None:
        self.needs, self._progress, self._long, self._marked = needs, progress, long, marked
        self._formulas = {text: Formula(text, table) for text in needs.formulas}
        self._tests = [Formula(text, table) for text in where]
        for test in self._tests:
            if not test.is_test:
                raise FormulaError(
                    f"--where needs a test, like 'flow>0', and {test.text!r} is none"
                )
        self._inputs = [*needs.inputs, *filter(None, [needs.by, needs.id])]
        self._outcome = self._sources([needs.outcome] if needs.outcome else [])
        self._results = self._sources(needs.all_results)
        tested = [name for test in self._tests for name in test.columns]
        self._carried = [
            n for n in dict.fromkeys([*needs.inputs, *tested]) if n not in self._results
        ]
        if len(self._outcome) > 1:  # its tags need not be logged at the same moments
            self._carried += self._outcome
        self.columns = list(dict.fromkeys([*self._inputs, *self._results, *tested, *needs.stamps]))
        for name in self.columns:
            table.column(name)

    @property
    def clock(self) -> Clock:
        assert self._progress.clock is not None
        return self._progress.clock

    def times(self, table: Catalog, block: Block) -> Ints:
        clock, progress = self.clock, self._progress
        stamps, before = clock.stamps(table, block), clock.last
        if clock.learn(stamps):
            progress.ledger.swap_day_and_month()
            progress.shift += before - clock.last
        return clock.reading(stamps)

    def batch(self, table: Catalog, part: Part) -> Batch:
        times = self.times(table, part.block)
        marks = np.empty(len(times), MARK)
        if self._marked:
            dates = times if self.clock.dated else np.full(len(times), NO_TIME)
            marks = marks_of(
                part.rows, dates, self._inputs, self.needs.by, self._results, len(self._outcome)
            )
        return Batch(table, part, times, marks, self)

    def step(self, batch: Batch, places: Ints, fresh: Bools) -> tuple[Step, int]:
        """Enter a batch in the ledger and the account. Also gives how many old rows had changed."""
        rows, findings = dict(batch.part.rows), list(batch.part.findings)
        account, ledger = self._progress.account, self._progress.ledger
        if self._long and len(places):
            findings = self._carry(batch, rows, findings)
        late, changed = self._filled_in(batch.marks, places)
        rows[ROW] = np.arange(ledger.rows + 1, ledger.rows + 1 + len(places))
        if not fresh.all():
            rows[ROW] = np.where(fresh, ledger.rows + np.cumsum(fresh), places + 1)
        rows[TIME] = self._times(batch.times, fresh, findings)
        for text, formula in self._formulas.items():
            rows[text] = formula(rows, self.clock.day_first)
            findings.append(Finding(text, "with no value", np.isnan(rows[text])))
        wanted = np.ones(len(places), np.bool_)
        bare = self._bare(rows, findings)
        for test in self._tests:
            passes = bare | (test(rows, self.clock.day_first) == 1)
            account.leave_out(f"by --where {test.text}", _count(fresh & wanted & ~passes))
            wanted &= passes
        outcome, known = self.needs.outcome, wanted
        if outcome and (findings or late.any()):
            known = ~are_blank(rows, [outcome])
        self._count(batch, findings, fresh, fresh & wanted, known, late & wanted & known)
        if self._marked:
            ledger.add(batch.marks[fresh])
        else:
            ledger.rows += len(places)
        return Step(
            _chosen(rows, fresh & wanted), self._late(rows, late & wanted & known, ~fresh & wanted)
        ), changed

    def _bare(self, rows: Rows, findings: list[Finding]) -> Bools | bool:
        """The rows that only bring an outcome. Their empty cells fail no test."""
        needs = self.needs
        if not needs.id:
            return False
        bare = are_blank(rows, needs.inputs) & ~are_blank(rows, needs.all_results)
        findings[:] = [
            each._replace(rows=each.rows & ~bare) if each.cause == EMPTY else each
            for each in findings
        ]
        return bare

    def _late(self, rows: Rows, late: Bools, old: Bools) -> Rows | None:
        if not (self.needs.lead_in and late.any()):
            return _chosen(rows, late)
        places = np.arange(len(late))
        following = np.minimum.accumulate(np.where(late, places, 2**62)[::-1])[::-1]
        rows = rows | {name: np.where(late, rows[name], np.nan) for name in self.needs.all_results}
        return _chosen(rows, old & (following - places <= self.needs.lead_in))

    def _sources(self, names: list[str]) -> list[str]:
        """The columns behind these results that are no inputs."""
        found = (self._formulas[n].columns if n in self._formulas else [n] for n in names)
        return [
            n for n in dict.fromkeys(n for each in found for n in each) if n not in self._inputs
        ]

    def _carry(self, batch: Batch, rows: Rows, findings: list[Finding]) -> list[Finding]:
        by = self.needs.by
        parts = split_rows(rows[by]).items() if by else [("", slice(None))]
        streams = [(str(key or ""), part) for key, part in parts]
        absent = {
            n: to_mask(batch.table.cells(n, batch.part.block).is_null()) for n in self._carried
        }
        # A formula has a value only where one of its own tags was logged.
        logged = np.zeros(len(batch.times), np.bool_)
        for name in set(self._outcome).intersection(absent):
            logged |= ~absent[name]
        for name in self._carried:
            latest = self._progress.latest.setdefault(name, {})
            carried = carry_forward(rows, name, absent[name], streams, latest)
            if name in self._outcome:
                rows[name], carried = (
                    np.where(logged, rows[name], batch.part.rows[name]),
                    carried & logged,
                )
            findings = [
                each._replace(rows=each.rows & ~carried) if each[:2] == (name, EMPTY) else each
                for each in findings
            ]
            findings.append(Finding(name, "carried forward", carried))
        return findings

    def _filled_in(self, marks: Marks, places: Ints) -> tuple[Bools, int]:
        """The rows whose outcome was blank and is no longer, and the count of other changes."""
        ledger, late = self._progress.ledger, np.zeros(len(places), np.bool_)
        if places.max(initial=-1) < 0:
            return late, 0
        first = ledger.rows - len(known := ledger.latest())
        again = np.flatnonzero(places >= first)
        now, before = marks[again], known[places[again] - first]
        gained = now["blanks"] < before["blanks"]
        late[again] = (before["blanks"] >= NO_OUTCOME) & (now["blanks"] < NO_OUTCOME)
        known[places[again][gained] - first] = now[gained]
        other = (now["results"] != before["results"]) & (now["blanks"] <= before["blanks"])
        return late, _count(((now["key"] != before["key"]) | other) & ~late[again])

    def _times(self, times: Ints, fresh: Bools, findings: list[Finding]) -> Ints:
        clock = self.clock
        if not clock.columns or not fresh.any():
            return times
        if fresh.all() and NO_TIME < clock.last <= times[0] and (times[:-1] <= times[1:]).all():
            clock.last = int(times[-1])
            return times + self._progress.shift
        own, name = filled(times[fresh], clock.last), clock.columns[0]
        back = np.zeros(len(times), np.bool_)
        before = np.append(clock.last, own[:-1])
        back[fresh] = own < before
        if back.any():
            repeats = back.copy()
            repeats[fresh] &= may_repeat(own) & (before - own <= HOUR)
            findings.append(Finding(name, "stepping back as summer time ends", repeats))
            cause = "earlier than the row before, and left in that order (--time sorts a file)"
            findings.append(Finding(name, cause, back & ~repeats))
        if (unread := times == NO_TIME).any():
            findings[:] = [each for each in findings if each.column != name or each.cause != EMPTY]
            findings.append(Finding(name, "with no time that can be read", unread))
        clock.last, times = int(own[-1]), times.copy()
        times[fresh] = np.where(own == NO_TIME, own, own + self._progress.shift)
        return times

    def _count(
        self,
        batch: Batch,
        findings: list[Finding],
        fresh: Bools,
        given: Bools,
        known: Bools,
        late: Bools,
    ) -> None:
        account, blank = self._progress.account, lacking(self.needs.outcome)
        if self.needs.id:  # a row with no outcome is predicted, and may yet get one
            known = given
            findings = [each for each in findings if each[:2] != (self.needs.outcome, EMPTY)]
        account.read += _count(fresh)
        account.leave_out(blank, _count(given & ~known))
        moved = min(_count(late), account.left_out.get(blank, 0))
        account.leave_out(blank, -moved)
        account.left_out = {cause: rows for cause, rows in account.left_out.items() if rows}
        account.used += _count(given & known) + moved
        account.late += _count(late)
        for column, cause, cells in findings:
            if column not in self.needs.stamps or column in self.clock.columns:
                account.count_cells(column, cause, _count(cells & given))
        if fresh[-1:].all():
            first = batch.part.block.lines[int(fresh.argmax())] if not fresh.all() else 0
            for line, what in batch.part.block.left_out:
                account.lines[what] = account.lines.get(what, 0) + (line > first)
            account.lines = {what: count for what, count in account.lines.items() if count}


def are_blank(rows: Rows, names: list[str]) -> Bools:
    """The rows that have a value in none of these columns."""
    columns = (rows[name] for name in names)
    blanks = [
        value_hashes(each) == 0 if each.dtype == object else np.isnan(each) for each in columns
    ]
    found: Bools = np.logical_and.reduce(blanks)
    return found


def _count(rows: Bools) -> int:
    return int(np.count_nonzero(rows))


def _chosen(rows: Rows, which: Bools) -> Rows | None:
    if not which.any():
        return None
    if which.all():
        return rows
    places = np.flatnonzero(which)
    return {name: values.take(places) for name, values in rows.items()}
