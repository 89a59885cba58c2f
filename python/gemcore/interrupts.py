"""Holding Ctrl-C back while a model is changed in place."""

# The `signal` module's wrappers convert to and from enums, which takes longer than a row does.
import _signal as signal  # type: ignore[import-not-found]
import threading
from typing import Any

# Those whose handlers programs use to stop work: the keyboard, a supervisor and a timeout.
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGALRM") if name in dir(signal)
]


class InterruptsHeld:
    """A block in which these signals' Python handlers do not run. They run as it ends."""

    def __init__(self) -> None:
        self._handlers: dict[int, Any] = {}
        self._received: dict[int, Any] = {}
        self._is_holding = False

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():  # where all handlers run
            for number in _SIGNALS:
                if callable(handler := signal.getsignal(number)):
                    self._handlers[number] = handler
                    signal.signal(number, self._receive)
            self._is_holding = True

    def __exit__(self, *_: object) -> None:
        try:
            for number, handler in self._handlers.items():
                signal.signal(number, handler)
        finally:
            self._is_holding = False
        for number, frame in self._received.items():
            self._handlers[number](number, frame)

    def _receive(self, number: int, frame: Any) -> None:
        if self._is_holding:
            self._received[number] = frame
        else:  # the signal came while the handlers were being exchanged
            signal.signal(number, self._handlers[number])
            self._handlers[number](number, frame)
