"""Names, declared types and missing values mean the same to every model."""

import decimal
import io

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

from gemcore import Fleet, StreamClassifier, StreamOptimizer, StreamRegressor
from gemcore.tables import read_table

WORDS, NUMBERS = ["gas", None, "oil", None], [1.0, None, 3.0, None]
HIDDEN = [False, True, False, True]
WITH_GAPS = {
    "arrow dictionary": pa.array(WORDS).dictionary_encode(),
    "arrow chunks": pa.chunked_array([WORDS[:1], WORDS[1:]]).dictionary_encode(),
    "arrow integers": pa.array([1, None, 3, None]),
    "arrow booleans": pa.array([True, None, False, None]),
    "arrow decimals": pa.array([decimal.Decimal("1.5"), None] * 2),
    "pandas string": pd.Series(WORDS, dtype="string"),
    "pandas objects": pd.Series(["gas", pd.NA, "oil", pd.NaT], dtype=object),
    "pandas category": pd.Series(WORDS, dtype="category"),
    "pandas Categorical": pd.Categorical([10, None, 20, None]),
    "pandas Int64": pd.Series([1, None, 3, None], dtype="Int64"),
    "pandas boolean": pd.Series([True, None, False, None], dtype="boolean"),
    "polars enum": pl.Series(WORDS, dtype=pl.Enum(["gas", "oil"])),
    "polars floats": pl.Series(NUMBERS),
    "masked numbers": np.ma.array([1.0, -9999, 3, -9999], mask=HIDDEN),
    "masked text": np.ma.array(["gas", "x", "oil", "x"], mask=HIDDEN),
    "list": ["gas", float("nan"), "oil", decimal.Decimal("NaN")],
}


@pytest.mark.parametrize("name", WITH_GAPS)
def test_missing_values_in_every_spelling(name):
    X, y = {"a": [1.0, 2, 3, 4], "b": WITH_GAPS[name]}, [0, 1, 0, 1]
    assert StreamClassifier().partial_fit(X, y).missing_values == 2
    assert StreamRegressor().partial_fit(X, y).missing_values == 2
    assert StreamOptimizer().tell(X, y).imputed == 2
    assert StreamOptimizer().tell(X["a"], y, context={"b": X["b"]}).imputed == 2
    assert Fleet(StreamOptimizer()).tell(X, y, by=[0] * 4)[0].imputed == 2
    fleet = Fleet(StreamClassifier()).partial_fit({"a": X["a"]}, y, by=X["b"])
    assert fleet[None].rows_seen == 2


def test_masked_cells_of_a_matrix_and_of_outcomes_are_missing(rng):
    X = rng.uniform(0, 10, (120, 2))
    y, gaps = ((X - 5) ** 2).sum(axis=1), np.ma.masked_greater(X, 9)
    found = []
    for given, other in ((gaps, gaps[:, 0]), (gaps.filled(np.nan), gaps.filled(np.nan)[:, 0])):
        optimizer = StreamOptimizer(seed=0)
        imputed = optimizer.tell(given, y, outcomes={"other": other}).imputed
        best = optimizer.recommend()
        found.append((imputed, best.settings, best.outcomes))
    assert found[0] == found[1]
    assert found[0][0] == (X > 9).sum()


FRAMES = {
    "pandas": lambda frame: frame,
    "dict": dict,
    "arrow": pa.Table.from_pandas,
    "polars": lambda frame: pl.DataFrame(
        {
            "a": frame.a.tolist(),
            "recipe": pl.Series([*map(str, frame.recipe)], dtype=pl.Categorical),
        }
    ),
}


@pytest.mark.parametrize("codes", [[10, 20, 30], ["10", "20", "30"]])
@pytest.mark.parametrize("kind", FRAMES)
def test_a_declared_category_stays_one_though_it_looks_like_numbers(rng, kind, codes):
    frame = pd.DataFrame({"a": rng.random(120), "recipe": pd.Categorical(rng.choice(codes, 120))})
    recipe = frame.recipe.astype(int)
    X, y = FRAMES[kind](frame), (frame.a - 0.5) ** 2 + (recipe != 20) + (recipe == 10)
    alone, fleet = StreamOptimizer(seed=0), Fleet(StreamOptimizer({"a": None, "recipe": None}))
    alone.tell(X, y)
    fleet.tell(X, y, by=[0] * 120)
    for optimizer in (alone, fleet[0]):
        assert str(optimizer.recommend().settings["recipe"]) == "20"
    for model, target in ((StreamClassifier(), y > 1), (StreamRegressor(), y)):
        learned = Fleet(model).partial_fit(X, target, by=[0] * 120)[0]
        assert list(learned.schema.levels) == ["recipe"]


def test_a_parquet_dictionary_column_holds_categories():
    file = io.BytesIO()
    table = pa.table({"c": pa.array(["010", "10", None, "2E5"]).dictionary_encode()})
    pyarrow.parquet.write_table(table, file)
    assert read_table(io.BytesIO(file.getvalue()))["c"].tolist() == ["010", "10", None, "2E5"]


@pytest.mark.parametrize("names", [["a", "b", "u", "v"], [3, 2, 1, 0]])
def test_a_pandas_row_is_matched_by_name(rng, names):
    log = pd.DataFrame(rng.uniform(0, 10, (120, 4)), columns=names)
    a, b, u, v = names
    optimizer = StreamOptimizer(seed=0)
    optimizer.tell(log[[a, b]], (log[a] - log[u]) ** 2 + log[b], context=log[[u, v]])

    def answers(row):
        settings, context, step = row({b: 9.0, a: 2.0}), row({v: 8.0, u: 3.0}), row({b: 0, a: 2})
        best = optimizer.recommend(context, current=settings, max_step=step)
        return best.settings, optimizer.predict(settings, context).tolist()

    assert answers(pd.Series) == answers(dict)
    assert answers(pd.Series)[0] == {a: pytest.approx(3, abs=0.3), b: 9}


@pytest.mark.parametrize("kind", [StreamClassifier, StreamRegressor])
def test_a_pandas_row_is_predicted_by_name(rng, kind):
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    model = kind(seed=0).partial_fit(X, 1 * (X.a > X.b))
    assert model.predict(pd.Series({"b": -1.0, "a": 1.0})) == pytest.approx([1], abs=0.3)


def test_a_series_with_text_for_an_index_can_still_be_the_one_setting(rng):
    setting = pd.Series(rng.random(60), index=[f"batch {row}" for row in range(60)])
    optimizer = StreamOptimizer(seed=0)
    for _ in range(2):
        optimizer.tell(setting, (setting - 0.3) ** 2)
    assert optimizer.recommend().x == pytest.approx([0.3], abs=0.02)
