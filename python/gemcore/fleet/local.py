"""One model for each key, in this process."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from gemcore.checkpoint import Fields, Saveable, State
from gemcore.fleet.routing import Models
from gemcore.interrupts import InterruptsHeld


class Fleet(Models, Saveable):
    """One model for each machine or site. `fleet[key]` is that key's model.

    Parameters
    ----------
    template : StreamOptimizer, StreamClassifier or StreamRegressor
        Each new key starts from a copy of it, with its seed and all that it has learned.
    models : dict, optional
        Models to start with, by key. They are not copied.

    Examples
    --------
    >>> from gemcore import StreamClassifier
    >>> fleet = Fleet(StreamClassifier(seed=0))
    >>> fleet = fleet.partial_fit([[1.0], [1.0]], ["ok", "worn"], by=["pump", "fan"])
    >>> fleet.predict([[1.0], [1.0]], by=["fan", "pump"]).tolist()
    ['worn', 'ok']
    """

    template: Any
    _models: dict[Hashable, Any]

    def __init__(self, template: Any, models: Mapping[Hashable, Any] | None = None) -> None:
        if isinstance(template, type):
            raise TypeError(f"template must be a model, such as {template.__name__}(), not a class")
        self.template = copy.deepcopy(template)
        self._models = dict(models or {})

    def __repr__(self) -> str:
        return f"<Fleet of {len(self)} {type(self.template).__name__} models>"

    def __getitem__(self, key: Hashable) -> Any:
        return self._models[key]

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
        with self._lock, ExitStack() as locks:
            self._check_room(arguments)
            known = {key: self[key] for key in arguments if key in self}
            for model in known.values():  # users may hold `fleet[key]`, and call it directly
                locks.enter_context(getattr(model, "_lock", self._lock))
            new = {key: copy.deepcopy(self.template) for key in arguments if key not in known}
            models, before = known | new, copy.deepcopy(known) if atomic else {}
            try:
                answers = {key: function(models[key], *given) for key, given in arguments.items()}
            except BaseException:
                with InterruptsHeld():
                    for key, model in before.items():
                        known[key].__dict__ = vars(model)
                raise
            if new:  # in a new dict, since another thread may be walking through the old one
                self._models = self._models | new
            return answers

    def _state(self) -> State:
        return State({"template": self.template}, {"models": self._models})

    def _resume(self, config: Fields, knowledge: Fields, cache: Fields | None) -> None:
        self.template, models = config.model("template", object), knowledge.part("models")
        self._models = {key: models.model(key, object) for key in models.tree}
