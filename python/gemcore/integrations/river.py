"""`StreamClassifier` and `StreamRegressor` as river's estimators."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import gemcore
from gemcore.extras import needs_extra
from gemcore.search import Searcher

with needs_extra("river"):
    from river import base


class StreamClassifier(base.Classifier):
    """`gemcore.StreamClassifier`, with the same parameters, for river's pipelines and metrics.

    It needs no scaler and no one-hot encoder before it.

    Attributes
    ----------
    model : gemcore.StreamClassifier
        The classifier itself, with its `trace`, `drift_events`, `save` and batch methods.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = StreamClassifier(seed=0)
    >>> evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get() > 0.85
    True
    """

    def __init__(
        self,
        method: str = "auto",
        delay: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        categorical: Iterable[Hashable] | None = None,
        history: bool = False,
        hidden: tuple[int, ...] | None = None,
        batch_size: int = 1,
        window: int = 500,
        searcher: Searcher | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.method = method
        self.delay = delay
        self.class_weight = class_weight
        self.categorical = categorical
        self.history = history
        self.hidden = hidden
        self.batch_size = batch_size
        self.window = window
        self.searcher = searcher
        self.seed = seed
        self.threads = threads
        self.model = gemcore.StreamClassifier(**self._get_params())

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float | None = None) -> None:
        self.model.partial_fit(x if self.model.rows_seen else _in_order(x), [y], w)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> Any:
        return self.model.predict(x).item()

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        probabilities = self.model.predict_proba(x)[0].tolist()
        return dict(zip(self.model.classes_.tolist(), probabilities, strict=True))


class StreamRegressor(base.Regressor):
    """`gemcore.StreamRegressor`, with the same parameters. It predicts 0 until it has learned.

    Attributes
    ----------
    model : gemcore.StreamRegressor
        The regressor itself, with its intervals, `explain`, `save` and batch methods.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = StreamRegressor(seed=0)
    >>> evaluate.progressive_val_score(datasets.TrumpApproval(), model, metrics.MAE()).get() < 0.3
    True
    """

    def __init__(
        self,
        delay: int = 0,
        categorical: Iterable[Hashable] | None = None,
        history: bool = True,
        seed: int | None = None,
        threads: int | None = None,
    ) -> None:
        self.delay = delay
        self.categorical = categorical
        self.history = history
        self.seed = seed
        self.threads = threads
        self.model = gemcore.StreamRegressor(**self._get_params())

    def learn_one(self, x: dict[Any, Any], y: Any, w: float | None = None) -> None:
        self.model.partial_fit(x if self.model.rows_seen else _in_order(x), y, w)

    def predict_one(self, x: dict[Any, Any], **kwargs: Any) -> float:
        predicted: float = self.model.predict(x).item()
        return 0.0 if math.isnan(predicted) else predicted


def _in_order(x: dict[Any, Any]) -> dict[Any, Any]:
    """The first row orders a model's inputs, and a dict's order means nothing."""
    return {name: x[name] for name in sorted(x, key=repr)}
