"""How late labels are, when they come by id and nobody says."""

from gemcore.checkpoint import Fields, Tree
from gemcore.checks import Ints

_MEMORY = 500  # labels
_TOLERANCE = 0.25  # relative; each change of the delay disturbs the members a little


class LabelAges:
    """A label's age is the number of rows that were remembered after its own."""

    def __init__(self) -> None:
        self.labels, self.mean, self.delay = 0, 0.0, 0

    def update(self, ages: Ints, batch: int) -> tuple[int, int]:
        """Take the first ages of a `batch` of labels. Gives the arguments of `Ensemble.expect`."""
        self.labels = max(min(self.labels + len(ages), _MEMORY), len(ages))
        self.mean += (int(ages.sum()) - len(ages) * self.mean) / self.labels
        if abs(self.mean - self.delay) > _TOLERANCE * self.delay:
            self.delay = round(self.mean)
        are_the_latest_rows = ages[0] == batch - 1 and self.mean < batch
        return (0, batch) if are_the_latest_rows else (self.delay, 1)

    def state(self) -> Tree:
        return dict(vars(self))

    def resume(self, state: Fields) -> None:
        self.labels, self.delay = map(state.integer, ("labels", "delay"))
        self.mean = state.number("mean")
