"""One model for each key, in this process."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, TypeVar

from gemcore.checkpoint import Saveable, stored
from gemcore.fleet.routing import Models

T = TypeVar("T")


@stored("Fleet")
class Fleet(Models, Saveable):
    """One model for each machine or site. `fleet[key]` is that key's model.

    Parameters
    ----------
    template : StreamOptimizer or StreamClassifier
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

    def apply(
        self,
        function: Callable[..., T],
        arguments: Mapping[Any, tuple[Any, ...]],
        *,
        atomic: bool = True,
    ) -> dict[Any, T]:
        self._check_room(arguments)
        models = {
            key: self[key] if key in self else copy.deepcopy(self.template) for key in arguments
        }
        before = {key: copy.deepcopy(self[key]) for key in arguments if atomic and key in self}
        try:
            answers = {key: function(model, *arguments[key]) for key, model in models.items()}
        except BaseException:
            for key, model in before.items():  # in place, since users may hold `fleet[key]`
                self[key].__dict__ = vars(model)
            raise
        self._models |= models
        return answers
