"""The optimiser's explanation: that of its process, about the last logged row."""

from gemcore.optimize.learning import Learned
from gemcore.regress.backtest import backtest
from gemcore.regress.explanation import Explanation, Fit, Input, explain


def explanation_of(learned: Learned, sign: int, seed: int, threads: int) -> Explanation:
    space, process = learned.space, learned.process
    fit = Fit.of_process(process, space.roles)
    inputs = Input.all_of(space.settings, space.scales)
    for name, own in Input.all_of(space.context, space.scales).items():
        is_clear = space.context.named and name not in inputs
        inputs[name if is_clear else f"context {name}"] = own
    test = backtest(process, space.setup(seed, threads), sign)
    return explain(fit, inputs, space.in_models_units(learned.latest), test, sign)
