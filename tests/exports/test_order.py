import io
from contextlib import ExitStack

import numpy as np
import pytest

from gemcore.exports.clock import Clock
from gemcore.exports.order import Sorter
from gemcore.tables import TableReader


@pytest.mark.parametrize("spread", [3, 10**6])
def test_many_blocks_are_merged_into_one_stable_order(rng, spread, monkeypatch):
    monkeypatch.setattr("gemcore.exports.order._PAGE_CELLS", 400)
    seconds = rng.integers(spread, size=30_000)
    text = "time,n\n" + "".join(
        f"{1_700_000_000 + s},{n}\n"
        for n, s in enumerate(np.sort(seconds[:9000]).tolist() + seconds[9000:].tolist())
    )
    seconds[:9000].sort()
    with TableReader(io.BytesIO(text.encode())) as table, ExitStack() as resources:
        sorter = Sorter(clock := Clock(["time"]), resources)
        for block, _ in table.table.blocks(1100):
            sorter.add(block, clock.stamps(table, block))
        lines = [line for block, _ in sorter.ordered()[1] for line in block.lines]
    assert lines == (np.argsort(seconds, kind="stable") + 2).tolist()
