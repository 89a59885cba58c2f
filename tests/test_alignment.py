import numpy as np

from gemcore.checks import as_floats


def test_numbers_from_a_misaligned_buffer_are_realigned():
    values = np.frombuffer(b"." + np.arange(3.0).tobytes(), offset=1)
    floats = as_floats("X", values)
    assert (values.flags.aligned, floats.flags.aligned) == (False, True)
    assert floats.tolist() == [0, 1, 2]
