"""Each bound lies on the safe side of its value in rational arithmetic, and only just."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from scipy import sparse

from cvx2 import Problem, certificate, fast
from cvx2.checking.rational import ExactProblem, exact
from cvx2.numerics.ball import UNIT
from cvx2.two_layer import bounds
from cvx2.two_layer import slack as slacks
from cvx2.two_layer.slack import Slack, shortfall
from cvx2.two_layer.terms import Dual, Primal
from tests.numerics.support import shaken
from tests.two_layer.support import blobs

BASE = blobs(7, n=2, m=3, alpha=0.3, beta=3.0, gamma=4.0, k=2)
PROBLEMS = {
    "plain": BASE,
    "kernel": BASE.replace(K=BASE.X @ BASE.X.T),
    "options": BASE.replace(
        sample_weight=[2, 1, 0, 0.5, 3, 1, 1], affinity=np.eye(7, k=1) / 9 + np.eye(7, k=-1) / 9
    ),
    "large terms": BASE.replace(X=BASE.X * [1e3, 1], gamma=40.0),
}
each_problem = pytest.mark.parametrize("name", PROBLEMS)
each_noise = pytest.mark.parametrize("noise", [0, 1e-15, 1e-6, 1e-3])


@cache
def solved(name):
    return fast.solve(PROBLEMS[name], tol=1e-5)


def noisy(witness, noise, seed=0):
    rng = np.random.default_rng(seed)
    return type(witness)(*(shaken(part, noise, rng) for part in witness))


def assert_just_below(low, high, share=1e-7):
    assert 0 <= Fraction(high) - Fraction(low) <= share * max(1, abs(high))


@pytest.fixture
def as_if_large(monkeypatch):
    for name in ("bounds.DENSE_ORDER", "slack.DENSE_ORDER", "slack._TALL"):
        monkeypatch.setattr(f"cvx2.two_layer.{name}", 0)


@each_problem
@each_noise
def test_the_two_bounds(name, noise):
    problem = PROBLEMS[name]
    truth = ExactProblem(problem)
    upper, point = certificate.upper_bound(problem, noisy(solved(name).primal, noise))
    assert_just_below(truth.upper_bound(point, relaxed=False), upper)
    lower, dual = certificate.lower_bound(problem, noisy(solved(name).dual, noise))
    assert_just_below(lower, truth.lower_bound(dual, relaxed=False), 1e-6)
    assert certificate.lower_bound(problem, dual)[0] == pytest.approx(lower, rel=1e-9)


@each_problem
def test_the_slack_is_within_its_stated_error_and_gives_the_lagrangian(name):
    problem = PROBLEMS[name]
    Omega, Lambda, _, y = noisy(solved(name).dual, 1e-2)
    slack = Slack(problem, Omega, Lambda, np.zeros((7, 7)))
    constant, S = ExactProblem(problem).lagrangian(*slack.dual(y)[:2])
    M, error = slack.formed()
    difference = S - np.diag(exact(problem.level.mid)) - exact(M)
    assert np.linalg.norm(difference.astype(float), 2) <= error <= 1e-11 * np.abs(M).max()
    assert_just_below(slack.value(y), constant - exact(y).sum())
    H = 0.9 * solved(name).primal.H  # off the constraint on the diagonal
    N = problem.k * H @ H.T
    assert_just_below(slack.value_at(H), constant - (S * (exact(H) @ exact(H).T)).sum())
    assert_just_below(slack.value_near(N), constant - (S * exact(N)).sum() / problem.k)


@pytest.mark.parametrize("name", ["plain", "kernel", "options"])
def test_a_large_problems_y_is_confirmed_only_if_it_is_high_enough(name, as_if_large):
    problem = PROBLEMS[name]
    dual = solved(name).dual
    slack = Slack(problem, *dual[:3])
    least = slack.bound(dual.y)[1]
    for confirm in (slack.confirm, slack.confirm_densely):
        assert confirm(least - 1e-9) is None
        assert confirm(least + 1e-6) == slack.value(least + 1e-6)
    lower, raised = certificate.lower_bound(problem, dual._replace(y=least - 1e-3))
    assert lower <= ExactProblem(problem).lower_bound(raised, relaxed=False)
    assert slack.value(least) - 1e-3 <= lower <= slack.value(least)


def test_points_that_no_multiplier_involves_change_no_bound(monkeypatch):
    """Three points are added: one with a label, one without, and one that only P involves."""
    rows = np.array([0, 2, 3, 5, 6, 8, 9])
    X = np.ones((10, 2))
    X[rows] = BASE.X
    y = np.array([0, 1, 0, 0, -1, 0, 0, -1, 0, 0])
    y[rows] = BASE.y
    whole = BASE.replace(X=X, y=y)
    dual = bounds.embedded(whole, rows, BASE.y, solved("plain").dual)
    np.testing.assert_allclose(dual.Omega.sum(axis=1), 1)
    P = sparse.csr_array(([1e-4, 1e-4], ([7, 0], [0, 7])), shape=(10, 10))
    dual = dual._replace(P=dual.P + P, y=dual.y + 1e-4 * np.isin(np.arange(10), [0, 7]))
    dense_bound = certificate.lower_bound(whole, dual)[0]
    assert dense_bound == pytest.approx(solved("plain").lower_bound, rel=1e-3)
    monkeypatch.setattr(bounds, "DENSE_ORDER", 9)
    assert not {1, 4} & set(bounds._in_use(whole, *dual[:3]))
    lower, kept = certificate.lower_bound(whole, dual)
    assert lower == pytest.approx(dense_bound, rel=1e-3)
    assert_just_below(lower, ExactProblem(whole).lower_bound(kept, relaxed=False), 1e-6)

    # Such a point needs no y above 1, so whatever it was given beyond that is won back.
    spare = dual._replace(y=dual.y + 0.1 * np.isin(np.arange(10), [1, 4]))
    again, repaired = certificate.lower_bound(whole, spare)
    assert again == lower and np.array_equal(repaired.y, kept.y)


def test_a_feasible_point_is_kept_as_it_is_and_another_is_moved_no_further_than_needed():
    point = solved("plain").primal
    assert bounds.feasible_point(point).H is point.H
    H = np.array([[1.0, 0], [-0.6, 0.8]])
    moved = bounds.feasible_point(Primal(H, np.ones((1, 2)), np.ones((2, 2))))
    np.testing.assert_allclose(moved.H @ moved.H.T, np.eye(2), atol=1e-15)
    np.testing.assert_allclose(moved.H @ moved.W.T, H @ np.ones((2, 1)) / 1.6)
    assert bounds.feasible_point(Primal(H, moved.W, moved.V), relaxed=True).H is H


def test_the_shortfall_is_what_the_diagonal_lacks():
    assert shortfall(BASE, np.full((7, 1), 0.5)).mid == 7 * 0.75


def test_what_overflows_or_gains_nothing_gives_no_bound():
    problem = Problem(1e99 * BASE.X, BASE.y, alpha=1e-30)
    H, W, V = solved("plain").primal
    assert certificate.upper_bound(problem, Primal(H, 1e300 * W, V))[0] == np.inf
    dual = solved("plain").dual
    assert certificate.lower_bound(problem, dual)[0] == 0
    assert certificate.lower_bound(BASE, Dual(dual.Omega, BASE.Y, dual.P, dual.y))[0] == 0
    assert certificate.lower_bound(BASE, dual._replace(P=np.full((7, 7), 1e3)))[0] == 0


# Real rounding is far below its worst case, so an allowance that lost a term would seldom show.
# In each of these problems one term outweighs the rest, and must be paid for by itself.
ROLL = np.roll(np.eye(7), 1, axis=1)
NO_DATA = BASE.replace(X=0 * BASE.X)
ONE_LARGE_TERM = {
    "the data": (BASE.replace(alpha=1e-9), ROLL, BASE.Y, 0),
    "the classes": (BASE.replace(gamma=1e9), np.eye(7), 1 - BASE.Y, 0),
    "a pair": (NO_DATA, np.eye(7), BASE.Y, 1e9),
    "the margins": (NO_DATA, ROLL, BASE.Y, 0),
}


@pytest.mark.parametrize("term", ONE_LARGE_TERM)
@pytest.mark.parametrize("largest_y", [1.0, 1e12])
def test_each_term_of_the_slack_pays_for_its_own_rounding(
    term, largest_y, as_if_large, monkeypatch
):
    problem, Omega, Lambda, pair = ONE_LARGE_TERM[term]
    P = sparse.csr_array(([pair, pair], ([0, 1], [1, 0])), shape=(7, 7), dtype=float)
    slack = Slack(problem, sparse.csr_array(Omega), Lambda, P)
    y = np.append(largest_y, np.ones(6))
    M, error = slack.formed()
    np.testing.assert_allclose(M, Slack(problem, Omega, Lambda, P.toarray()).matrix)
    # The error of L'KL is divided by 2a, as the term itself is.
    assert error >= problem.data.dual_gram(slack.L)[1] / (2 * problem.a)
    assert 4 * UNIT * np.linalg.norm(M, 2) <= error <= 1e3 * UNIT * np.abs(M).sum()

    given = {}
    monkeypatch.setattr(slacks, "proves_psd", lambda *words: given.update(dense=words))
    monkeypatch.setattr(slacks, "proves_dominance", lambda *words: given.update(sparse=words))
    slack.confirm_densely(y)
    slack.confirm(y)
    excess, allowed = given["dense"]
    assert allowed >= error + UNIT * np.abs(excess.diagonal()).max()
    D, D_error, B, B_error, _ = given["sparse"]
    np.testing.assert_allclose(D - B @ B.T, excess, atol=1e-12 * np.abs(excess).max())
    assert (D_error >= 2 * UNIT * abs(D).sum(axis=1)).all() and D_error.min() > 0
    assert (B_error >= 8 * UNIT * np.linalg.norm(B, axis=1)).all()


@pytest.mark.parametrize("length", [1 - 1e-4, 1 + 1e-4])
@pytest.mark.parametrize("row", range(7))
def test_the_objective_pays_for_a_row_that_is_not_of_unit_length(row, length):
    H, W, V = solved("plain").primal
    point = Primal(H * np.where(np.arange(7) == row, length, 1)[:, None], W, V)
    value, losses = bounds.objective_above(BASE, point)
    assert value >= ExactProblem(BASE).upper_bound(point, relaxed=False)
    # Each margin gains twice the error of the row's squared length.
    assert losses.max() >= bounds.terms_above(BASE, point)[1].max() + 3.9e-4
    assert value >= (1 + 3.9e-4) * bounds.terms_above(BASE, point, 3.9e-4)[0]


@pytest.mark.parametrize("seed", range(8))
def test_a_sum_of_squares_alone_is_rounded_up(seed):
    """With every margin met, only |V|^2 is left, and only the sum's own allowance covers it."""
    problem = Problem(np.zeros((1, 1)), [0], beta=0.3, gamma=0.7)
    V = np.random.default_rng(seed).random((2, 1)) + np.array([[1e6], [0]])
    value = bounds.terms_above(problem, Primal(np.ones((1, 1)), np.zeros((1, 1)), V))[0]
    truth = Fraction(0.3) * Fraction(0.7) / 2 * (exact(V) ** 2).sum()
    assert 8 * UNIT * truth <= Fraction(value) - truth <= 64 * UNIT * truth


def test_a_weighted_loss_is_rounded_up_and_a_weight_of_zero_removes_even_an_overflow():
    weighted = bounds._weighted(np.array([1 / 3, np.inf]), np.array([0.1, 0.0]))
    assert Fraction(weighted[0]) > Fraction(1 / 3) * Fraction(0.1) and weighted[1] < 1e-100


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.filterwarnings("ignore:overflow")
def test_rows_of_any_length_are_normalised(size):
    H, W, V = solved("plain").primal
    np.testing.assert_allclose(bounds.feasible_point(Primal(size * H, W, V)).H[:, :1], H[:, :1])


def test_scaled_multipliers_move_that_share():
    slack = Slack(BASE, ROLL, np.roll(BASE.Y, 1, axis=1), np.ones((7, 7)))
    half = slack.scaled(0.5)
    for name in ("L", "C", "P"):
        np.testing.assert_allclose(getattr(half, name), getattr(slack, name) / 2)


@pytest.mark.parametrize("large", [False, True])
def test_a_recheck_repeats_the_bound_exactly(large, request):
    dual = solved("plain").dual
    if large:
        request.getfixturevalue("as_if_large")
    lower, kept = certificate.lower_bound(BASE, dual._replace(y=dual.y - 1e-4))
    np.testing.assert_array_equal(certificate.lower_bound(BASE, kept)[1].y, kept.y)
    assert lower > 0


def test_the_error_of_the_data_term_grows_as_alpha_falls():
    slack = Slack(BASE.replace(alpha=1e-9), ROLL, BASE.Y, np.zeros((7, 7)))
    own = BASE.data.dual_gram(slack.L)[1] / (2 * slack.problem.a)
    assert slack.formed()[1] >= own + 4 * UNIT * np.trace(slack.matrix)


def test_a_priors_error_is_paid_for_in_both_proofs(as_if_large, monkeypatch):
    slack = Slack(PROBLEMS["options"], *solved("options").dual[:3])
    slack._prior_error = np.arange(7.0)
    given = []
    monkeypatch.setattr(slacks, "proves_dominance", lambda *words: given.extend(words))
    slack.confirm(np.ones(7))
    assert slack.formed()[1] >= 6 and (given[1] >= np.arange(7)).all()


def test_the_norm_of_a_kernels_weights_is_rounded_up():
    """W nearly cancels, so that the kernel's radius outweighs every other allowance."""
    problem = Problem.from_kernel(np.ones((2, 2)), [0, 1], alpha=1e9)
    W = np.array([[1e6], [-1e6]])
    value = bounds.terms_above(problem, Primal(np.ones((2, 1)), W, np.zeros((2, 1))))[0]
    assert value >= 2 + problem.a / 2 * problem.data.radius * 4e12


def test_an_exactly_feasible_point_still_pays_for_the_rounding_of_its_check():
    point = Primal(np.ones((7, 1)), np.zeros((2, 1)), np.zeros((3, 1)))
    value, losses = bounds.objective_above(BASE, point)
    assert losses.min() >= 4 * UNIT
    assert value >= (1 + 32 * UNIT) * bounds.terms_above(BASE, point, 4 * UNIT)[0]


def test_a_point_that_only_its_class_multipliers_involve_is_in_use():
    Lambda = BASE.Y.copy()
    Lambda[-1] = np.roll(Lambda[-1], 1)  # one of its three entries stays as it was
    used = bounds._in_use(BASE, sparse.eye_array(7), Lambda, sparse.csr_array((7, 7)))
    assert BASE.labelled[-1] in used
