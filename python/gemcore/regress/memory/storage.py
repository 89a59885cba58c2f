"""A long memory in a checkpoint. Settled sums cannot be made again, so all of it is knowledge."""

from dataclasses import fields

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.regress.memory.basis import Basis, Roles
from gemcore.regress.memory.dynamics import LONGEST_DELAY, Dynamics
from gemcore.regress.memory.filters import Cursor, Filters
from gemcore.regress.memory.long_memory import LongMemory
from gemcore.regress.memory.noise import FilterState, Noise
from gemcore.regress.memory.posterior import GROUPS, Posterior
from gemcore.regress.memory.recall import Past, PastRegime, Readings
from gemcore.regress.memory.sums import Block, Sums
from gemcore.regress.memory.tails import Tails
from gemcore.regress.memory.watch import Watch
from gemcore.regress.memory.window import Window

_COUNTERS = ("next_weighing", "next_tuning", "next_timing", "next_test", "least_rows", "number")


def memory_state(memory: LongMemory) -> Tree:
    (basis, dynamics, noise, tails, inflation, unit), cursor = memory.filters, memory.cursor
    chunks, sums = memory.watch.chunks, memory.sums
    regimes = [
        {"sums": own, "number": number, **readings._asdict()}
        for own, readings, number in sums.past.regimes
    ]
    return {
        "window": {field.name: getattr(memory.window, field.name) for field in fields(Window)},
        **{name: getattr(memory, name) for name in (*_COUNTERS, "variance", "is_slow")},
        "basis": {"terms": basis.terms, "low": basis.low, "high": basis.high},
        "dynamics": dynamics._asdict(),
        "noise": noise._asdict() | tails._asdict() | {"inflation": inflation, "unit": unit},
        "sums": {"settled": sums.settled, "blocks": [block._asdict() for block in sums.blocks]},
        "past": sums.past._asdict() | {"regimes": regimes},
        "posterior": memory.fitted._asdict(),
        "cursor": cursor._asdict() | {"noise": cursor.noise._asdict()}
        if memory.is_fitted
        else None,
        "watch": {
            "starts": np.array([start for start, _ in chunks], np.int64),
            "sums": np.array([each for _, each in chunks]),
        }
        if chunks
        else None,
    }


def resumed_memory(state: Fields, roles: Roles) -> LongMemory:
    window, filters = _window(state.part("window"), len(roles.variable)), _filters(state, roles)
    count, cursor, watch = (
        len(filters.basis.terms),
        state.optional("cursor"),
        state.optional("watch"),
    )
    stored = state.part("posterior")
    fitted = Posterior(
        stored.array("weights", count if cursor else 0),
        stored.array("covariance", *[count if cursor else None] * 2),
        stored.array("priors", GROUPS),
        stored.number("noise"),
        stored.number("spare_rows"),
    )
    past = _past(state.part("past"), count + 1, len(filters.basis.low))
    sums = _sums(state.part("sums"), count + 1, window.end, past)
    memory = LongMemory(roles, window, filters, sums, fitted)
    memory.variance, memory.is_slow = state.number("variance"), state.value("is_slow", bool)
    for name in _COUNTERS:
        setattr(memory, name, state.integer(name))
    if bool(cursor) != bool(memory.sums.blocks):
        raise ValueError("a long memory's live rows do not fit its filters")
    if cursor:
        noise = FilterState(
            cursor.part("noise").array("means", 2, count + 1),
            cursor.part("noise").array("numbers", 4),
        )
        memory.cursor = Cursor(cursor.array("lagged", count), noise, cursor.number("volatility"))
    if watch:
        starts, size = (
            watch.indices("starts", None, below=window.end),
            1 + sum(map(len, filters.basis.watched)),
        )
        memory.watch = Watch(
            tuple(zip(starts.tolist(), watch.array("sums", len(starts), size, size), strict=True))
        )
    return memory


def _window(state: Fields, width: int) -> Window:
    rows = len(x := state.array("x", None, width))
    end = state.integer("end", rows)
    start, effects, leap = (
        state.integer(name, 0, end) for name in ("regime_start", "effects_start", "leap")
    )
    y, time = state.array("y", rows), state.array("time", rows)
    return Window(x, y, time, end, start, effects, leap, state.integer("settled"))


def _filters(state: Fields, roles: Roles) -> Filters:
    stored, noise, width = state.part("basis"), state.part("noise"), len(roles.variable)
    # The basis is narrower than the rows if categories have come since it was last fitted.
    inputs = len(low := stored.array("low", width if state.optional("cursor") else None))
    terms = stored.indices("terms", None, 2, below=min(inputs, width) * core.DEGREES)
    delays = (state.part("dynamics").array(name, width) for name in Dynamics._fields)
    return Filters(
        Basis(terms, low, stored.array("high", inputs), roles.is_setting[:inputs]),
        Dynamics(*(each.clip(0, LONGEST_DELAY) for each in delays)),
        Noise(*map(noise.number, Noise._fields)),
        Tails(*map(noise.number, Tails._fields)),
        noise.number("inflation"),
        noise.number("unit"),
    )


def _sums(state: Fields, size: int, end: int, past: Past) -> Sums:
    blocks = (
        Block(each.integer("start", 0, end), each.array("sums", size, size), each.integer("rows"))
        for each in state.parts("blocks")
    )
    return Sums(state.array("settled", size, size), tuple(blocks), past)


def _past(state: Fields, size: int, width: int) -> Past:
    regimes = []
    for each in state.parts("regimes"):
        if (x := each.array("x", None, None)).shape[1] > width:
            raise ValueError("a past regime's rows do not fit the columns")
        readings = Readings(x, each.array("y", len(x)))
        regimes.append(PastRegime(each.array("sums", size, size), readings, each.integer("number")))
    same = None if state.tree["same"] is None else state.integer("same", 0, len(regimes) - 1)
    is_weighing = state.value("is_weighing", bool) and bool(regimes)
    return Past(tuple(regimes), is_weighing, same, state.number("odds"))
