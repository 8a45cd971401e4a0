"""The machinery for large t, switched on at a size where the dense answer is known."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from cvx2 import NotCertifiedWarning, Problem, fast, solve
from cvx2.fast import budget
from cvx2.fast.settings import Routes
from cvx2.two_layer.bounds import embedded
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.slack import Slack, confirms_sparsely
from tests.two_layer.support import assert_certified, assert_overlap, blobs

PROBLEM = blobs(150, n=30, alpha=0.3)
LARGE = Routes(sparse_from=50, eigenvalue_up_to=50, sampled_from=100)


@pytest.fixture(scope="module")
def truth():
    return fast.solve(PROBLEM, tol=1e-3)


@pytest.fixture
def large(monkeypatch, truth):
    for module in ("two_layer.bounds", "two_layer.slack", "fast.workspace"):
        monkeypatch.setattr(f"cvx2.{module}.DENSE_ORDER", 50)
    monkeypatch.setattr("cvx2.fast.settings.ROUTES", LARGE)
    monkeypatch.setattr("cvx2.numerics.factors.MAX_SPARSE_FACTOR", 10)


def test_the_slack_of_a_tall_x_is_never_formed(large, admm_only, truth, monkeypatch):
    sizes, form = [], Slack.formed
    monkeypatch.setattr(Slack, "formed", lambda slack: sizes.append(len(slack.C)) or form(slack))
    solution = fast.solve(PROBLEM, tol=1e-2)
    assert solution.recheck().lower == solution.lower_bound
    assert max(sizes, default=0) <= PROBLEM.t / 3  # the sample that gives the start
    assert len({row.lower_bound for row in solution.history}) > 3  # proved along the way
    assert_certified(solution)
    assert_overlap(solution, truth)


def test_a_prior_is_confirmed_densely_until_its_sparse_factors_pay(large, admm_only):
    prior = FORMS["prior"]
    assert confirms_sparsely(PROBLEM) and not confirms_sparsely(prior)
    assert_certified(fast.solve(prior, tol=0.1))


@pytest.mark.parametrize(
    ("order", "fill", "densely"), [(50, 1, True), (50, 600, False), (10, 1, False)]
)
def test_cholesky_confirms_where_the_sparse_factors_fill_in_and_it_fits(
    order, fill, densely, monkeypatch
):
    Omega = sparse.random_array((150, 150), density=0.03, rng=0) / 20 + sparse.eye_array(150)
    slack = Slack(PROBLEM, sparse.csr_array(Omega), PROBLEM.Y, sparse.csr_array((150, 150)))
    y = np.full(150, 1 + np.linalg.eigvalsh(slack.matrix)[-1])
    formed, form = [], Slack.formed
    monkeypatch.setattr(Slack, "formed", lambda slack: formed.append(slack) or form(slack))
    monkeypatch.setattr("cvx2.two_layer.slack.DENSE_ORDER", order)
    monkeypatch.setattr("cvx2.two_layer.dominance.FILL", fill)
    assert slack.confirm(y + 1e-3) == slack.value(y + 1e-3)
    assert bool(formed) == densely
    assert slack.confirm(y - 1e-3) is None


@pytest.mark.slow
def test_memory_grows_with_the_points_and_not_with_their_square(admm_only):
    problem = blobs(4000, n=30, alpha=1.0)
    tracemalloc.start()
    with pytest.warns(NotCertifiedWarning):
        fast.solve(problem, tol=1e-9, callback=lambda row: row.lower_bound > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < min(budget.admm_bytes(problem, 4000), 8 * 4000**2)


@pytest.mark.slow
def test_the_number_of_threads_changes_no_result():
    problem = blobs(900, n=20, alpha=1.0)
    one, three = (fast.solve(problem, tol=0.3, threads=count) for count in (1, 3))
    np.testing.assert_array_equal(one.primal.H, three.primal.H)
    assert one.lower_bound == three.lower_bound


def test_a_sparse_x_that_is_left_unfactored_gets_all_its_digits(monkeypatch):
    monkeypatch.setattr("cvx2.numerics.factors.MAX_SPARSE_FACTOR", 10)
    dense = blobs(60, n=20)
    thin = Problem(sparse.csr_array(dense.X), dense.y)
    assert sparse.issparse(Coordinates(thin).R)
    assert_overlap(fast.solve(thin, tol=1e-6), fast.solve(dense, tol=1e-6))


def test_a_wrong_eigenvalue_estimate_never_becomes_a_bound(large, admm_only, truth, monkeypatch):
    def too_low(self, y, start, steps, kernel_times):
        return np.full(start.shape[1], 1e-12), np.linalg.qr(start)[0]

    monkeypatch.setattr(Slack, "ritz_pairs", too_low)
    with pytest.warns(NotCertifiedWarning):
        solution = fast.solve(PROBLEM, tol=1e-4, callback=lambda p: p.iteration > 12)
    Omega, Lambda, P, y = solution.dual
    S = Slack(PROBLEM, Omega, Lambda, P).matrix + np.eye(PROBLEM.t)
    assert np.linalg.eigvalsh(np.diag(y) - S)[0] > -1e-12
    assert_overlap(solution, truth)


def test_sparse_x_serves_unfactored(large, truth):
    spread = sparse.csr_array(PROBLEM.X) @ sparse.eye_array(30, 20_000, k=9_000)
    problem = Problem(spread, PROBLEM.y, alpha=0.3)
    solution = fast.solve(problem, tol=5e-2)
    assert sparse.issparse(Coordinates(problem).R)
    assert len(solution.primal.W) == 20_000
    assert_certified(solution)
    assert_overlap(solution, truth)


@pytest.mark.slow
def test_a_problem_past_every_switch_is_certified():
    assert_certified(fast.solve(blobs(720, n=150, alpha=1.0), tol=0.3))


def test_the_bound_keeps_rising_where_every_support_is_wide(admm_only):
    """Under a kernel near the identity, each multiplier is a tiny share of its row."""
    rows = np.arange(260)
    X, y = np.random.default_rng(0).standard_normal((260, 5)), np.where(rows < 130, rows % 2, -1)
    problem = Problem.from_kernel(np.eye(260) + 1 + 0.01 * X @ X.T, y, alpha=0.3)
    assert_certified(fast.solve(problem, tol=0.1, callback=lambda row: row.iteration > 20))


X, WEIGHTS = PROBLEM.X, np.random.default_rng(0).integers(0, 4, 150)
CHAIN = 0.1 * sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(150, 150))
FORMS = {
    "plain": PROBLEM,
    "weights": PROBLEM.replace(sample_weight=WEIGHTS, class_weight=[1, 3]),
    "softmax": PROBLEM.replace(loss="softmax"),
    "prior": PROBLEM.replace(affinity=CHAIN),
    "kernel": Problem.from_kernel(X @ X.T, PROBLEM.y, alpha=0.3),
    "sparse": Problem(sparse.csr_array(X), PROBLEM.y, alpha=0.3),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_route_for_many_points_meets_the_usual_one(form, large, admm_only):
    usual = solve(FORMS[form], tol=0.05, routes=Routes())
    solution = solve(FORMS[form], tol=0.05, routes=replace(LARGE, many_from=100))
    assert_certified(solution)
    assert_overlap(solution, usual)


def test_points_that_no_multiplier_involves_leave_the_bound_as_it_is(large):
    rows = np.arange(0, 150, 4)
    part = fast.solve(PROBLEM.subset(rows), tol=1e-6)
    dual = embedded(PROBLEM, rows, part.problem.y, part.dual)
    assert PROBLEM.lower_bound(dual)[0] == pytest.approx(part.lower_bound, rel=1e-9)
    too_low = dual._replace(y=dual.y - 0.1)
    assert PROBLEM.lower_bound(too_low)[0] <= part.objective
