"""`StreamClassifier` and `StreamRegressor` as scikit-learn's estimators."""

import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import gemcore
from gemcore.checks import Floats
from gemcore.extras import needs_extra
from gemcore.search import Searcher

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _takes_sparse = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, self._takes_sparse
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget what was learned, then learn the rows."""
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise ValueError("every sample weight is zero, so there is nothing to learn")
        return self._learn(X, y, sample_weight, afresh=True)

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, afresh: bool) -> Self:
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return options | {"seed": int(seed)}

    def _checked(self, X: Any, *, afresh: bool) -> Any:
        is_table = hasattr(X, "columns")  # its text columns must stay text
        return validate_data(
            self,
            X,
            reset=afresh,
            skip_check_array=is_table,
            accept_sparse=self._takes_sparse and "csr",
            ensure_all_finite="allow-nan",
        )


class StreamClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`gemcore.StreamClassifier` for scikit-learn's pipelines and searches.

    The parameters are the same, but for `random_state` in place of `seed`. `fit` starts afresh and
    makes one pass in the order given, so later rows count for more. Text columns need a data frame.

    Attributes
    ----------
    model_ : gemcore.StreamClassifier
        The classifier itself, with its `trace`, `drift_events` and `save`.
    classes_ : ndarray
    """

    _takes_sparse = True

    def __init__(
        self,
        *,
        method: str = "auto",
        delay: int | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        categorical: Iterable[Hashable] | None = None,
        history: bool = False,
        hidden: tuple[int, ...] | None = None,
        batch_size: int = 1,
        window: int = 500,
        searcher: Searcher | None = None,
        random_state: int | np.random.RandomState | None = None,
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
        self.random_state = random_state
        self.threads = threads

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn the rows. `classes` is optional: new labels may come at any time."""
        return self._learn(X, y, sample_weight, afresh=not hasattr(self, "model_"), classes=classes)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, with a column for each of `classes_`."""
        check_is_fitted(self, "model_")
        learned = self.model_.predict_proba(self._checked(X, afresh=False))
        probabilities = np.zeros((len(learned), len(self.classes_)))
        probabilities[:, np.searchsorted(self.classes_, self.model_.classes_)] = learned
        return probabilities

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, *, afresh: bool, classes: Any = None
    ) -> Self:
        X, y = self._checked(X, afresh=afresh), column_or_1d(y, warn=True)
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        model = gemcore.StreamClassifier(**self._options()) if afresh else self.model_
        self.model_: gemcore.StreamClassifier = model.partial_fit(X, y, sample_weight)
        known = [y] + ([] if afresh else [self.classes_]) + ([] if classes is None else [classes])
        self.classes_: NDArray[Any] = np.unique(np.concatenate(known))
        return self


class StreamRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`gemcore.StreamRegressor` for scikit-learn's pipelines and searches.

    It has `random_state` in place of `seed`. `history` is off, since scikit-learn shuffles and
    splits rows as if they were independent; turn it on for rows that stay in time order.

    Attributes
    ----------
    model_ : gemcore.StreamRegressor
        The regressor itself, with its `explain`, `drift_events` and `save`.
    """

    def __init__(
        self,
        *,
        delay: int = 0,
        categorical: Iterable[Hashable] | None = None,
        history: bool = False,
        random_state: int | np.random.RandomState | None = None,
        threads: int | None = None,
    ) -> None:
        self.delay = delay
        self.categorical = categorical
        self.history = history
        self.threads = threads
        self.random_state = random_state

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rows."""
        return self._learn(X, y, sample_weight, afresh=not hasattr(self, "model_"))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The outcome of each row, and with `return_std` the standard deviations too."""
        check_is_fitted(self, "model_")
        means, stds = self.model_.predict(self._checked(X, afresh=False), return_std=True)
        return (means, stds) if return_std else means

    def _learn(self, X: Any, y: Any, sample_weight: Any, *, afresh: bool) -> Self:
        X, y = self._checked(X, afresh=afresh), column_or_1d(y, warn=True)
        y = check_array(y, ensure_2d=False, input_name="y")
        model = gemcore.StreamRegressor(**self._options()) if afresh else self.model_
        self.model_: gemcore.StreamRegressor = model.partial_fit(X, y, sample_weight)
        return self
