"""The interior-point method: its linear algebra, its working set, and its endings."""

import numpy as np
import pytest

from cvx2 import NotCertifiedWarning, Problem, fast, oracle, solve
from cvx2.fast.interior import method, newton, steering, working_set
from cvx2.fast.interior.lifted import Lifted
from cvx2.fast.interior.operator import Operator
from cvx2.fast.interior.schur import Schur
from cvx2.fast.interior.step import take_step
from cvx2.fast.settings import Routes
from cvx2.testing.instances import ladder
from cvx2.two_layer.coordinates import Coordinates
from tests.two_layer.support import assert_certified, assert_overlap, blobs


def phases(solution):
    return [row.phase for row in solution.history]


@pytest.fixture
def steps(monkeypatch):
    """Those that a solve takes."""
    taken = []

    def noted(*arguments):
        taken.append(take_step(*arguments))
        return taken[-1]

    monkeypatch.setattr(method, "take_step", noted)
    return taken


@pytest.mark.parametrize("t", [4, 36])  # either side of the switches to sparse products and tiles
@pytest.mark.parametrize("form", ["plain", "careful", "single"])
@pytest.mark.parametrize("joined", [0, 9])
def test_the_factor_solves_the_system_of_the_operator(t, form, joined):
    rng = np.random.default_rng(t)
    lifted = Lifted(Coordinates(blobs(t, m=3)))
    base = lifted.base @ rng.standard_normal((lifted.order, lifted.order)) / lifted.order
    count = len(lifted.rows.c)
    w, own = rng.random((2, count)) + 0.5
    shared = np.append(rng.random(lifted.groups) + 0.5, 0)
    A = Operator(base, lifted.rows)
    member = lifted.rows.group[:, None] == np.arange(len(shared))
    image = A(A.adjoint(w)) + own * w + member @ (shared * (w @ member))

    first = Operator(base, lifted.rows.take(np.arange(count - joined)))
    options = {"careful": form == "careful", "single": form == "single"}
    schur = Schur(first, own[: count - joined], shared, **options)
    if joined:
        schur.border(A, lambda _: own[-joined:])
    np.testing.assert_allclose(schur.solve(image), w, rtol=1e-3 if form == "single" else 1e-9)
    schur.refactor_by_qr(A, own)
    np.testing.assert_allclose(schur.solve(image), w, rtol=1e-3 if form == "single" else 1e-9)


@pytest.mark.parametrize("loss", ["hinge", "squared"])
def test_a_full_step_meets_every_linear_condition_even_of_rows_that_joined(loss):
    problem = blobs(12, m=3)
    if loss == "squared":
        problem = Problem(problem.X, np.tanh(problem.X[:, 0]), loss=loss, gamma=3)
    lifted = Lifted(Coordinates(problem))
    start = method.first_point(lifted, working_set.WorkingSet(lifted, 0), None)
    system = newton.NewtonSystem(lifted, start, single=False)
    system.add_rows(np.setdiff1d(np.arange(len(lifted.rows.c)), start.working)[::5])
    working, T, _, x, z, y = system.point
    d = system.solve(np.zeros(T.shape), np.zeros(len(x)), refine=True)

    A = Operator(lifted.base @ T, lifted.rows.take(working))
    w = np.concatenate([y + d.y, (z + d.z)[lifted.groups :]])
    losses, slacks = np.split(x + d.x, [lifted.groups])
    reached = A(system.Lam + d.G) - np.append(losses, 0)[A.rows.group]
    reached[lifted.equalities :] += slacks
    reached[lifted.t : lifted.equalities] -= (
        lifted.dual_regularisation * w[lifted.t : lifted.equalities]
    )
    np.testing.assert_allclose(reached, A.rows.rhs, atol=1e-9)
    np.testing.assert_allclose(lifted.scaled_cost(T) + A.adjoint(w), system.Lam + d.S, atol=1e-9)
    used = np.bincount(A.rows.group, w, lifted.groups + 1)[:-1]
    np.testing.assert_allclose(used + (z + d.z)[: lifted.groups], lifted.loss_cost, atol=1e-9)


def test_a_small_problem_takes_few_steps_on_few_rows_and_no_admm(steps):
    solution = fast.solve(ladder(40), tol=1e-7)
    assert set(phases(solution)) == {"interior"} and len(steps) <= 25
    sizes = [len(step.point.working) for step in steps]
    assert sizes[0] < max(sizes) < 12 * 40 and sizes[-1] < max(sizes)  # of 2,400 rows


def test_the_order_of_the_points_does_not_matter_even_to_a_rough_answer():
    problem = blobs(16, n=2, alpha=0.05, beta=5.0)
    order = np.random.default_rng(0).permutation(16)
    N = fast.solve(problem, tol=0.05).N
    np.testing.assert_allclose(fast.solve(problem.subset(order), tol=0.05).N, N[order][:, order])


def test_the_working_set_gives_the_optimum_of_all_the_rows(steps):
    problem = blobs(24, n=2, alpha=0.05, beta=5.0)
    partial = fast.solve(problem, tol=1e-7)
    assert (steps[-1].system.A.rows.minus < 24).any() and partial.dual.P.sum() > 0.01
    whole = solve(problem, tol=1e-7, routes=Routes(all_rows=1000))
    assert_overlap(partial, whole, oracle.solve(problem))
    assert len(steps[-1].point.working) == 24 + 12 + 24 * 23 * 3 // 2


@pytest.mark.parametrize("option", ["none", "softmax", "squared", "weights", "prior"])
def test_an_iterate_of_admm_saves_steps(option, steps):
    problem = ladder(30, seed=1)
    changes = {
        "softmax": {"loss": "softmax"},
        "squared": {"y": 50 * problem.X[:, 0], "loss": "squared", "gamma": 4e-3, "n_classes": None},
        "weights": {"sample_weight": 1 + np.arange(30) % 4, "class_weight": [1, 2, 0.5]},
        "prior": {"affinity": np.eye(30, k=1) / 9 + np.eye(30, k=-1) / 9},
    }
    problem = problem.replace(**changes.get(option, {}))
    cold = fast.solve(problem, tol=1e-6)
    from_nothing = len(steps)
    warm = solve(problem, tol=1e-6, routes=Routes(few_rows=0, largest_active_set=0.0))
    assert 0 < len(steps) - from_nothing <= from_nothing - 3
    assert_overlap(cold, warm)


def test_a_jammed_step_goes_back_with_all_of_its_rows(monkeypatch, steps):
    jammed = property(lambda _: len(steps) == 12)
    monkeypatch.setattr(steering.Steering, "is_jammed", jammed)
    solution = fast.solve(ladder(30), tol=1e-7)
    assert steps[12].system.complementarity >= 30 * steps[11].point.complementarity
    assert set(steps[11].point.working) <= set(steps[-1].point.working)
    assert set(phases(solution)) == {"interior"}


def test_after_a_breakdown_the_last_step_is_certified_and_admm_is_tried(monkeypatch, steps):
    noted = method.take_step

    def breaking(*arguments):
        if len(steps) == 9:
            raise np.linalg.LinAlgError
        return noted(*arguments)

    monkeypatch.setattr(method, "take_step", breaking)
    solution = fast.solve(ladder(20), tol=1e-4)
    assert phases(solution)[:10] == ["interior"] * 9 + ["multipliers"]
    assert solution.history[9].gap < solution.history[8].gap / 3  # which one round cannot do
    assert_certified(solution)


def test_a_gap_that_admm_cannot_narrow_is_left_as_it_is():
    with pytest.warns(NotCertifiedWarning, match="stalled"):
        solution = fast.solve(ladder(12), tol=1e-17)
    assert "multipliers" not in phases(solution) and solution.gap < 1e-9


def test_a_solve_that_is_stopped_certifies_its_last_step():
    with pytest.warns(NotCertifiedWarning, match="interrupted"):
        solution = fast.solve(ladder(20), tol=1e-9, callback=lambda row: row.iteration == 11)
    assert solution.history[-1].phase == "end" and solution.gap < solution.history[-2].gap / 30
