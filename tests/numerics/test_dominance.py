"""The sparse proof that D - BB' is PSD, against dense eigenvalues."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cvx2.two_layer import dominance
from cvx2.two_layer.dominance import proves_dominance


def on_the_edge(seed, t, spread=0):
    """A D with no positive entry off its diagonal, and a B that makes D - BB' singular."""
    rng = np.random.default_rng(seed)
    A = rng.random((t, t)) * (rng.random((t, t)) < 4 / t)
    D = np.diag((A + A.T).sum(axis=1) + 0.01) - A - A.T
    B, scale = rng.standard_normal((t, 3)), 2.0 ** rng.integers(-spread, spread + 1, (t, 1))
    B /= np.linalg.eigvalsh(B.T @ np.linalg.solve(D, B))[-1] ** 0.5
    return sparse.csr_array(scale * D * scale.T), scale * B, np.zeros(t)


@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(0, 3))
def test_the_proof_is_sharp_on_both_sides(seed, t, spread):
    D, B, exact = on_the_edge(seed, t, spread)
    assert proves_dominance(D, exact, B * (1 - 1e-6), exact)
    assert not proves_dominance(D, exact, B * (1 + 1e-11), exact)


def test_stated_errors_are_paid_for():
    D, B, exact = on_the_edge(0, 30)
    assert proves_dominance(D, exact + 1e-9, 0.99 * B, exact + 1e-9)
    assert not proves_dominance(D, exact, 0.99 * B, 0.02 * np.linalg.norm(B, axis=1))
    assert not proves_dominance(D, 0.03 * abs(D).sum(axis=1), 0.99 * B, exact)


@pytest.mark.parametrize("D", [[[1, -2], [-2, 1]], [[1, -1], [-1, 1]], [[1, 2], [2, 1]]])
def test_a_d_that_is_not_definite_proves_nothing(D):
    B = np.full((2, 1), 1e-3)
    assert not proves_dominance(sparse.csr_array(D, dtype=float), 0 * B[:, 0], B, 0 * B[:, 0])


@pytest.mark.parametrize("share", [0.0, 0.5, 0.99])
def test_a_wrong_solver_cannot_make_a_false_proof(share, monkeypatch):
    D, B, exact = on_the_edge(1, 30)
    inverse = share * np.linalg.inv(D.toarray())
    monkeypatch.setattr(dominance, "_solver", lambda _: lambda B, _: inverse @ B)
    with np.errstate(all="ignore"):
        assert not proves_dominance(D, exact, 1.0001 * B, exact)


def test_incomplete_factors_still_prove(monkeypatch):
    monkeypatch.setattr(dominance, "FILL", 1)
    D, B, exact = on_the_edge(2, 400)
    assert proves_dominance(D, exact, 0.9999 * B, exact)
