import pytest

from cvx2.fast import budget


@pytest.fixture
def admm_only(monkeypatch):
    """The interior point never fits in memory."""
    monkeypatch.setattr(budget, "interior_bytes", lambda *_: float("inf"))
