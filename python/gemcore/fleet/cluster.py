"""One model for each key, on the workers of a Dask cluster."""

import copy
import os
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import reduce
from operator import itemgetter
from typing import Any, Self

from gemcore.extras import needs_extra
from gemcore.fleet.local import Fleet
from gemcore.fleet.routing import Models
from gemcore.interrupts import InterruptsHeld

_CALLS_PER_COPY = 32
_WAIT_SECONDS = 20
_POLL_SECONDS = 0.5


class DaskFleet(Models):
    """A `Fleet` whose models stay on Dask workers between calls. Results are the same.

    A model is the end of a chain of tasks, so Dask can rebuild it if its worker dies. Every 32
    calls it is copied back and starts a new chain, which bounds the scheduler's memory.

    A call raises `ConnectionError` if the scheduler is gone, or has had no worker for `patience`
    seconds. `gather` and `save` then still work: they repeat the calls since the last copy here.

    Parameters
    ----------
    fleet : Fleet
        The template and the models to start with. It is left as it is.
    scheduler : str or distributed.Client
        An address is connected to here, and let go by `close` or at the end of a `with` block.
    """

    def __init__(self, fleet: Fleet, scheduler: Any) -> None:
        with needs_extra("dask"):
            from distributed import Client
        fleet = copy.deepcopy(fleet)
        self._template, self._lock = fleet.template, threading.RLock()
        self._copies: dict[Hashable, Any] = dict(fleet)  # where each chain starts
        self._chains: dict[Hashable, tuple[Any, int]] = {}  # last future, and length
        self._calls: dict[Hashable, list[_Opaque]] = {}  # those of each chain
        self.patience: float = _WAIT_SECONDS
        self._failed = False
        self._owns_client = isinstance(scheduler, str)
        self._client: Any = scheduler
        if self._owns_client:
            self._client = Client(scheduler, timeout=_WAIT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
            self._client.wait_for_workers(1, timeout=_WAIT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<DaskFleet of {len(self)} {type(self._template).__name__} models>"

    def __getitem__(self, key: Hashable) -> Any:
        """A copy of that key's model."""
        with self._lock:
            self._copy_back([key])
            return copy.deepcopy(self._copies[key])

    def __contains__(self, key: object) -> bool:
        return key in self._copies

    def __iter__(self) -> Iterator[Hashable]:
        return iter(list(self._copies))

    def __len__(self) -> int:
        return len(self._copies)

    def apply[T](
        self,
        function: Callable[..., T],
        arguments: Mapping[Any, tuple[Any, ...]],
        *,
        atomic: bool = True,
    ) -> dict[Any, T]:
        with self._lock:
            return self._submit(function, arguments)

    def _submit[T](
        self, function: Callable[..., T], arguments: Mapping[Any, tuple[Any, ...]]
    ) -> dict[Any, T]:
        self._check_room(arguments)
        self._copy_back([key for key, (_, n) in self._chains.items() if n >= _CALLS_PER_COPY])
        # Copies, since the caller may change its arrays before a call has to be repeated.
        chains, calls = {}, {k: _Opaque((function, copy.deepcopy(a))) for k, a in arguments.items()}
        for key, call in calls.items():
            start = _Opaque((self._copies.get(key, self._template), None))
            last, length = self._chains.get(key, (start, 0))
            with _cluster_failures():
                step = self._client.submit(_step, last, call, pure=False)
            chains[key] = step, length + 1
        answers = self._fetch([step for step, _ in chains.values()], 1)
        with InterruptsHeld():
            self._chains |= chains
            for key, call in calls.items():
                self._copies.setdefault(key, self._template)
                self._calls.setdefault(key, []).append(call)
        return dict(zip(arguments, answers, strict=True))

    def gather(self) -> Fleet:
        """A copy of all the models, in this process."""
        with self._lock:
            self._copy_back(list(self._chains))
            return copy.deepcopy(Fleet(self._template, self._copies))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write all the models to one checkpoint, which `gemcore.load` reads as a `Fleet`."""
        self.gather().save(path)

    def close(self) -> None:
        """Free the workers. Call `gather` or `save` first, to keep the models."""
        self._chains, self._copies, self._calls = {}, {}, {}
        if self._owns_client:
            self._client.close()

    def _copy_back(self, keys: list[Hashable]) -> None:
        keys = [key for key in keys if key in self._chains]
        try:
            if self._failed:
                raise ConnectionError
            models = self._fetch([self._chains[key][0] for key in keys], 0)
        except ConnectionError:
            models = [reduce(_step, self._calls[key], (self._copies[key], None))[0] for key in keys]
        for key, model in zip(keys, models, strict=True):
            self._copies[key] = model
            del self._chains[key], self._calls[key]

    def _fetch(self, steps: list[Any], part: int) -> list[Any]:
        if not steps:
            return []
        self._failed = True
        with _cluster_failures():
            parts = self._client.map(itemgetter(part), steps)
            try:
                self._await(parts)
                self._failed = False
                return list(self._client.gather(parts))
            finally:
                for future in parts:  # a caught timeout may hold one, and with it a whole chain
                    future.release()

    def _await(self, futures: list[Any]) -> None:
        """Dask itself would wait for ever for a worker to come."""
        manned = time.monotonic()
        for future in futures:
            while True:
                try:
                    future.exception(timeout=_POLL_SECONDS)
                    break
                except TimeoutError:
                    if self._client.nthreads():
                        manned = time.monotonic()
                    elif time.monotonic() - manned > self.patience:
                        raise ConnectionError("the Dask cluster has no workers left") from None


@contextmanager
def _cluster_failures() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm.core import CommClosedError

    try:
        yield
    except (CancelledError, ClosedClientError, CommClosedError, KilledWorker) as error:
        raise ConnectionError(f"the Dask cluster has failed: {error}") from error


class _Opaque:
    """A pair that Dask passes as it is, without looking inside for tasks and keys."""

    def __init__(self, pair: tuple[Any, Any]) -> None:
        self._pair = pair

    def __getitem__(self, index: int) -> Any:
        return self._pair[index]


def _step(last: Any, call: _Opaque) -> tuple[Any, Any]:
    model = copy.deepcopy(last[0])  # Dask may run a task again, so its input must not change
    return model, call[0](model, *call[1])
