"""What became of the rows that were read, by cause and column."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gemcore.checkpoint import Fields
from gemcore.tables.convert import EMPTY
from gemcore.tables.spelling import listed

_MOST_CAUSES, _MOST_COLUMNS_SHOWN = 12, 12


@dataclass
class Account:
    """Every row that was read is `used`, or is in `left_out` under one cause."""

    read: int = 0
    used: int = 0
    late: int = 0  # rows whose outcome was learned after them
    left_out: dict[str, int] = field(default_factory=dict)
    cells: dict[str, dict[str, int]] = field(default_factory=dict)  # by column and cause
    lines: dict[str, int] = field(default_factory=dict)  # that are no rows

    @classmethod
    def resumed(cls, state: Fields) -> Account:
        account = state.record(cls)
        for counts in (account.left_out, account.lines, *account.cells.values()):
            for cause in counts:
                Fields(counts).integer(cause)
        return account

    def leave_out(self, cause: str, rows: int) -> None:
        if rows:
            self.left_out[cause] = self.left_out.get(cause, 0) + rows

    def without(self, refused: dict[str, int]) -> Account:
        """With more rows left out, by cause."""
        more = {cause: rows for cause, rows in refused.items() if rows > 0}
        return replace(self, used=self.used - sum(more.values()), left_out=self.left_out | more)

    def blank(self, outcome: str) -> int:
        """How many rows are left out for lack of it."""
        return self.left_out.get(lacking(outcome), 0)

    def count_cells(self, column: str, cause: str, cells: int) -> None:
        if cells:
            counts = self.cells.setdefault(column, {})
            cause = cause if cause in counts or len(counts) < _MOST_CAUSES else "of other kinds"
            counts[cause] = counts.get(cause, 0) + cells

    def oddities(self) -> list[str]:
        found = ((column, cause) for column, counts in self.cells.items() for cause in counts)
        return [f"In {column}: {cause}." for column, cause in found if cause != EMPTY]

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    def sentences(self) -> list[str]:
        left_out = f"; left out {_counts(self.left_out)}" if self.left_out else ""
        found = [f"Data: {self.read:,} read, {self.used:,} used{left_out}."]
        if self.late:
            found.append(f"  Outcomes that were filled in later, and then learned: {self.late:,}.")
        if self.lines:
            found.append(f"  Lines that are no rows: {_counts(self.lines, ' taken for ')}.")
        columns = sorted(self.cells, key=lambda name: (list(self.cells[name]) == [EMPTY], name))
        found += [f"  {n}: {_counts(self.cells[n])}." for n in columns[:_MOST_COLUMNS_SHOWN]]
        if others := columns[_MOST_COLUMNS_SHOWN:]:
            cells = sum(sum(self.cells[name].values()) for name in others)
            found.append(f"  {cells:,} more such cells in {listed(others, 20)}.")
        return found


def lacking(outcome: str | None) -> str:
    return f"with no {outcome}"


def _counts(counts: dict[str, int], link: str = " ") -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{count:,}{link}{cause}" for cause, count in ranked)
