"""One open file or pipe of a log, and the way to tell which of its rows were read before."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from gemcore.checks import Ints
from gemcore.exports import overlap
from gemcore.exports.clock import Clock
from gemcore.exports.inputs import LogOptions, open_long, put_in_order
from gemcore.exports.ledger import Extent
from gemcore.exports.progress import Progress
from gemcore.exports.steps import Batch
from gemcore.tables import Column, OtherLogError, TableError, TableReader

type Sifted = Iterator[tuple[Batch, Ints]]


class Export:
    """`paths` are one file, or all of those that hold the tags of a log in long form.

    Its columns are read as the `known` ones were. `order` has told day from month, if any has.
    """

    table: TableReader

    def __init__(
        self,
        paths: list[str],
        options: LogOptions,
        progress: Progress,
        known: list[Column],
        order: Clock | None,
    ) -> None:
        self._paths, self._options, self._progress = paths, options, progress
        self._known, self._order, self._resources = known, order, ExitStack()
        self.extent = Extent()
        self.is_same = False  # it is the export that was read last, perhaps grown
        self.skipped = False  # its old rows were passed over unparsed
        self.compares = False  # its rows are sought among those that were read
        self._open()

    def close(self) -> None:
        self._resources.close()

    def skip_old_text(self, sequel: bool) -> None:
        """The quick way to the new rows: by a checksum of the text that was read."""
        progress, table = self._progress, self.table
        known = progress.ledger.latest()
        if self._copied or not progress.bookmark.position.offset:
            return
        if table.live and len(known) and overlap.rows_differ(known):
            return  # a pipe could not be read again if the checksum differed
        try:
            may_differ = sequel or table.live or len(known) > 0
            self.is_same = self.skipped = table.resume(progress.bookmark, new_log=may_differ)
        except TableError:
            if table.live or not len(known):
                raise
            self._open()
        if self.skipped:
            self.extent = replace(progress.extent)

    def sift(self, batches: Callable[[], Iterator[Batch]], sequel: bool) -> Sifted:
        """Each batch with its rows' places. Unless it is a `sequel`, it must be the last, grown."""
        ledger, live = self._progress.ledger, self.table.live
        timed = len(known := ledger.latest()) > 0 and overlap.time_tells(known)
        self.compares = len(known) > 0 and not self.skipped
        if self.compares and not (sequel or live):
            return self._as_same(batches, timed)
        if timed:
            return overlap.by_time(batches(), ledger, exact=self.skipped)
        if self.compares:
            return overlap.by_sequence(batches(), ledger, self._progress.openings, live)
        return overlap.all_new(batches())

    def _as_same(self, batches: Callable[[], Iterator[Batch]], timed: bool) -> Sifted:
        progress, table = self._progress, self.table
        try:
            with table.naming_faults():
                self.extent, sifted = overlap.same_log(batches(), progress.ledger, progress.extent)
        except overlap.OtherLog:
            cause = f"{table.name} does not begin with the rows that were read before"
            raise OtherLogError(cause) from None
        except TableError:
            if not (self._copied and timed):
                raise
            # Rows that are added to such a file need not come last once it is sorted.
            self._open()
            return overlap.by_time(batches(), progress.ledger, exact=False)
        self.is_same = True
        return sifted

    def _open(self) -> None:
        self.close()
        options, progress = self._options, self._progress
        names = [column.name for column in self._known]
        with ExitStack() as resources:
            if options.long:
                table, progress.long_columns = open_long(
                    self._paths, options, progress.long_columns, names, resources
                )
            else:
                table = resources.enter_context(options.reader(self._paths[0]))
            table.name_like(names)
            clock = self._clock(table)
            # gemcore 0.1 took every file as it came, and kept no marks to know its rows by.
            is_old = progress.ledger.rows and not len(progress.ledger.latest())
            self._copied = bool(options.long) or (
                not is_old and put_in_order(table, options, clock, resources)
            )
            table.adopt(self._known)
            self.table, self._resources = table, resources.pop_all()

    def _clock(self, table: TableReader) -> Clock:
        progress = self._progress
        if progress.clock is None:
            progress.clock = clock = self._options.clock(table)
            if self._order:
                clock.day_first, clock.certainty = self._order.day_first, self._order.certainty
        elif not all(map(table.find, progress.clock.columns)):
            progress.clock.columns = self._options.clock(table).columns
        return progress.clock
