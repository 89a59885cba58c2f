"""Has charts drawn: here, or by a process that loads Matplotlib while a run is still learning."""

import gc
import pickle
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from gemcore.report.charts import Bars, Chart
from gemcore.threads import thread_count

_START_SECONDS = 0.5  # of the process
_PROGRAM = "from gemcore.report.drawer import serve; serve()"


class Drawer:
    """Matplotlib takes longer to load than to draw a report, and a thread cannot hide that."""

    def __init__(self) -> None:
        self._process: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            with suppress(OSError), self._process:  # which closes its pipes, and waits
                pass

    def prepare(self, seconds: float) -> None:
        """For charts that are due in about so long. Use it in a `with` block."""
        if self._process or seconds < _START_SECONDS or thread_count(None) == 1:
            return
        if "matplotlib.figure" not in sys.modules:
            with suppress(OSError):
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _PROGRAM],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # Ctrl-C stops the run, which then wants its report
                )

    def svgs(self, charts: Sequence[Chart | Bars]) -> list[str]:
        if self._process:
            # If it fails, they are drawn here, which shows any error.
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                pickle.dump(charts, self._process.stdin)
                self._process.stdin.flush()
                return list(pickle.load(self._process.stdout))
        if not charts:
            return []
        from gemcore.report.drawing import svg_of

        return list(map(svg_of, charts))


def serve() -> None:
    """Draw one report. The process also ends when its input does, as it does if the run dies."""
    gc.disable()
    from gemcore.report.drawing import svg_of

    svg_of(Bars("", [("a", 1, "main")]))  # loads the font and the writer of SVG
    gc.freeze()
    gc.enable()
    pickle.dump(list(map(svg_of, pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
    sys.stdout.flush()
