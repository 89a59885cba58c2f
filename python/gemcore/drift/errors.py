"""The first stage of drift detection: has the error rate risen?"""

from numpy.typing import ArrayLike

from gemcore._native import core
from gemcore.checkpoint import Fields, Saveable, State
from gemcore.checks import Floats, as_floats, check_number

_BASELINE_WINDOWS = 20  # the baseline's memory
_IMPROVEMENT_SIGMAS = 2.0
_RECENT_WINDOWS = 4  # the memory of the level that a slow rise is seen in
_SETTLED_WINDOWS = 4  # that a baseline needs before it can count as the best
_SLOW_RISE, _SLOW_SIGMAS = 1.5, 1  # a slow rise needs this factor, and so many more sigmas


class ErrorDrift(Saveable):
    """Compares each window's mean error with the baseline since the last alarm.

    Only a rise counts. After an alarm, the next window starts a new baseline, so that one change
    gives one alarm.

    Parameters
    ----------
    threshold : float
        The relative rise that counts as drift. The DGOA paper uses 0.1.
    sigmas : float, optional
        Asks also that the rise be significant, by this many standard errors; 4 is a good choice.
        The test allows for errors that come in bursts. It looks at stretches within the window too,
        and so finds a change from which the learner has already recovered. It also
        finds a rise that is too slow for that, once the error is half as high again as at its best.

    Attributes
    ----------
    onset : int
        The row of its window at which the last alarm's rise began.
    is_gradual : bool
        Whether that rise was a slow one, over many windows.
    """

    threshold: float
    sigmas: float | None
    onset: int
    is_gradual: bool
    _recent: float
    _best: tuple[float, int] | None  # the lowest baseline since the last alarm, and its windows
    _windows: int
    _baseline: float
    _square: float  # the mean square of an error
    _compared: int  # windows, across alarms
    _bursts: float  # how much more the parts' means vary than independent errors would make them
    _swings: float  # the same for the windows' means, from their rises; falls are learning

    def __init__(self, threshold: float = 0.1, sigmas: float | None = None) -> None:
        self.threshold = check_number("threshold", threshold, 0)
        self.sigmas = None if sigmas is None else check_number("sigmas", sigmas, 0)
        self.onset = self._windows = self._compared = 0
        self._baseline = self._square = self._bursts = self._swings = self._recent = 0.0
        self.is_gradual, self._best = False, None

    def update(self, errors: ArrayLike) -> float:
        """Take a window's errors, such as 1 for a wrong label and 0 for a right one.

        Returns
        -------
        float
            0 without drift; else the share of the raised error that is new, up to 1.
        """
        values = as_floats("errors", errors)
        if values.ndim != 1 or len(values) < core.WINDOW_PARTS or not values.min() >= 0:
            raise ValueError(
                f"errors must be {core.WINDOW_PARTS} or more numbers, none negative or missing"
            )
        with self._lock:
            return self._test(values)

    def _state(self) -> State:
        return State(
            {"threshold": self.threshold, "sigmas": self.sigmas},
            {
                "onset": self.onset,
                "windows": self._windows,
                "compared": self._compared,
                "baseline": self._baseline,
                "square": self._square,
                "bursts": self._bursts,
                "swings": self._swings,
                "slow": {"recent": self._recent, "best": self._best, "alarmed": self.is_gradual},
            },
        )

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        ErrorDrift.__init__(self, **config.tree)
        self.onset, self._windows, self._compared = map(
            knowledge.integer, ("onset", "windows", "compared")
        )
        self._baseline, self._square = map(knowledge.number, ("baseline", "square"))
        self._bursts, self._swings = map(knowledge.number, ("bursts", "swings"))
        self._recent = self._baseline
        if slow := knowledge.optional("slow"):
            self._recent, self.is_gradual = slow.number("recent"), slow.value("alarmed", bool)
            if best := slow.tree["best"]:
                self._best = float(best[0]), max(1, int(best[1]))

    def _test(self, values: Floats) -> float:
        clustering = max(1, self._bursts, self._swings)
        clustering += max(0, clustering - 2.5)  # long bursts are few, and have heavy tails
        variance = (self._square - self._baseline**2) * clustering
        rows = 0 if self.sigmas is None else self._windows * len(values)
        whole, worst, square, bursts = core.compare_errors(values, self._baseline, variance, rows)
        (level, whole_score), (worst_level, score, onset) = whole, worst
        is_significant = self.sigmas is None or score > self.sigmas**2
        if not is_significant and -whole_score > _IMPROVEMENT_SIGMAS**2:
            self._windows = 0  # the learner has improved, so the old level is no baseline
        if self._windows and is_significant and worst_level > (1 + self.threshold) * self._baseline:
            self._windows, self.onset, self.is_gradual, self._best = 0, onset, False, None
            return 1 - self._baseline / worst_level
        self._absorb(level, square, bursts, len(values))
        return 0.0 if self.sigmas is None else self._slow_rise(level, len(values), self.sigmas)

    def _slow_rise(self, level: float, rows: int, sigmas: float) -> float:
        """The baseline creeps up with such a rise, so its best value is the yardstick."""
        self._recent += (level - self._recent) / min(self._windows, _RECENT_WINDOWS)
        if self._windows < _SETTLED_WINDOWS:
            return 0.0
        if self._best is None or self._baseline <= self._best[0]:
            self._best = self._baseline, self._windows
        (best, windows), recent = self._best, self._recent
        if recent <= max(_SLOW_RISE, 1 + self.threshold) * best:
            return 0.0
        dispersion = (self._square - self._baseline**2) / self._baseline * max(1, self._bursts)
        variance = dispersion * recent * (1 / _RECENT_WINDOWS + 1 / windows) / rows
        if (recent - best) ** 2 <= (sigmas + _SLOW_SIGMAS) ** 2 * variance:
            return 0.0
        self._windows, self.onset, self.is_gradual, self._best = 0, 0, True, None
        return 1 - best / recent

    def _absorb(self, level: float, square: float, bursts: float, rows: int) -> None:
        rise, variance = level - self._baseline, square - level**2
        if variance > 0:
            self._compared = min(self._compared + 1, _BASELINE_WINDOWS)
            swings = 2 * rows * max(rise, 0) ** 2 if self._windows else bursts
            self._bursts += (bursts / variance - self._bursts) / self._compared
            self._swings += (swings / variance - self._swings) / self._compared
        self._windows = min(self._windows + 1, _BASELINE_WINDOWS)
        self._baseline += rise / self._windows
        self._square += (square - self._square) / self._windows
