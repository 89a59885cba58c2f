"""Sends each row to the model of its key, and puts the answers back in the rows' order."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gemcore._native import core
from gemcore.checks import Ints, is_missing
from gemcore.data.frames import as_cells, as_series

MAX_STREAMS = 10_000


class Models(Mapping[Hashable, Any]):
    """What `Fleet` and `DaskFleet` share: a mapping from keys to models, and calls on them all.

    `by` gives the key of each row. The other arguments are those of the model's own method.
    """

    @abstractmethod
    def apply[T](
        self,
        function: Callable[..., T],
        arguments: Mapping[Any, tuple[Any, ...]],
        *,
        atomic: bool = True,
    ) -> dict[Any, T]:
        """`function(model, *arguments[key])` for each key. A new key gets a new model.

        If a call fails, no model has changed. `atomic=False` gives that up, to save copying them.
        """

    def tell(
        self,
        X: Any,
        y: Any,
        context: Any = None,
        outcomes: Any = None,
        *,
        by: Any,
        time: Any = None,
    ) -> dict[Hashable, Any]:
        """Each optimiser learns its rows. Returns the `Update` of each key that had any."""
        return self._call(
            "tell", split_rows(by), X=X, y=y, context=context, outcomes=outcomes, time=time
        )

    def recommend(self, **options: Any) -> dict[Hashable, Any]:
        """The `Recommendation` of each optimiser that has learned a row."""
        found = self.apply(_recommend, {key: (key, options) for key in self}, atomic=False)
        return {key: best for key, best in found.items() if best is not None}

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, by: Any) -> Self:
        """Each classifier or regressor learns its rows."""
        self._call("partial_fit", split_rows(by), X=X, y=y, sample_weight=sample_weight)
        return self

    def test_then_train(
        self, X: Any, y: Any, sample_weight: Any = None, *, by: Any
    ) -> NDArray[Any]:
        """Each row's label or number, predicted by its own model before that learns it."""
        groups = split_rows(by)
        served = self._call("test_then_train", groups, X=X, y=y, sample_weight=sample_weight)
        return _in_order(groups, served)

    def predict(self, X: Any, context: Any = None, *, by: Any) -> NDArray[Any]:
        """Each row's label or outcome, from the model of its key."""
        groups = split_rows(by)
        for key in groups:
            if key not in self:
                raise ValueError(f"by holds {key!r}, and there is no model for it yet")
        return _in_order(groups, self._call("predict", groups, X=X, context=context))

    def _call(self, method: str, groups: dict[Hashable, Ints], **data: Any) -> dict[Hashable, Any]:
        count = sum(map(len, groups.values()))
        takers = {
            name: _taker(name, rows, count) for name, rows in data.items() if rows is not None
        }
        arguments = {
            key: (key, method, {name: take(rows) for name, take in takers.items()})
            for key, rows in groups.items()
        }
        return self.apply(_call_method, arguments, atomic=method != "predict")

    def _check_room(self, keys: Mapping[Hashable, object]) -> None:
        if len(self) + sum(key not in self for key in keys) > MAX_STREAMS:
            raise ValueError(f"by has more than {MAX_STREAMS:,} keys, which is the limit")


def split_rows(by: Any) -> dict[Hashable, Ints]:
    """The positions of each key's rows. Rows whose key is missing go under None."""
    keys = by if isinstance(by, list) else as_series(by).values.tolist()
    code_of: dict[Hashable, int] = {}
    distinct, which = core.factorize(keys)
    codes = [code_of.setdefault(None if is_missing(key) else key, len(code_of)) for key in distinct]
    rows = np.array(codes, np.int64).take(which)
    parts = np.split(np.argsort(rows, kind="stable"), np.bincount(rows).cumsum())
    return dict(zip(code_of, parts[:-1], strict=True))


def _taker(name: str, data: Any, count: int) -> Callable[[Ints], Any]:
    """What picks rows from `data`. Frames and series stay as they are, to keep their types."""
    if isinstance(data, Mapping):
        columns = {
            key: as_cells(each) if np.isscalar(each) or each is None else each
            for key, each in data.items()
        }
        takers = {key: _taker(name, column, count) for key, column in columns.items()}
        return lambda rows: {key: take(rows) for key, take in takers.items()}
    if len(data) != count:
        raise ValueError(f"{name} has {len(data)} rows, but by has {count}")
    if isinstance(data, list | tuple | range):
        return lambda rows: [data[row] for row in rows.tolist()]
    if hasattr(data, "take") and not isinstance(data, np.ndarray):  # pandas and Arrow
        return lambda rows: data.take(rows)
    return lambda rows: data[rows]


def _in_order(groups: dict[Hashable, Ints], answers: dict[Hashable, NDArray[Any]]) -> NDArray[Any]:
    if not groups:
        return np.empty(0)
    parts = [answers[key] for key in groups]
    mixed = len({part.dtype.kind for part in parts}) > 1
    joined = np.concatenate(parts, dtype=object if mixed else None)
    order: Ints = np.argsort(np.concatenate(list(groups.values())))
    return np.asarray(joined[order])


def _call_method(model: Any, key: Hashable, method: str, arguments: dict[str, Any]) -> Any:
    try:
        answer = getattr(model, method)(**arguments)
    except (TypeError, ValueError) as error:
        error.args = (f"in the stream {key!r}: {error}",)
        raise
    return None if answer is model else answer


def _recommend(model: Any, key: Hashable, options: dict[str, Any]) -> Any:
    return _call_method(model, key, "recommend", options) if model.rows_seen else None
