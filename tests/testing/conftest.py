"""Many tests here diagnose the same problems under the same mistakes."""

import pytest

from cvx2.checking.judging import solve_quietly
from cvx2.testing.failures import as_code

SOLVED = {}


def solved_once(problem, tol, time_limit=None):
    """A solve is seeded, so only a time limit could make a second one differ."""
    if time_limit == 0:
        return solve_quietly(problem, tol, time_limit)
    if (key := (as_code(problem), tol)) not in SOLVED:
        SOLVED[key] = solve_quietly(problem, tol)
    return SOLVED[key]


@pytest.fixture(autouse=True)
def _optima_are_shared(monkeypatch):
    for module in ("checking.diagnosis", "testing.running"):
        monkeypatch.setattr(f"cvx2.{module}.solve_quietly", solved_once)
