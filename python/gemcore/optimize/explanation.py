"""The optimiser's explanation: that of its process, about the last logged row."""

from gemcore.optimize.learning import Learned
from gemcore.optimize.space import Space
from gemcore.regress.explanation import Explanation, Input, explain
from gemcore.regress.process import Setup


def explanation_of(learned: Learned, sign: int, seed: int, threads: int) -> Explanation:
    space = learned.space
    inputs = Input.all_of(space.settings, space.scales)
    for name, own in Input.all_of(space.context, space.scales).items():
        is_clear = space.context.named and name not in inputs
        inputs[name if is_clear else f"context {name}"] = own
    point = space.in_models_units(learned.latest) if not learned.is_blank else learned.latest
    return explain(learned.process, inputs, point, setup_of(space, seed, threads), sign)


def setup_of(space: Space, seed: int, threads: int) -> Setup:
    return Setup(space.roles, space.bounds[1] - space.bounds[0], seed, threads)
