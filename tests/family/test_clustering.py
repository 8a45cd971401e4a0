"""Convex clustering, under both losses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from cvx2 import InputError, family
from cvx2.core.solving import Incumbent
from cvx2.core.status import Monitor
from cvx2.family import ClusteringProblem, ConvexClustering, LogisticProblem, MulticlassProblem
from cvx2.family.clustering import barrier
from cvx2.family.clustering.problem import ClusteringDual, Factors
from reference.family import clustering as reference
from tests.family import support
from tests.family.support import generators, points, value, weights
from tests.soak import trials

KINDS = {"hinge": MulticlassProblem, "logistic": LogisticProblem}
losses = st.sampled_from(list(KINDS))
fewer = settings(max_examples=settings().max_examples // 2)


@st.composite
def problems(draw):
    X = draw(points(2, 9))
    return ClusteringProblem(
        X,
        n_clusters=draw(st.integers(2, min(4, len(X)))),
        loss=draw(losses),
        alpha=draw(weights),
        balance=draw(st.sampled_from([0.1, 0.02, 0.6])),
    )


def stripes(t):
    """Two long parallel bands, which k-means would cut across."""
    rng, y = np.random.default_rng(0), np.arange(t) % 2
    return np.column_stack([rng.uniform(-2, 2, t), y + 0.05 * rng.normal(size=t)]), y


@given(problems())
def test_the_fast_solver_agrees_with_the_oracle(p):
    claimed = reference.relaxation(p.X, p.alpha, p.lo, p.hi, p.loss).solve()
    support.assert_agrees_with_oracle(p, claimed)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_order_rounds_alone_agree_with_the_oracle(seed, monkeypatch):
    """The draws above are so small that under the hinge loss only the barrier runs."""
    monkeypatch.setattr(barrier, "candidates", None)
    monkeypatch.setattr("cvx2.family.clustering.solver._BARRIER_LAST", 0)
    X = np.random.default_rng(seed).normal(size=(13, 2 + seed))
    support.assert_agrees_with_oracle(
        ClusteringProblem(X, n_clusters=2 + seed % 2, alpha=3.0**seed)
    )


def test_they_agree_where_tightened_constraints_cost_more_than_the_tolerance():
    rng = np.random.default_rng(190)
    X = rng.normal(size=(7, rng.integers(1, 13))) * rng.choice([0.3, 1, 3])
    p = ClusteringProblem(X, n_clusters=4, loss="logistic", alpha=1.0, balance=0.6)
    support.assert_agrees_with_oracle(p)


def test_they_agree_on_an_optimum_near_zero():
    X = 3 * np.random.default_rng(6).normal(size=(2, 12))
    p = ClusteringProblem(X, n_clusters=2, loss="hinge", alpha=0.01, balance=0.6)
    claimed = reference.relaxation(p.X, p.alpha, p.lo, p.hi, p.loss).solve()
    assert support.assert_agrees_with_oracle(p, claimed).objective < 1e-4


@fewer
@given(problems(), st.integers(0, 3))
def test_an_early_stop_has_valid_bounds(problem, rounds):
    support.assert_early_stops_are_valid(problem, rounds)


@given(problems(), generators, st.integers(1, 9))
def test_any_factor_is_repaired_and_any_multipliers_bound_it(problem, rng, rank):
    t, n = problem.X.shape
    V = rng.normal(size=(t, rank)) + rng.uniform(0, 3)
    point = problem.feasible(Factors(V, rng.normal(size=(n, rank))))
    N = point.V @ point.V.T
    np.testing.assert_allclose(N.diagonal(), 1)
    assert N.min() >= -1e-12
    assert problem.lo - 1e-9 <= N.sum(axis=1).min() <= N.sum(axis=1).max() <= problem.hi + 1e-9
    dual = ClusteringDual(*rng.normal(size=(2, t, t)), *rng.normal(size=(2, t)))
    assert problem.bound(dual) <= problem.objective(point)


@fewer
@given(points(4, 6), losses, weights)
def test_at_a_labelling_the_objective_is_the_classifiers(X, loss, a):
    y = np.arange(len(X)) % 2
    solution = family.solve(KINDS[loss](X, y, alpha=a), tol=1e-7)
    point = Factors(solution.problem.Y, solution.primal)
    exact = ClusteringProblem(X, loss=loss, alpha=a, balance=0.5).upper_bound(point)[0]
    assert exact == pytest.approx(solution.objective)


@fewer
@given(points(6, 6), losses, weights)
def test_the_bound_is_below_every_balanced_labelling(X, loss, a):
    problem = ClusteringProblem(X, loss=loss, alpha=a)
    labellings = reference.balanced_labellings(6, 2, problem.lo, problem.hi)
    best = min(value(KINDS[loss](X, y, alpha=a), 1e-4) for y in labellings)
    assert family.solve(problem).lower_bound <= best + 1e-9


@fewer
@given(points(2, 9), weights)
def test_the_barrier_reaches_a_gap_of_a_millionth(X, a):
    assert family.solve(ClusteringProblem(X, alpha=a), tol=1e-6).status == "optimal"


@pytest.mark.parametrize("seed", range(2))
def test_the_first_order_rounds_agree_with_the_barrier(seed):
    X = np.random.default_rng(seed).normal(size=(14, 3))
    problem = ClusteringProblem(X, n_clusters=2 + seed % 2, alpha=10.0 ** (seed - 1))
    found, best = family.solve(problem, tol=support.AGREEMENT), Incumbent(problem, Monitor(1e-6))
    best.start()
    for candidate in filter(None, barrier.candidates(problem)):
        best.offer(*candidate)
        if best.bracket.gap < 1e-6:
            break
    assert found.lower_bound <= best.bracket.upper
    assert found.objective == pytest.approx(best.bracket.upper, support.AGREEMENT)


@pytest.mark.parametrize("loss", KINDS)
def test_the_estimator_finds_the_gap_between_stripes_and_extends_it(loss):
    X, y = stripes(140)
    model = ConvexClustering(loss=loss, alpha=0.1).fit(X[:40])
    assert adjusted_rand_score(y[:40], model.labels_) == 1
    assert adjusted_rand_score(y, model.predict(X)) == 1
    assert model.solution_.lower_bound <= model.loss_


@pytest.mark.parametrize(
    "setting", [{"n_clusters": 0}, {"n_clusters": 9}, {"loss": "l2"}, {"balance": 0}, {"alpha": -1}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        ConvexClustering(**setting).fit(stripes(8)[0])


@pytest.mark.slow
def test_an_iterate_that_leaves_the_logistic_domain_ends_the_rounds():
    results = trials.sibling(99, "column", "clustering, logistic")
    assert results and not any(each.false_bounds or each.false_verdicts for each in results)


@pytest.mark.slow
def test_scikit_learns_checks():
    support.assert_passes_scikit_learns_checks(ConvexClustering(tol=0.1))


@pytest.mark.slow
@pytest.mark.parametrize(("centred", "alpha"), [(False, 1.0), (True, 1e4)])
def test_the_logistic_loss_is_solved_on_unscaled_columns(centred, alpha):
    X = load_wine().data[np.random.default_rng(0).permutation(178)[:60]]
    problem = ClusteringProblem(X - centred * X.mean(axis=0), alpha=alpha, loss="logistic")
    assert family.solve(problem, tol=1e-2).status == "optimal"


@pytest.mark.parametrize(
    "X",
    [load_wine().data[::5], load_digits().data[:40], 8 * scale(load_wine().data)[::5]],
    ids=["wine", "digits", "large but even"],
)
def test_an_unscaled_table_is_certified(X):
    assert family.solve(ClusteringProblem(X)).status == "optimal"
