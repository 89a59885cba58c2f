import numpy as np

from gemcore import StreamClassifier, StreamOptimizer
from gemcore.checks import as_floats


def test_numbers_from_a_misaligned_buffer_are_realigned():
    values = np.frombuffer(b"." + np.arange(3.0).tobytes(), offset=1)
    floats = as_floats("X", values)
    assert (values.flags.aligned, floats.flags.aligned) == (False, True)
    assert floats.tolist() == [0, 1, 2]


def test_one_row_of_a_reversed_view_reads_as_its_copy(rng):
    X = rng.normal(size=(60, 3))
    row = X[::-1][:1]
    classifier = StreamClassifier(history=True, seed=0).partial_fit(X, X[:, 0] > 0)
    assert (classifier.predict_proba(row) == classifier.predict_proba(row.copy())).all()
    optimizer = StreamOptimizer(seed=0)
    optimizer.tell(X, X[:, 0])
    assert optimizer.predict(row, return_std=True) == optimizer.predict(row.copy(), return_std=True)
