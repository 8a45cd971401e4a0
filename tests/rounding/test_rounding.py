from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from cvx2 import CVX2Classifier, InputError, LOC2Classifier, Problem, fast
from cvx2.rounding import round_solution, train_local
from cvx2.rounding.network import Alternation, _swaps
from tests.estimators.data import hidden, xor

X, TRUTH = xor(24)
Z = np.column_stack([X, np.ones(24)])
Y = hidden(TRUTH, 16)


def point_cost(problem, j, phi, psi, V):
    """Losses (4) and (3) for one point, as printed."""
    cost = max(1 - phi + psi * phi.sum() - phi @ psi)
    if problem.y[j] >= 0:
        y = np.eye(problem.n_classes)[problem.y[j]]
        cost += problem.gamma * max(1 - y + V @ phi - y @ V @ phi)
    return cost


def best_for_codes(problem, Phi):
    """(2) for fixed codes, by a general solver."""
    W = cp.Variable((problem.X.shape[1], Phi.shape[1]))
    V = cp.Variable((problem.n_classes, Phi.shape[1]))
    Psi, B = problem.X @ W, Phi[problem.labelled] @ V.T
    first = cp.sum(cp.max(1 - Phi + problem.k * Psi, axis=1)) - cp.sum(cp.multiply(Phi, Psi))
    second = cp.sum(cp.max(1 - problem.Y + B, axis=1)) - cp.sum(cp.multiply(problem.Y, B))
    first += problem.alpha / 2 * cp.sum_squares(W)
    second += problem.beta / 2 * cp.sum_squares(V)
    return cp.Problem(cp.Minimize(first + problem.gamma * second)).solve("CLARABEL")


@pytest.mark.parametrize(("h", "k"), [(4, 1), (6, 2), (12, 4), (2, 2)])
def test_a_network_is_feasible_optimal_for_its_codes_and_above_the_bound(h, k):
    problem = Problem(Z, Y, alpha=0.3, beta=0.5, gamma=2.0, k=k)
    solution = fast.solve(problem)
    local = train_local(problem, n_units=h, n_starts=2).bounded_by(solution)
    for network in (round_solution(solution, n_units=h), local):
        Phi, W, V = network.Phi.astype(float), network.W, network.V
        assert Phi.shape == (24, h) and (Phi.sum(axis=1) == k).all()
        losses = sum(point_cost(problem, j, Phi[j], Z[j] @ W, V) for j in range(24))
        assert network.objective == pytest.approx(losses + 0.15 * (W**2).sum() + 0.5 * (V**2).sum())
        assert network.objective == pytest.approx(best_for_codes(problem, Phi), rel=1.1e-3)
        assert network.objective >= network.lower_bound == solution.lower_bound
        assert network.gap == pytest.approx(1 - solution.lower_bound / network.objective)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_the_code_step_is_exact(k):
    problem, rng = Problem(Z, Y, gamma=0.7, k=k), np.random.default_rng(k)
    codes = [np.eye(5)[list(units)].sum(axis=0) for units in combinations(range(5), k)]
    steps = Alternation(problem)
    state = steps.fit_weights(rng.choice(codes, 24), 0.1)
    for j, phi in enumerate(steps.fit_codes(state)):
        costs = [point_cost(problem, j, code, state.responses[j], state.V) for code in codes]
        assert point_cost(problem, j, phi, state.responses[j], state.V) <= min(costs) + 2e-9


def test_swaps_reach_every_code_at_distance_one():
    found = _swaps(np.array([[0.0, 1, 0, 1]]), 2)[0]
    assert sorted(map(tuple, found)) == [(0, 0, 1, 1), (0, 1, 1, 0), (1, 0, 0, 1), (1, 1, 0, 0)]


def test_rounding_finds_the_optimum_of_a_problem_small_enough_to_enumerate():
    problem = Problem([[-2, 1], [-1.5, 1], [1, 1], [2, 1], [1.4, 1]], [0, -1, 1, -1, 1])
    every = (np.eye(2)[[0, *units]] for units in product(range(2), repeat=4))
    optimum = min(best_for_codes(problem, Phi) for Phi in every)
    network = round_solution(fast.solve(problem), n_units=2)
    assert network.objective == pytest.approx(optimum, rel=1.1e-3)


def test_kernels_and_unfactored_sparse_data_give_the_same_objective(monkeypatch):
    monkeypatch.setattr("cvx2.numerics.factors.MAX_SPARSE_FACTOR", 0)
    problems = (Problem(Z, Y), Problem.from_kernel(Z @ Z.T, Y), Problem(sparse.csr_array(Z), Y))
    values = [train_local(problem, n_units=4, n_starts=3).objective for problem in problems]
    assert values == pytest.approx([values[0]] * 3, rel=2e-3)


def test_the_best_start_is_kept():
    values = []
    network = train_local(Problem(Z, Y), n_starts=5, callback=lambda _, v: values.append(v))
    assert len(set(values)) > 1 and network.objective <= min(values) + 1e-9


def test_a_bound_from_another_problem_is_refused():
    network = train_local(Problem(Z, Y), n_starts=1)
    for other in (Problem(Z, Y, alpha=1.0), Problem(2 * Z, Y), Problem(Z, TRUTH)):
        with pytest.raises(InputError, match="another problem"):
            network.bounded_by(fast.solve(other, tol=0.5))


@pytest.mark.parametrize(("h", "k"), [(1, 1), (2, 3)])
def test_too_few_units_are_refused(h, k):
    with pytest.raises(InputError, match="n_units"):
        train_local(Problem(Z, Y, k=k), n_units=h)


def test_a_rounded_classifier_predicts_and_bounds_a_local_one():
    model = CVX2Classifier().fit(X, np.array(["no", "yes", None])[Y])
    rounded = model.round(n_units=4)
    new, truth = xor(100, seed=1)
    assert rounded.score(new, np.array(["no", "yes"])[truth]) >= 0.95
    assert (rounded.codes(new).sum(axis=1) == 1).all()
    assert rounded.objective_ >= rounded.network_.lower_bound == model.solution_.lower_bound
    local = LOC2Classifier(n_units=4).fit(X, Y).network_
    assert local.gap == 1 and 0 < local.bounded_by(model.solution_).gap < 1


def test_running_out_of_rounds_is_a_convergence_warning():
    with pytest.warns(ConvergenceWarning, match="max_rounds"):
        LOC2Classifier(n_starts=1, max_rounds=1).fit(*xor(100))
