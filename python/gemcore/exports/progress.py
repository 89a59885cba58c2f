"""All that a later run must know of the rows that were read."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from gemcore.checkpoint import Fields, Tree
from gemcore.exports.account import Account
from gemcore.exports.clock import Clock
from gemcore.exports.ledger import Extent, Ledger
from gemcore.exports.piece import Piece
from gemcore.tables import Bookmark, Rows
from gemcore.tables.blocks import Position


@dataclass
class Progress:
    bookmark: Bookmark = field(default_factory=lambda: Bookmark(Position(), []))
    extent: Extent = field(default_factory=Extent)  # of the export that the bookmark is in
    ledger: Ledger = field(default_factory=Ledger)
    account: Account = field(default_factory=Account)
    clock: Clock | None = None
    shift: int = 0  # keeps the model's time unbroken when day and month turn out to be swapped
    openings: dict[int, int] = field(
        default_factory=dict
    )  # the rows of each export, by its opening
    finished: list[int] = field(default_factory=list)  # the digests of files that were read whole
    long_columns: list[str] = field(default_factory=list)  # for a pipe that brings no header
    latest: dict[str, dict[str, Any]] = field(default_factory=dict)  # by tag and stream
    judged: int = 0  # the rows by which the columns were judged
    head: list[Piece] | None = None  # all the rows, for as long as they are too few to judge by
    unfinished: Piece | None = None  # a last row with no line end, which is not yet learned

    def has_rows(self) -> bool:
        return bool(self.ledger.rows or self.unfinished)

    def state(self) -> Tree:
        records = {name: getattr(self, name) for name in ("extent", "account", "clock")}
        return (
            vars(self)
            | {name: record and asdict(record) for name, record in records.items()}
            | {"bookmark": self.bookmark.state(), "ledger": self.ledger.state()}
            | {"head": self.head and [piece.state() for piece in self.head]}
            | {"unfinished": self.unfinished and self.unfinished.state()}
        )

    @classmethod
    def resumed(cls, state: Fields) -> Progress:
        clock, head, last = state.optional("clock"), state.tree["head"], state.tree["unfinished"]
        latest, openings = state.part("latest"), state.part("openings")
        progress = cls(
            Bookmark.resumed(state.part("bookmark")),
            state.part("extent").record(Extent),
            Ledger.resumed(state.part("ledger")),
            Account.resumed(state.part("account")),
            Clock.resumed(clock) if clock else None,
            state.integer("shift", -(2**62), 2**62),
            {int(key): openings.integer(key) for key in openings.tree},
            state.items("finished", int),
            state.items("long_columns", str),
            {name: latest.value(name, dict) for name in latest.tree},
            state.integer("judged"),
            None if head is None else [_piece(data) for data in state.items("head", np.ndarray)],
            None if last is None else _piece(last),
        )
        if progress.head and sum(piece.rows for piece in progress.head) != progress.ledger.rows:
            raise ValueError("the first rows do not fit their count")
        return progress

    @classmethod
    def of_first_release(cls, bookmark: Bookmark, rows: int, last: Rows | None) -> Progress:
        """gemcore 0.1 kept a bookmark alone, and so its rows are known only by their position."""
        return cls(
            bookmark,
            ledger=Ledger(rows),
            account=Account(read=rows, used=rows),
            unfinished=Piece.of_rows(last) if last else None,
        )


def _piece(data: Any) -> Piece:
    return Piece.from_bytes(data.tobytes())
