"""A check on advice: what the method makes of settings that cannot have had an effect."""

import copy
from typing import Any

import numpy as np

from gemcore.checks import check_integer
from gemcore.optimize.optimizer import StreamOptimizer
from gemcore.optimize.results import Recommendation
from gemcore.regress.backtest import latest_rows
from gemcore.threads import thread_count


def placebo_test(
    optimizer: StreamOptimizer, trials: int = 4, *, max_step: Any = None
) -> list[Recommendation]:
    """The advice that comes of the latest rows when their settings are shifted in time.

    The shift cuts the settings' link to the outcome, and keeps their habits. Each trial has another
    shift. A verdict of "move" here shows that this log can make chance look like a gain.
    """
    copied, advice = copy.deepcopy(optimizer), []
    learned = copied._learned
    if learned.is_blank:
        raise ValueError("the optimiser has learned no rows yet; call tell first")
    log, settings = latest_rows(learned.process), learned.space.settings.all_inputs
    setup = learned.space.setup(copied.seed, thread_count(copied.threads))
    for trial in range(1, 1 + check_integer("trials", trials, 1)):
        x, process = log.x.copy(), learned.process.blank()
        x[:, settings] = np.roll(x[:, settings], len(x) * trial // (trials + 1), axis=0)
        process.learn(log._replace(x=x), setup)
        copied._learned = learned._replace(process=process, outcomes=())
        advice.append(copied.recommend(max_step=max_step))
    return advice
