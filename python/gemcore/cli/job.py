"""What the commands have in common, as the run sees them."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Ints
from gemcore.cli.console import MISUSED, CommandError
from gemcore.cli.options import RunOptions
from gemcore.cli.run.cells import Lines
from gemcore.exports import ROW, Formula, Needs
from gemcore.exports.account import Account
from gemcore.fleet import Fleet, Models
from gemcore.fleet.routing import split_rows
from gemcore.report import Section
from gemcore.tables import Column, Rows
from gemcore.tables.catalog import Catalog
from gemcore.tables.spelling import is_number

type Groups = dict[str, Ints | slice]  # each stream's rows in a block

MAX_GROUPS = 1000
ONLY = ""  # the key of the one stream without --by, and of the rows whose key is empty


class Job[Options: RunOptions](ABC):
    """A command's own part of a run. It is saved with the state, beside the models."""

    command: ClassVar[str]

    rows: int
    last_row: int  # its number, which also counts the rows that were left out
    by: str | None
    stamps: list[str]  # the time stamp and identifier that the output repeats
    formulas: list[str]
    account: Account  # the run sets these three before it asks for a summary
    remarks: list[str]
    dated: bool  # whether the rows' times are dates

    def __init__(self, options: Options, reader: Catalog) -> None:
        self.rows, self.last_row, self.by, self.formulas = 0, 0, None, []
        used = self._choose_columns(options, reader)
        if options.by:
            by = reader.column(options.by)
            as_feature(by, categorical=True).most_categories, self.by = MAX_GROUPS, by.name
            used = [*used, by]
        names = Counter(column.name for column in used)
        for name, count in names.items():
            if count > 1:
                raise CommandError(
                    f"the column {name!r} is named twice; it can play one part", MISUSED
                )
        spare = [column for column in reader.columns if column.role and column.name not in names]
        stamps = [column for column in spare if column.role == "time"][:2]
        stamps += [column for column in spare if column.role == "id"][:1]
        for column in stamps:
            column.kind = "text"
        self.stamps = [column.name for column in stamps]

    def state(self) -> Tree:
        own = ("command", "rows", "last_row", "by", "stamps", "formulas")
        return {name: getattr(self, name) for name in own}

    @classmethod
    def resumed(cls, state: Fields) -> Self:
        job = cls.__new__(cls)
        job.rows, job.stamps = state.integer("rows"), state.items("stamps", str)
        job.by = state.tree["by"] and state.value("by", str)
        state = Fields({"last_row": job.rows, "formulas": []} | state.tree)
        job.last_row, job.formulas = state.integer("last_row"), state.items("formulas", str)
        return job

    def plan(self, reader: Catalog) -> object:
        """All that the job has made of the first rows."""
        needs = self.needs()
        columns = [reader.column(name) for name in needs.inputs]
        kinds = [(c.name, c.kind, c.numeric, c.judged, c.may_reach_codes) for c in columns]
        return self.header(), kinds

    def keep_output_of(self, earlier: Self, reader: Catalog) -> None:
        """Write the columns of a job whose output goes on."""
        self.stamps = earlier.stamps
        for name in set(self.stamps).difference(self.needs().inputs):
            reader.column(name).kind = "text"

    def _quantity(self, text: str, reader: Catalog) -> Column:
        """The column of that name, or else one that a formula fills."""
        if column := reader.find(text):
            return column
        self.formulas += [Formula(text, reader).text]
        return Column(text)

    @abstractmethod
    def _choose_columns(self, options: Options, reader: Catalog) -> list[Column]:
        """Set the job up for this table, and give the columns that the model reads."""

    @staticmethod
    @abstractmethod
    def fixed_options(options: Options) -> dict[str, Any]:
        """By flag, the options that must stay the same for as long as a state is used."""

    @abstractmethod
    def new_model(self, options: Options) -> Any: ...

    @abstractmethod
    def start(self, options: Options, reader: Catalog) -> None:
        """Take the options that may change from one run to the next, and so are not saved."""

    @abstractmethod
    def needs(self) -> Needs: ...

    @abstractmethod
    def block_rows(self) -> int:
        """How many rows to take at a time. A signal is answered between two blocks."""

    @abstractmethod
    def header(self) -> list[str]: ...

    @abstractmethod
    def feed(self, models: Models, rows: Rows) -> Lines:
        """Learn the rows, count them, and give the output that is due."""

    @abstractmethod
    def learn_late(self, models: Models, rows: Rows) -> None:
        """Learn earlier rows, whose outcomes were blank when they were read."""

    def finish(self, models: Models) -> Lines:
        """The output for rows that were still waiting for others."""
        return Lines()

    def answer_without_rows(self, options: Options) -> Lines:
        """The output for a log that has only its header, if there is any."""
        return Lines()

    @abstractmethod
    def title(self) -> str: ...

    def _results(self, fleet: Fleet) -> Section:
        return Section()

    def _refused(self, fleet: Fleet) -> dict[str, int]:
        """By cause, the rows that the models themselves left out."""
        return {}

    def _whole_account(self, fleet: Fleet) -> Account:
        return self.account.without(self._refused(fleet))

    def _sections(self, fleet: Fleet) -> list[Section]:
        """Of the report, but for the last."""
        return [self._results(fleet)]

    @abstractmethod
    def what_was_read(self, fleet: Fleet) -> list[str]: ...

    def _notes(self, fleet: Fleet) -> list[str]:
        first, *rest = self.what_was_read(fleet)
        return [first, *self._whole_account(fleet).sentences(), *self.remarks, *rest]

    def summary(self, fleet: Fleet) -> Section:
        return replace(self._results(fleet), notes=self._notes(fleet))

    def report(self, fleet: Fleet) -> list[Section]:
        notes = [note.strip() for note in self._notes(fleet)]
        return [*self._sections(fleet), Section("What was read", notes=notes)]

    @abstractmethod
    def conclude(self, options: Options, fleet: Fleet) -> int:
        """Print the summary, and give the exit code."""

    def _labels(self) -> list[str]:
        """The columns that say in the output which row a line is about."""
        return [*([self.by] if self.by else []), *self.stamps]

    def _groups(self, rows: Rows) -> Groups:
        if self.by is None:
            return {ONLY: slice(None)}
        return {str(key or ONLY): part for key, part in split_rows(rows[self.by]).items()}

    def _count_in(self, rows: Rows) -> None:
        self.rows, self.last_row = self.rows + len(rows[ROW]), int(rows[ROW][-1])


def as_feature(column: Column, categorical: bool) -> Column:
    """Have a column read as a model's input."""
    if column.role == "time" and column.kind == "text" and not categorical:
        raise CommandError(f"{column.name!r} holds time stamps, which a model cannot use", MISUSED)
    if categorical or column.kind == "text":
        column.kind = "category"
    column.coded |= categorical
    return column


def as_number(column: Column) -> Column:
    column.kind, column.empty = "number", False
    return column


def context_word(cell: str | None) -> str:
    """The model tells a categorical column by its text, so codes and gaps are written as text."""
    return "(empty)" if cell is None else f"#{cell}" if is_number(cell) else cell


@contextmanager
def naming_rows(rows: Rows) -> Iterator[None]:
    """A model counts rows from the first of its call."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in rows {rows[ROW][0]:,} to {rows[ROW][-1]:,}: {error}") from None


def stored_rows(state: Fields, name: str) -> Rows:
    rows = state.part(name)
    if len({rows.value(column, np.ndarray).shape for column in rows.tree}) > 1:
        raise ValueError(f"the columns of {name} do not fit together")
    return rows.tree
