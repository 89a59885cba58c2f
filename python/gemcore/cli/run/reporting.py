"""When and how a run writes its `--report`."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from gemcore.cli.console import CommandError
from gemcore.report import Section
from gemcore.report.drawer import Drawer
from gemcore.report.page import write_page

_LIVE_SHARE = 0.2  # of the time on a live pipe, at most, since its answers wait meanwhile


class Reporter:
    """`content` gives the title and the sections. Without a `path`, nothing is written."""

    def __init__(
        self,
        path: str | None,
        content: Callable[[], tuple[str, list[Section]]],
        resources: ExitStack,
    ) -> None:
        self._path, self._content = path, content
        self._drawer = resources.enter_context(Drawer())
        self._start = self._due = time.monotonic()
        self.is_stale = False

    def foresee(self, share_read: float | None) -> None:
        """Get ready in time for the end of a file."""
        if self._path and share_read:
            self._drawer.prepare((time.monotonic() - self._start) * (1 / share_read - 1))

    def refresh(self) -> None:
        if self.is_stale and (start := time.monotonic()) >= self._due:
            self.write()
            self.is_stale, self._due = False, start + (time.monotonic() - start) / _LIVE_SHARE

    def write(self) -> None:
        if self._path:
            try:
                write_page(self._path, *self._content(), self._drawer)
            except OSError as error:
                raise CommandError(f"{self._path} cannot be written: {error.strerror}") from error
