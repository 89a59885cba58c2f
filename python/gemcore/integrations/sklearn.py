"""`StreamClassifier` as a scikit-learn estimator."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import gemcore
from gemcore.checks import Floats
from gemcore.extras import needs_extra
from gemcore.search import Searcher

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_array, check_random_state, column_or_1d
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data


class StreamClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`gemcore.StreamClassifier` for scikit-learn's pipelines and searches.

    The parameters are the same, but for `random_state` in place of `seed`. `fit` starts afresh and
    makes one pass in the order given, so later rows count for more. Text columns need a data frame.

    Attributes
    ----------
    model_ : gemcore.StreamClassifier
        The classifier itself, with its `trace`, `drift_events` and `save`.
    classes_ : ndarray
    """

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget what was learned, then learn the rows."""
        if sample_weight is not None and not np.asarray(sample_weight).any():
            raise ValueError("every sample weight is zero, so there is nothing to learn")
        return self._learn(X, y, sample_weight, None, afresh=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn the rows. `classes` is optional: new labels may come at any time."""
        return self._learn(X, y, sample_weight, classes, afresh=not hasattr(self, "model_"))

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

    def _learn(self, X: Any, y: Any, sample_weight: Any, classes: Any, *, afresh: bool) -> Self:
        X, y = self._checked(X, afresh=afresh), column_or_1d(y, warn=True)
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        model = self._new_model() if afresh else self.model_
        self.model_: gemcore.StreamClassifier = model.partial_fit(X, y, sample_weight)
        known = [y] + ([] if afresh else [self.classes_]) + ([] if classes is None else [classes])
        self.classes_: NDArray[Any] = np.unique(np.concatenate(known))
        return self

    def _new_model(self) -> gemcore.StreamClassifier:
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        return gemcore.StreamClassifier(seed=seed, **options)

    def _checked(self, X: Any, *, afresh: bool) -> Any:
        is_table = hasattr(X, "columns")  # its text columns must stay text
        return validate_data(
            self, X, reset=afresh, skip_check_array=is_table, ensure_all_finite="allow-nan"
        )
