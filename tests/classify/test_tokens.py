"""Columns with many categories, free text and sparse matrices."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from gemcore import StreamClassifier
from gemcore.classify.members import token_model


def hits(X, y, **options):
    return StreamClassifier(seed=0, **options).test_then_train(X, y) == y


def parts(rng, rows, levels):
    codes = rng.integers(levels, size=rows)
    X = {"part": np.char.add("u", codes.astype(str)), "z": rng.normal(size=rows)}
    return X, rng.integers(2, size=levels)[codes]


def documents(rng, rows=3000):
    """Each row's words, one of which tells its label."""
    y = rng.integers(2, size=rows)
    return np.c_[rng.integers(100, 5000, (rows, 12)), 2 * rng.integers(20, size=rows) + y], y


@pytest.mark.parametrize("delay", [0, 500])
def test_a_thousand_categories(rng, delay):
    assert hits(*parts(rng, 15_000, 1000), delay=delay)[-3000:].mean() > 0.97


def test_an_identifier_does_not_leak_its_rows_label(rng):
    X, y = {"id": np.char.add("u", np.arange(6000).astype(str))}, rng.integers(2, size=6000)
    chances = StreamClassifier(seed=0).test_then_train(X, y, return_proba=True)[1][1000:]
    assert chances[np.arange(5000), y[1000:]].mean() == pytest.approx(0.5, abs=0.01)


def test_a_full_table_keeps_the_common_categories(rng, monkeypatch):
    monkeypatch.setattr(token_model, "_MOST_ENTRIES", 4096)
    X, y = parts(rng, 20_000, 200)
    X["id"], model = np.arange(len(y)).astype(str).astype(object) + "x", StreamClassifier(seed=0)
    assert (model.test_then_train(X, y) == y)[-5000:].mean() > 0.98
    assert len(model._ensemble.members[-1].entries) == 4096


def test_free_text_is_read_as_words(rng):
    words, y = documents(rng)
    notes = [" ".join(f"Word{word}," for word in row) for row in words]
    assert hits({"note": notes}, y)[-1000:].mean() > 0.95


def test_a_wide_sparse_matrix(rng):
    words, y = documents(rng)
    cells = np.ones(words.size), 200 * words.ravel(), np.arange(len(y) + 1) * words.shape[1]
    X, model = sparse.csr_array(cells, shape=(len(y), 10**6)), StreamClassifier(seed=0)
    model.partial_fit(X[:2500], y[:2500])
    assert (pickle.loads(pickle.dumps(model)).predict(X[2500:].tocsc()) == y[2500:]).mean() > 0.95
    with pytest.raises(ValueError, match="has 999 columns, but the model has 1000000"):
        model.predict(X[:, :999])


def test_a_narrow_sparse_matrix_is_read_as_a_dense_one(rng):
    X = rng.normal(size=(700, 5)) * (rng.random((700, 5)) < 0.4)
    y = X[:, 0] > 0
    np.testing.assert_array_equal(hits(sparse.csr_matrix(X), y), hits(X, y))


@pytest.mark.parametrize("delay", [0, 30])
def test_tokens_give_the_same_by_row_and_through_a_checkpoint(rng, delay):
    X, y = parts(rng, 700, 100)
    model = StreamClassifier(delay=delay, seed=0)
    whole = StreamClassifier(delay=delay, seed=0).test_then_train(X, y, return_proba=True)[1]
    model.test_then_train({name: cells[:450] for name, cells in X.items()}, y[:450])
    model = pickle.loads(pickle.dumps(model))
    for row in range(450, 700):
        x = {name: cells[row].item() for name, cells in X.items()}
        assert model.test_then_train(x, y[row], None, True)[1][0].tolist() == whole[row].tolist()
    assert model.missing_values == 0


def test_remembered_rows_keep_their_tokens(rng):
    (X, y), model = parts(rng, 4000, 200), StreamClassifier(seed=0)
    for ids in np.arange(4000).reshape(-1, 100):
        served = model.remember({name: cells[ids] for name, cells in X.items()}, ids)
        model.label(ids[::-1], y[ids[::-1]])
    assert (served == y[ids]).mean() > 0.97
