"""What a model reports of a drift."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple, Self


class _Alarm(NamedTuple):
    rows: int
    severity: float


class DriftEvent(_Alarm):
    """An alarm, raised when `rows` rows had been learned. `severity` runs from 0 to 1.

    It unpacks as those two. `columns` names the columns that moved, the clearest first.
    """

    columns: tuple[Hashable, ...] = ()

    def __new__(cls, rows: int, severity: float, columns: Iterable[Hashable] = ()) -> Self:
        event = super().__new__(cls, rows, severity)
        event.columns = tuple(columns)
        return event

    def __repr__(self) -> str:
        return f"DriftEvent(rows={self.rows}, severity={self.severity}, columns={self.columns})"
