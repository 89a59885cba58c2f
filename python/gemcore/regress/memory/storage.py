"""A long memory in a checkpoint. Settled sums cannot be made again, so all of it is knowledge."""

import numpy as np

from gemcore._native import core
from gemcore.checkpoint import Fields, Tree
from gemcore.regress.memory.basis import Basis, Roles
from gemcore.regress.memory.dynamics import LONGEST_DELAY, Dynamics
from gemcore.regress.memory.long_memory import Block, Cursor, LongMemory
from gemcore.regress.memory.noise import FilterState, Noise, Tails
from gemcore.regress.memory.posterior import GROUPS, Posterior
from gemcore.regress.memory.window import Window

_NUMBERS = ("unit", "variance", "inflation")
_COUNTS = ("next_weighing", "next_tuning", "next_test")
_WINDOW = ("x", "y", "time", "end", "regime_start", "effects_start")


def memory_state(memory: LongMemory) -> Tree:
    window = {"window": {name: getattr(memory.window, name) for name in _WINDOW}}
    if not memory.is_fitted:
        return window
    basis, cursor = memory.basis, memory.cursor
    return window | {
        **{
            name: getattr(memory, name)
            for name in (*_NUMBERS, *_COUNTS, "is_slow", "settled", "earlier")
        },
        **{
            name: getattr(memory, name)._asdict()
            for name in ("dynamics", "noise", "tails", "fitted")
        },
        "basis": {"terms": basis.terms, "low": basis.low, "high": basis.high},
        "blocks": [block._asdict() for block in memory.blocks],
        "chunks": {
            "starts": np.array([start for start, _ in memory.chunks], np.int64),
            "sums": np.array([sums for _, sums in memory.chunks]),
        },
        "cursor": {
            "lagged": cursor.lagged,
            "volatility": cursor.volatility,
            **cursor.noise._asdict(),
        },
    }


def resumed_memory(state: Fields, roles: Roles) -> LongMemory:
    memory, width, stored = LongMemory.blank(roles), len(roles.variable), state.part("window")
    rows = len(x := stored.array("x", None, width))
    end = stored.integer("end", rows)
    starts = (stored.integer(name, 0, end) for name in _WINDOW[-2:])
    memory.window = Window(x, stored.array("y", rows), stored.array("time", rows), end, *starts)
    if not (basis := state.optional("basis")):
        return memory
    terms = basis.indices("terms", None, 2, below=width * core.DEGREES)
    memory.basis = Basis(
        terms, basis.array("low", width), basis.array("high", width), roles.is_setting
    )
    count, size = len(terms), len(terms) + 1
    for name in _NUMBERS:
        setattr(memory, name, state.number(name))
    for name in _COUNTS:
        setattr(memory, name, state.integer(name))
    memory.is_slow, memory.settled = (
        state.value("is_slow", bool),
        state.array("settled", size, size),
    )
    if state.tree["earlier"] is not None:
        memory.earlier = state.array("earlier", size, size)
    delays = (
        state.part("dynamics").array(name, width).clip(0, LONGEST_DELAY)
        for name in Dynamics._fields
    )
    memory.dynamics = Dynamics(*delays)
    memory.noise = Noise(*map(state.part("noise").number, Noise._fields))
    memory.tails = Tails(*map(state.part("tails").number, Tails._fields))
    fitted, cursor, chunks = state.part("fitted"), state.part("cursor"), state.part("chunks")
    memory.fitted = Posterior(
        fitted.array("weights", count),
        fitted.array("covariance", count, count),
        fitted.array("priors", GROUPS),
        fitted.number("noise"),
        fitted.number("spare_rows"),
    )
    noise = FilterState(cursor.array("means", 2, size), cursor.array("numbers", 4))
    memory.cursor = Cursor(cursor.array("lagged", count), noise, cursor.number("volatility"))
    memory.blocks = [
        Block(
            block.integer("start", 0, end), block.array("sums", size, size), block.integer("rows")
        )
        for block in state.parts("blocks")
    ]
    if not memory.blocks:
        raise ValueError("a long memory has no live rows")
    if len(firsts := chunks.indices("starts", None, below=end)):
        watched = 1 + sum(map(len, memory.basis.watched))
        memory.chunks = list(
            zip(firsts.tolist(), chunks.array("sums", len(firsts), watched, watched), strict=True)
        )
    return memory
