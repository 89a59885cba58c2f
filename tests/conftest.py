import numpy as np
import pytest
from hypothesis import settings

from gemcore import _native

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(params=_native.available_levels())
def core(request):
    """The compiled module, once for each level that this machine can run."""
    return _native.import_level(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
