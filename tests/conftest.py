"""The mark `slow`, and Hypothesis profiles: `quick` is seeded and the default."""

import os
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cvx2.numerics.threads import one_thread

os.environ.setdefault("MPLBACKEND", "Agg")

common = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=15, derandomize=True, **common)
settings.register_profile("thorough", max_examples=250, derandomize=False, **common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_modifyitems(items):
    lines = Path(__file__).with_name("slow.txt").read_text().splitlines()
    slow = re.compile("|".join(line for line in lines if not line.startswith("#")))
    for item in items:
        if slow.search(item.nodeid):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True, scope="session")
def _one_blas_thread():
    """The suite runs in two processes, and its matrices are small."""
    with one_thread():
        yield
