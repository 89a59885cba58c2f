"""The files of a log: finding them, putting them in order, and opening each in time order."""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from gemcore.checks import Ints
from gemcore.exports.clock import Clock, filled
from gemcore.exports.long import Tags, widened
from gemcore.exports.order import Sorter
from gemcore.exports.rearranged import Rearranged
from gemcore.tables import TableError, TableReader
from gemcore.tables.blocks import BLOCK_CELLS, Block, Table
from gemcore.tables.spelling import fold, listed, without_unit
from gemcore.tables.times import NO_TIME, Stamps

_TABLE = re.compile(
    r"[^.~].*\.(csv|tsv|txt|dat|log|arff|jsonl?|ndjson|parquet|xls[xmb]?|ods|zip)"
    r"([-.][-0-9]+)?(\.(gz|bz2|xz|zst|lz4))?",
    re.IGNORECASE,
)
_FEW_TAGS = 200
_MOST_LINES_AWAITED = 100_000


@dataclass(frozen=True)
class LogOptions:
    files: list[str]
    named: list[str] = field(default_factory=list)  # columns and formulas that the job reads
    only_named: bool = False
    ignored: list[str] = field(default_factory=list)
    not_inputs: list[str] = field(default_factory=list)  # the run's own files
    time: list[str] = field(default_factory=list)
    dates: str = ""
    long: list[str] = field(default_factory=list)
    by: str | None = None
    where: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header_line: int | None = None
    reordering: str = "sort"  # the most that is done without `time`: also "reverse", or "none"

    def reader(self, path: str) -> TableReader:
        return TableReader(
            path,
            expected=self.long or [*self.named, *self.ignored, *self.time],
            encoding=self.encoding,
            decimal=self.decimal,
            header_line=self.header_line,
            missing=self.missing,
            sheet=self.sheet,
        )

    def clock(self, table: TableReader) -> Clock:
        ignored = {column.name for name in self.ignored if (column := table.find(name))}
        return Clock.of(table, self.time, ignored, self.dates)


def listed_files(options: LogOptions, notes: list[str]) -> list[str]:
    """A folder stands for the tables in it, by name, with 2 before 10."""
    own, files = {os.path.realpath(path) for path in options.not_inputs}, []
    for given in options.files:
        if not os.path.isdir(given):
            files.append(given)
            continue
        found = [
            p for p in Path(given).iterdir() if os.path.realpath(p) not in own and p.name[0] != "."
        ]
        found.sort(key=lambda path: re.sub("[0-9]+", lambda n: n[0].zfill(20), path.name))
        tables = [p for p in found if _TABLE.fullmatch(p.name) and p.is_file() and p.stat().st_size]
        if others := [path.name for path in found if path not in tables]:
            notes.append(f"{given}: not taken for tables: {listed(others, 5)}")
        if not tables:
            raise TableError(f"{given} is a folder with no table in it")
        files += map(str, tables)
    return files


def digest(path: str) -> int:
    checksum = 0
    with open(path, "rb") as file:
        while data := file.read(1 << 20):
            checksum = zlib.crc32(data, checksum)
        return file.tell() << 32 | checksum


def in_time_order(
    files: list[str], options: LogOptions, known: Clock | None
) -> tuple[list[str], Clock | None]:
    """By their first rows' dates, if all have some. The clock has told day from month."""
    found, clock = [], known and Clock(**vars(known))
    for path in files:
        with options.reader(path) as table:
            own = options.clock(table)
            if len(table.sample.lines) and not own.dated:
                return files, None
            stamps = own.stamps(table, table.sample)
            clock = clock or (own if own.dated else None)
        found.append(np.array(stamps[:2])[:, :: 1 + len(stamps.day_first) // 100])
    if clock is None:
        return files, None
    day_first, month_first = np.hstack(found)
    clock.learn(Stamps(day_first, month_first, True))
    times = [each[0 if clock.day_first else 1] for each in found]
    starts = [each[each != NO_TIME].min(initial=2**62) * bool(len(each)) for each in times]
    return [files[place] for place in np.argsort(starts, kind="stable")], clock


def put_in_order(
    table: TableReader, options: LogOptions, clock: Clock, resources: ExitStack
) -> bool:
    """Have a file's rows come oldest first. True if they are now taken from a copy."""
    if table.live or not clock.columns or (options.reordering == "none" and not options.time):
        return False
    # Times of day, and seconds since a start, may begin again. They are never sorted unasked.
    may_sort = (clock.dated and options.reordering == "sort") or bool(options.time)
    if not options.time and clock.direction(table) not in ["backward", *["mixed"] * may_sort]:
        return False
    sorter, source = Sorter(Clock(**vars(clock)), resources), table.table
    with table.naming_faults():
        for block, _ in source.blocks(BLOCK_CELLS):
            sorter.add(block, clock.stamps(table, block))
        open_end = [last] if (last := source.unfinished()) else []
        fault, blocks = sorter.ordered(may_sort)
        if fault and open_end:  # no logger is writing to such a file
            sorter.add(open_end[0], clock.stamps(table, open_end.pop()))
            fault, blocks = sorter.ordered(may_sort)
        rows = (block for block, _ in blocks)
        table.read_from(Rearranged(source, rows, open_end, total=sorter.rows))
    if fault:
        table.notes.append(f"it {fault}, and is read from the oldest by {clock.columns[0]}")
    return True


def open_long(
    files: list[str],
    options: LogOptions,
    known: list[str],
    known_tags: list[str],
    resources: ExitStack,
) -> tuple[TableReader, list[str]]:
    """All the files as one wide table, since each tag may have its own; and their own columns."""
    table = resources.enter_context(options.reader(files[0]))
    table.name_like(known)
    clock, tags, columns = options.clock(table), Tags(), table.columns
    if not clock.columns:
        raise TableError(f"{table.name} has no time stamp to make rows by; name it (--time)")
    tags.names = {fold(tag): tag for tag in known_tags}  # a slow tag may have no line this time
    labels = [*clock.columns, *([table.column(options.by).name] if options.by else [])]
    read = [*labels, *(table.column(name).name for name in options.long)]
    if others := [column.name for column in columns if column.name not in read]:
        table.notes.append(f"--long does not read the columns {listed(others, 5)}")

    def lines(table: TableReader) -> Iterator[tuple[Block, Stamps]]:
        # Its own view, since `table` is soon to show the wide rows.
        source, view = table.table, table.view()
        with table.naming_faults():
            for block in _all_blocks(source):
                narrow = Block([view.cells(n, block) for n in read], block.lines, block.left_out)
                tags.add(narrow)
                yield narrow, clock.stamps(view, block)

    if table.live:
        blocks = _first_tags(lines(table), clock, tags, options)
    else:
        sorter = Sorter(clock, resources)
        for path in files:
            with nullcontext(table) if path == files[0] else options.reader(path) as each:
                for block, stamps in lines(each):
                    sorter.add(block, stamps)
        blocks = sorter.ordered()[1]
    names = [tag for key, tag in tags.names.items() if key not in map(fold, labels)]
    if options.only_named and len(names) > _FEW_TAGS:
        asked = fold(" ".join([*options.named, *options.where]))
        names = [tag for tag in names if fold(without_unit(tag)) in asked] or names[:_FEW_TAGS]
    if not names:
        raise TableError(f"{table.name} has no rows of data")
    open_end: list[Block] = []
    with table.naming_faults():
        rows = widened(blocks, names, bool(options.by), open_end)
        table.read_from(
            Rearranged(table.table, rows, open_end, names=labels + names, live=table.live)
        )
    return table, [column.name for column in columns]


def _all_blocks(table: Table) -> Iterator[Block]:
    yield from (block for block, _ in table.blocks(BLOCK_CELLS))
    if last := table.unfinished():
        yield last


def _first_tags(
    lines: Iterator[tuple[Block, Stamps]], clock: Clock, tags: Tags, options: LogOptions
) -> Iterator[tuple[Block, Ints]]:
    """Of a pipe: wait for a whole row, and for each tag that the job names."""

    def timed() -> Iterator[tuple[Block, Ints]]:
        for block, stamps in lines:
            clock.learn(stamps)
            times = filled(clock.reading(stamps), clock.last)
            clock.last = int(times[-1]) if len(times) else clock.last
            yield block, times

    first, moments, count, blocks = [], set[int](), 0, timed()
    for block, times in blocks:
        first.append((block, times))
        moments, count = (
            moments | set(times[[0, -1]].tolist() if len(times) else ()),
            count + len(times),
        )
        unknown = [fold(text) for text in options.named]
        for tag in sorted([*tags.names, *map(without_unit, tags.names)], key=len, reverse=True):
            unknown = [text.replace(tag, " ") for text in unknown]
        awaited = re.search(r"\b[^\W\d]\w*\b(?!\()", " ".join(unknown))
        if (len(moments) > 1 and not awaited) or count > _MOST_LINES_AWAITED:
            break
    return chain(first, blocks)
