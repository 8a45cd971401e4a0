import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cvx2 import InputError, certificate, fast, oracle
from cvx2.certificate import Dual, Primal
from cvx2.testing.strategies import problems
from cvx2.two_layer.bounds import feasible_point
from cvx2.two_layer.slack import Slack
from tests.two_layer.support import blobs, objective_by_loops

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
noise_levels = st.sampled_from([1e-6, 1e-3, 1.0, 100.0])
any_gap = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")  # any bracket serves


def shaken(parts, size, rng):
    dense = [part.toarray() if sparse.issparse(part) else part for part in parts]
    return [part + size * rng.standard_normal(part.shape) for part in dense]


@any_gap
@given(problems(max_points=6), generators, noise_levels)
def test_bounds_hold_for_arbitrary_witnesses(problem, rng, size):
    truth = oracle.solve(problem)
    lower, dual = certificate.lower_bound(problem, Dual(*shaken(truth.dual, size, rng)))
    upper, point = certificate.upper_bound(problem, Primal(*shaken(truth.primal, size, rng)))
    assert 0 <= lower <= truth.objective * (1 + 1e-9)
    assert upper >= truth.lower_bound * (1 - 1e-9)
    N = point.H @ point.H.T
    assert N.min() >= -1e-14
    np.testing.assert_allclose(N.diagonal(), 1)
    assert upper == pytest.approx(objective_by_loops(problem, *point), rel=1e-6)
    for stochastic in (dual.Omega, dual.Lambda):
        assert stochastic.min() >= 0
        np.testing.assert_allclose(stochastic.sum(axis=1), 1)
    assert dual.P.min() >= 0


def test_the_slack_is_the_matrix_of_the_dual():
    problem, rng = blobs(7, m=3, alpha=0.4, beta=3.0, gamma=2.0, k=2), np.random.default_rng(0)
    Omega, Lambda = rng.dirichlet(np.ones(7), 7), rng.dirichlet(np.ones(3), 4)
    P = np.ones((7, 7))
    A, C = (np.eye(7) - Omega).T @ problem.X, np.zeros((7, 3))
    C[problem.y >= 0] = problem.Y - Lambda
    S = (Omega + Omega.T) / 2 + A @ A.T / 0.4 + 2.0 * C @ C.T / 3.0 + P
    for form in (np.asarray, sparse.csr_array):
        slack = Slack(problem, form(Omega), Lambda, form(P))
        np.testing.assert_allclose(slack.matrix + np.eye(7), S)
        np.testing.assert_allclose(slack.times(np.eye(7), problem.data.kernel_times), slack.matrix)


def test_the_repair_keeps_the_scores_and_handles_zero_rows():
    H, V = np.array([[2.0, 0], [-1, 0], [0, 0]]), np.array([[1.0, 2], [3, 4]])
    point = feasible_point(Primal(H, np.ones((1, 2)), V))
    np.testing.assert_allclose(point.H @ point.V.T, [[1, 3], [-1, -3], [0, 0]], atol=1e-15)
    np.testing.assert_allclose(
        point.H @ point.H.T, [[1, 0, 0.5], [0, 1, 0.5], [0.5, 0.5, 1]], atol=1e-15
    )


@pytest.mark.parametrize("estimate_is_useless", [False, True])
def test_an_eigenvalue_estimate_counts_only_once_confirmed(estimate_is_useless, monkeypatch):
    problem = blobs(60)
    dual = fast.solve(problem, tol=1e-2).dual
    dual = dual._replace(y=dual.y - 1e-3 * np.random.default_rng(0).random(60))
    exact, _ = certificate.lower_bound(problem, dual)
    monkeypatch.setattr("cvx2.two_layer.bounds.DENSE_ORDER", 0)
    if estimate_is_useless:
        monkeypatch.setattr(Slack, "ritz_pairs", lambda *_, **__: (np.zeros(1), None))
    confirmed, _ = certificate.lower_bound(problem, dual)
    assert (0.5 if estimate_is_useless else 0.99) * exact < confirmed <= exact


def test_witnesses_of_the_wrong_shape_or_with_nan_are_refused():
    problem = blobs(5)
    solution = fast.solve(problem)
    with pytest.raises(InputError, match="W must have shape"):
        certificate.upper_bound(problem, solution.primal._replace(W=np.ones((1, 1))))
    with pytest.raises(InputError, match="NaN"):
        certificate.lower_bound(problem, solution.dual._replace(y=np.full(5, np.nan)))
