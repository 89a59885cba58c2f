import numpy as np

from gemcore.evaluate.mistakes import Mistakes


def test_mistakes_count_only_rows_with_a_label_and_a_prediction():
    y, predicted = np.array([["a", "a", "b", None, "b"], [None, "a", "a", "a", "b"]], object)
    mistakes = Mistakes()
    mistakes.update(y, predicted, np.array([[0, 0], [0.6, 0.4], [0.62, 0.38], [1, 0], [0, 1]]))
    assert mistakes.confusions == {("b", "a"): 1}
    assert np.array(mistakes.calibration()).T.tolist() == [[2, 0.61, 0.5], [1, 1, 1]]
