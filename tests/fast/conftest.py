import pytest

from cvx2.fast import budget


@pytest.fixture
def first_phase_only(monkeypatch):
    """The second phase never fits in memory."""
    monkeypatch.setattr(budget, "interior_bytes", lambda *_: float("inf"))
