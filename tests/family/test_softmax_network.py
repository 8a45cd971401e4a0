"""The softmax network's relaxation, its certificate, its networks and its classifier."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.datasets import make_circles

import cvx2
from cvx2 import InputError, SizeError, family
from cvx2.family import SoftmaxNetworkClassifier, SoftmaxNetworkProblem
from cvx2.family.softmax_network.lagrangian import NetworkLagrangian, SmoothedNetworkLoss
from cvx2.family.softmax_network.network import local_search, rounded
from cvx2.fast.first_order.split import JointSplit
from cvx2.fast.first_order.start import cold_start
from cvx2.testing import problems
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.terms import Primal
from reference.family import softmax_network as reference
from tests.family import support
from tests.fast.test_gradients import assert_gradient
from tests.soak import exact, trials
from tests.soak.regimes import REGIMES

EXAMPLES = settings().max_examples


def informative(most, **limits):
    return problems(model="softmax-network", max_points=most, degenerate=False, **limits)


def stated(problem):
    return problem.X, problem.y, problem.n_classes


def weights(problem):
    return problem.alpha, problem.beta, problem.gamma


def test_the_solver_the_statement_and_the_certificate_agree():
    beats_trivial = []

    @given(informative(9, kernels=False))
    def agree(problem):
        claimed = reference.relaxation(*stated(problem), *weights(problem)).solve()
        solution = support.assert_agrees_with_oracle(problem, claimed)
        trivial = problem.upper_bound(problem.trivial()[0])[0]
        beats_trivial.append(solution.objective < 0.999 * trivial)

    agree()
    # On a few draws the trivial point is optimal. The rest must show that the solver did something.
    assert np.mean(beats_trivial) >= 0.8


@pytest.mark.slow
@given(informative(6, kernels=False))
def test_the_bound_is_below_the_best_network_over_all_partitions(problem):
    solution = cvx2.solve(problem, tol=1e-4)
    values = {
        tuple(units): reference.network(*stated(problem), units, *weights(problem)).solve()
        for units in reference.partitions(problem.t)
    }
    assert solution.lower_bound <= min(values.values()) * (1 + 1e-8)
    network = rounded(solution, None, np.random.default_rng(0))
    in_order = np.unique(network.units, return_index=True)[1].argsort().argsort()[network.units]
    assert network.objective == pytest.approx(values[tuple(in_order)], rel=1e-5)


def test_there_are_as_many_partitions_as_bell_counted():
    assert [len({*map(tuple, reference.partitions(t))}) for t in range(1, 7)] == [
        1,
        2,
        5,
        15,
        52,
        203,
    ]


@given(informative(8, kernels=False), st.integers(1, 4), support.generators)
def test_a_network_is_feasible_and_with_two_units_costs_what_it_does_there(problem, width, rng):
    network = local_search(problem, rng.integers(width, size=problem.t))
    H = np.eye(network.V.shape[1])[network.units]
    relaxed = problem.upper_bound(Primal(H, network.W, network.V))[0]
    assert relaxed <= network.objective * (1 + 1e-9)
    assert H.shape[1] > 2 or relaxed == pytest.approx(network.objective, rel=1e-9)


@given(problems(model="softmax-network", max_points=7), support.generators)
def test_both_bounds_hold_in_exact_arithmetic_for_any_witnesses(problem, rng):
    """The solution's are disturbed so that they leave their sets, by much or by a rounding."""
    solution = cvx2.solve(problem, tol=1e-3)
    size = rng.choice([0, 1e-15, 1e-4, 0.3])
    primal, dual = (
        type(witness)(*(part + size * rng.standard_normal(part.shape) for part in witness))
        for witness in (solution.primal, solution.dual)
    )
    truth = exact.SoftmaxNetwork(problem)
    upper, point = problem.upper_bound(primal)
    assert truth.upper(point) <= Fraction(upper) <= truth.upper(point) * Fraction(1 + 1e-9)
    assert problem.bound(dual) <= solution.objective
    if size < 1e-10:  # the exact bound moves other multipliers onto their sets in its own way
        assert 0 <= truth.lower(dual) - Fraction(problem.bound(dual)) <= 1e-9 * upper


@pytest.mark.parametrize("seed", range(len(REGIMES)))
def test_the_soak_finds_nothing_in_any_regime(seed):
    for result in trials.softmax_network(seed, REGIMES[seed]):
        assert not result.false_bounds and not result.false_verdicts


@given(informative(8), support.generators)
def test_the_smoothed_lagrangians_gradient(problem, rng):
    coordinates = Coordinates(problem.terms)
    start = cold_start(coordinates, rng)
    G = NetworkLagrangian(SmoothedNetworkLoss(coordinates, start), JointSplit(start.P), None)
    Z = rng.standard_normal(start.Z.shape)
    G.prepare(G.normalised(Z))
    assert_gradient(G, Z + 0.1 * rng.standard_normal(Z.shape), rng)


@given(informative(8), st.integers(1, 6))
def test_a_solve_that_stops_early_has_a_true_bracket(problem, rounds):
    support.assert_early_stops_are_valid(problem, rounds)


def test_one_point_has_only_its_second_layer():
    problem = SoftmaxNetworkProblem([[1.0]], [0])
    expected = cvx2.solve(problem.terms, tol=1e-7).objective
    support.assert_agrees_with_oracle(problem, expected)


X, Y = make_circles(80, noise=0.05, factor=0.4, random_state=0)
PARTLY = np.where(np.arange(80) < 50, Y, -1)


def test_the_classifier_learns_rings_and_its_numbers_are_its_networks():
    model = SoftmaxNetworkClassifier().fit(X, PARTLY)
    assert model.score(*make_circles(300, noise=0.05, factor=0.4, random_state=1)) > 0.95
    assert (model.transduction_ == Y).mean() > 0.95
    first = log_softmax(model.solution_.problem.X @ model.W_, axis=1)[np.arange(80), model.units_]
    second = log_softmax(model.V_, axis=0)[Y[:50], model.units_[:50]]
    penalties = (0.01 * (model.W_**2).sum() + (model.V_**2).sum()) / 2
    assert model.objective_ == pytest.approx(penalties - first.sum() - second.sum())
    assert 0 < model.lower_bound_ == model.solution_.lower_bound <= model.objective_


def test_the_best_width_has_a_lower_objective_and_a_given_one_is_kept():
    usual, best, three = (
        SoftmaxNetworkClassifier(n_units=n).fit(X, PARTLY) for n in ("auto", "best", 3)
    )
    assert best.objective_ < usual.objective_ and best.objective_ <= three.objective_
    assert three.V_.shape[1] <= 3 < usual.V_.shape[1]
    for bad in ("widest", 0, 2.5):
        with pytest.raises(InputError, match="n_units"):
            SoftmaxNetworkClassifier(n_units=bad).fit(X, PARTLY)


def test_it_takes_a_frame_with_words_and_blank_labels_and_samples_the_unlabelled():
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "side": np.where(X[:, 0] > 0, "r", "l")})
    labels = np.array(["out", "in", None])[PARTLY]
    model = SoftmaxNetworkClassifier(max_unlabelled=10).fit(frame, labels)
    assert len(model.train_indices_) == 60 and [*model.classes_] == ["in", "out"]
    assert len(model.transduction_) == 80 and model.score(frame, labels) > 0.9


def test_too_many_labelled_rows_are_refused_at_once():
    with pytest.raises(SizeError, match="1500"):
        SoftmaxNetworkClassifier().fit(np.zeros((1501, 1)), np.arange(1501) % 2)


@pytest.mark.slow
def test_scikit_learns_checks():
    support.assert_passes_scikit_learns_checks(family.SoftmaxNetworkClassifier(unlabelled=None))
