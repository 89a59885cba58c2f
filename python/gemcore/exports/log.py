"""The log: one export after another, with the rows that were read before passed over."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace

import numpy as np

from gemcore.checkpoint import Fields
from gemcore.checks import Bools, Ints
from gemcore.exports import overlap
from gemcore.exports.account import Account
from gemcore.exports.clock import Clock
from gemcore.exports.export import Export, Sifted
from gemcore.exports.first_rows import judged_by, mend_kinds
from gemcore.exports.inputs import (
    LogOptions,
    digest,
    in_time_order,
    listed_files,
)
from gemcore.exports.ledger import Extent
from gemcore.exports.piece import Piece, extended
from gemcore.exports.progress import Progress
from gemcore.exports.steps import Batch, Needs, Step, StepMaker
from gemcore.tables import Bookmark, Column, TableError, TableReader
from gemcore.tables.blocks import SAMPLE_ROWS, Position
from gemcore.tables.catalog import Catalog, Part

_REMEMBERED_EXPORTS, _MOST_NOTES = 10_000, 20


class Log:
    """Open it, set the kinds of `table`'s columns, `start` it, and take its `steps`.

    `kept` says that `progress` will be saved. With `sequel`, an export need not be the last one
    grown; a pipe, a folder and several files never need be.
    """

    def __init__(
        self,
        options: LogOptions,
        progress: Progress | None,
        resources: ExitStack,
        *,
        kept: bool,
        sequel: bool,
    ) -> None:
        self.options, self._kept = options, kept
        self.progress = progress = progress or Progress()
        self.notes: list[str] = []
        self._passed_over = self._changed = 0
        self.misjudged = False  # a column has changed its kind, so the rows must start over
        self.on_rows: Callable[[Piece], None] | None = None
        self._files = self._unread_files()
        self._sequel, self._is_last = sequel or self._many, len(self._files) == 1
        self._last: Batch | None = None
        self._open(self._files[0], progress.bookmark.columns)
        resources.callback(lambda: self.export.close())
        if progress.ledger.rows:
            self.export.skip_old_text(self._sequel)
        else:
            progress.unfinished = progress.unfinished if self._sequel or self.table.live else None
            progress.judged = len(self.table.sample.lines)
            may_grow = kept or self._many or self.table.live
            progress.head = [] if may_grow and progress.judged < SAMPLE_ROWS else None

    @property
    def table(self) -> TableReader:
        return self.export.table

    def start(self, needs: Needs, rows: int) -> None:
        """An export that does not fit the rows read before is refused here."""
        self._rows = rows
        self._prepare(needs)
        self._sifted = self._sift()

    def steps(self) -> Iterator[Step]:
        for number, path in enumerate(self._files, 1):
            self._is_last = number == len(self._files)
            whole = digest(path) if self._kept and not self._is_last else 0
            if number > 1:
                self.notes = [*self.notes, *self._table_notes()][:_MOST_NOTES]
                known = self.bookmark().columns
                self.export.close()
                self._open(path, known)
                self._sifted = self._sift()
            with self.table.naming_faults():
                for batch, places in self._sifted:
                    yield from self._take(batch, places)
            if whole:
                self.progress.finished = [*self.progress.finished, whole][-_REMEMBERED_EXPORTS:]

    def last_step(self) -> Step:
        """The row on a last line with no line end. Save before this, since it may yet grow."""
        batch, self.progress.head = self._last, None
        if batch is None and self.progress.unfinished:
            batch = self._batch_of(self.progress.unfinished)
        return self._enter(batch, _new(batch)) if batch else Step(None)

    def replay(self, piece: Piece) -> Step:
        """Take rows again that `on_rows` was given after the last save."""
        if piece.about["start"] != self.progress.ledger.rows:
            return Step(None)
        about, batch = Fields(piece.about), self._batch_of(piece)
        self._mark(about.part("position").record(Position), about.part("extent").record(Extent))
        self.progress.unfinished = None
        return self._enter(batch, _new(batch))

    def bookmark(self) -> Bookmark:
        columns = self.table.bookmark(self._maker.columns).columns
        return Bookmark(self.progress.bookmark.position.without_text(), columns)

    def holds_whole_short_log(self) -> bool:
        progress = self.progress
        whole = self.export.skipped and progress.extent.rows == progress.ledger.rows
        return whole and bool(progress.head) and not self.table.live and not self._many

    @property
    def keeps_all(self) -> bool:
        """Whether `start_over` gives every column again. A state keeps none that is ignored."""
        return not self._private

    def second_look(self, ended: bool = False) -> Catalog | None:
        """The columns as all the rows so far show them, if those are many more than before."""
        progress, rows = self.progress, self.progress.ledger.rows
        if not progress.head or rows < min(progress.judged * (1 if ended else 2) + 1, SAMPLE_ROWS):
            return None
        progress.judged = rows
        return judged_by(progress.head, self.table)

    def settle(self) -> None:
        """After a second look: let the first rows go, if they were enough."""
        if self.progress.judged >= SAMPLE_ROWS:
            self.progress.head = None

    def start_over(self, columns: list[Column], needs: Needs) -> Iterator[Step]:
        """All the rows so far again, in columns of these kinds."""
        progress, pieces = self.progress, self.progress.head or []
        self.table.adopt(columns)
        progress.ledger.clear()
        self.misjudged = False
        progress.account, progress.latest, progress.head = Account(), {}, []
        progress.clock, progress.shift = self.options.clock(self.table), 0
        self._prepare(needs)
        for piece in pieces:
            batch = self._batch_of(piece)
            yield self._enter(batch, _new(batch))
        progress.head, progress.openings = pieces, {}
        for extent in (progress.extent, self.export.extent):  # the marks depend on the kinds
            marks = progress.ledger.latest()[max(0, progress.ledger.rows - extent.rows) :]
            extent.rows = extent.total = 0
            extent.add(marks)

    def remarks(self) -> list[str]:
        """What this run has to say beside the account."""
        found, clock = [*self.notes, *self._table_notes()], self.progress.clock
        if clock and clock.certainty == "guess":
            order = "day-first" if clock.day_first else "month-first"
            found.append(
                f"In {clock.columns[0]}, day and month could be swapped; they are read as {order} "
                "(--dates)"
            )
        return [f"{remark}." for remark in found]

    def repeats(self) -> list[str]:
        changed = f", of which {self._changed:,} had since changed" if self._changed else ""
        found = f"Rows passed over, as they were read before: {self._passed_over:,}{changed}."
        return [found] if self._passed_over else []

    def _table_notes(self) -> list[str]:
        return [f"{self.table.name}: {note}" for note in self.table.notes]

    def _unread_files(self) -> list[str]:
        options, progress = self.options, self.progress
        files = listed_files(options, self.notes)
        self._many, self.files = files != options.files[:1], files
        self._order: Clock | None = None
        if len(files) == 1 or options.long:
            return files[:1]
        if progress.finished:
            files = [path for path in files if digest(path) not in progress.finished] or files[-1:]
        files, self._order = in_time_order(files, options, progress.clock)
        return files

    def _open(self, path: str, known: list[Column]) -> None:
        paths = self.files if self.options.long else [path]
        self.export = Export(paths, self.options, self.progress, known, self._order)
        self._overlapped = False

    def _prepare(self, needs: Needs) -> None:
        options, table = self.options, self.table
        marked = self._kept or self._many
        self._maker = StepMaker(
            needs, options.where, table, self.progress, long=bool(options.long), marked=marked
        )
        ignored = {column.name for name in options.ignored if (column := table.find(name))}
        self._read = list(
            dict.fromkeys([*self._maker.columns, *self._maker.clock.columns, *needs.spare])
        )
        self._private = ignored.intersection(needs.stamps)

    def _batches(self) -> Iterator[Batch]:
        table, provisional = self.table, self.progress.head is not None
        for part in table.parts([] if provisional else self._maker.columns, self._rows):
            yield self._batch(self._converted(part) if provisional else part)
        try:
            if last := table.unfinished_part(self._maker.columns):
                yield self._batch(last)
        except TableError as error:
            if not (self._kept and self._is_last):
                raise
            self.notes.append(f"{error}. The line has no end yet, so it is left for the next run")

    def _converted(self, part: Part) -> Part:
        """A cell that does not fit may show that too few rows were judged by."""
        progress, columns = self.progress, self._maker.columns
        try:
            return self.table.converted(part, columns)
        except TableError:
            inputs, head = self._maker.needs.inputs, progress.head
            if (
                self.export.compares
                or not head
                or not mend_kinds(inputs, head, self.table, part.block)
            ):
                raise
        self.misjudged, progress.judged = True, 0
        return self.table.converted(part, columns)

    def _batch(self, part: Part) -> Batch:
        return self._maker.batch(self.table, part)

    def _batch_of(self, piece: Piece) -> Batch:
        table = piece.table(self.table)
        part = table.part(
            {name: table.column(name) for name in self._maker.columns}, table.sample, None
        )
        for column in table.columns:
            own = self.table.column(column.name)
            own.kind, own.empty = column.kind, column.empty
        return self._maker.batch(table, part)

    def _sift(self) -> Sifted:
        if self.progress.ledger.rows:
            self._maker.times(self.table, self.table.sample)  # which may tell day from month
        return self.export.sift(self._batches, self._sequel)

    def _take(self, batch: Batch, places: Ints) -> Iterator[Step]:
        progress, fresh = self.progress, places == overlap.NEW
        self._overlapped |= bool(len(fresh)) and not fresh[0]
        if progress.unfinished and fresh.any():
            earlier, progress.unfinished = self._batch_of(progress.unfinished), None
            if not (self._overlapped or self.export.skipped) and not self._begins_with(
                batch, earlier
            ):
                progress.extent.add(earlier.marks)  # its export has ended, so it was whole
                self._mark(Position(), progress.extent)
                yield self._enter(earlier, _new(earlier))
        if batch.maker is not self._maker:
            batch = self._batch(self.table.converted(batch.part, self._maker.columns))
        if batch.part.after is None and self._is_last:
            if fresh.any():
                self._last, progress.unfinished = batch, self._piece(batch, fresh, self._private)
            return
        if self._kept or self._many:
            self.export.extent.add(batch.marks)
        # Until the export has caught up, a later run must not take it for read.
        caught_up = self.export.skipped
        if len(places):
            caught_up |= fresh[-1] or places[-1] == progress.ledger.rows - 1
        if caught_up:
            self._mark(batch.part.after or Position(), self.export.extent)
        yield self._enter(batch, places)

    def _begins_with(self, batch: Batch, earlier: Batch) -> bool:
        first, row = batch.marks[0], earlier.marks[0]
        if first["time"] != row["time"]:
            return False
        known = self.progress.ledger.latest()
        return bool(first == row or (not self.options.long and overlap.time_tells(known)))

    def _mark(self, position: Position, extent: Extent) -> None:
        progress = self.progress
        progress.bookmark, progress.extent = (
            Bookmark(position, progress.bookmark.columns),
            replace(extent),
        )
        if extent.opening:
            progress.openings[extent.opening] = extent.rows
            if len(progress.openings) > _REMEMBERED_EXPORTS:
                del progress.openings[next(iter(progress.openings))]

    def _enter(self, batch: Batch, places: Ints) -> Step:
        progress, fresh = self.progress, places == overlap.NEW
        if self.on_rows and fresh.any():
            position = asdict(progress.bookmark.position.without_text())
            about = {
                "start": progress.ledger.rows,
                "position": position,
                "extent": asdict(progress.extent),
            }
            self.on_rows(self._piece(batch, fresh, set())._replace(about=about))
        step, changed = self._maker.step(batch, places, fresh)
        self._passed_over += int(np.count_nonzero(~fresh))
        self._changed += changed
        if step.late:
            progress.head = None  # which holds these rows without their outcomes
        if progress.head is not None and fresh.any():
            progress.head = extended(progress.head, self._piece(batch, fresh, self._private))
        return step

    def _piece(self, batch: Batch, rows: Bools, without: set[str]) -> Piece:
        names = [name for name in self._read if name not in without]
        return Piece.of(batch.table, batch.part.block, names, np.flatnonzero(rows))


def _new(batch: Batch) -> Ints:
    return np.full(len(batch.marks), overlap.NEW)
