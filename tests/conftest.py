"""Hypothesis profiles: `quick` is seeded and the default."""

import os

import pytest
from hypothesis import HealthCheck, settings

from cvx2.numerics.threads import one_thread

os.environ.setdefault("MPLBACKEND", "Agg")

common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=15, derandomize=True, **common)
settings.register_profile("thorough", max_examples=250, derandomize=False, **common)
settings.register_profile(
    "mutation", settings.get_profile("quick"), phases=["explicit", "generate"]
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """The suite runs in two processes, and its matrices are small."""
    with one_thread():
        yield


def pytest_runtest_setup(item):
    if item.get_closest_marker("unix") and os.name != "posix":
        pytest.skip("needs Unix")
