"""Where a run's models are: in this process, or on a Dask cluster for as long as that works."""

import logging
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from gemcore.fleet import DaskFleet, Fleet, Models


class Workers(Models):
    """If the cluster fails, the call is finished here, so that the run can save and stop."""

    def __init__(self, fleet: Fleet, scheduler: str | None, resources: ExitStack) -> None:
        self.failure = ""
        self._models: Fleet | DaskFleet = fleet
        if scheduler:
            logging.disable(logging.ERROR)  # Dask logs a traceback for each failure that it raises
            resources.callback(logging.disable, logging.NOTSET)
            self._models = resources.enter_context(DaskFleet(fleet, scheduler))

    def __getitem__(self, key: Hashable) -> Any:
        return self._models[key]

    def __contains__(self, key: object) -> bool:
        return key in self._models

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def apply[T](
        self,
        function: Callable[..., T],
        arguments: Mapping[Any, tuple[Any, ...]],
        *,
        atomic: bool = True,
    ) -> dict[Any, T]:
        try:
            return self._models.apply(function, arguments, atomic=atomic)
        except ConnectionError as error:
            self.failure, self._models = str(error), self.gather()
            return self._models.apply(function, arguments, atomic=atomic)

    def gather(self) -> Fleet:
        return self._models if isinstance(self._models, Fleet) else self._models.gather()

    def hurry(self) -> None:
        """Wait no longer for workers that are gone."""
        if isinstance(self._models, DaskFleet):
            self._models.patience = 0
