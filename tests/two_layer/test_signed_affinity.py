"""An affinity with entries of either sign, in every part that takes a problem."""

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

import cvx2
from benchmarks.common import sample
from cvx2 import InputError, Problem, check, checking, exchange, fast, oracle
from cvx2.fast.settings import Routes
from cvx2.testing import problems
from cvx2.two_layer.slack import confirms_sparsely
from reference import literal
from tests.fast.routes import ROUTES
from tests.two_layer.support import assert_certified, assert_overlap, blobs
from tests.two_layer.test_options import objective_by_loops

signed = problems(options=["signed_affinity"], degenerate=False, max_points=9)


def example(t, k=2):
    rng = np.random.default_rng(t)
    A = np.triu(rng.standard_normal((t, t)) * (rng.random((t, t)) < 4 / t), 1) / 3
    return blobs(t, m=3, k=k, affinity=A + A.T)


@given(signed)
def test_the_bracket_holds_cvxpys_value_and_is_exact(problem):
    solution = fast.solve(problem, tol=1e-6)
    assert_overlap(solution, oracle.solve(problem, tol=1e-4))
    assert solution.objective == pytest.approx(objective_by_loops(problem, *solution.primal), 1e-6)
    proof = checking.prove(solution)
    assert solution.lower_bound <= proof.lower_bound <= proof.objective <= solution.objective
    assert check(problem, solution.N, tol=1e-5).optimal


def test_the_literal_statement_and_both_methods_agree():
    problem = example(7)
    settings = problem.settings
    value = literal.problem_20(problem.X, problem.y, settings.pop("n_classes"), **settings).solve()
    solution = fast.solve(problem, tol=1e-7)
    assert solution.objective == pytest.approx(value, rel=1e-6)
    assert_overlap(solution, fast.solve(problem, method="admm"))


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_same_optimum(route):
    routes, tol = ROUTES[route]
    problem = example(14)
    assert_overlap(cvx2.solve(problem, tol=tol, routes=routes), fast.solve(problem, tol=1e-7))


def test_a_pair_that_is_pushed_apart_shares_no_unit():
    plain = blobs(12)
    i, j = np.unravel_index(np.triu(fast.solve(plain).N, 1).argmax(), (12, 12))
    A = sparse.coo_array(([-50.0, -50.0], ([i, j], [j, i])), shape=(12, 12))
    assert fast.solve(plain.replace(affinity=A), tol=1e-6).N[i, j] < 1e-6


def test_a_small_push_on_every_pair_is_solved_by_admm():
    problem = blobs(120, affinity=(np.eye(120) - 1) * 1e-3)
    solution = cvx2.solve(problem, tol=0.03, routes=Routes(rounds=40))
    assert_certified(solution)


def test_an_answer_that_ignores_the_signs_is_wrong_and_is_named():
    problem = example(9)
    N = fast.solve(problem.replace(affinity=problem.affinity.maximum(0)), tol=1e-7).N
    assert check(problem, N).wrong
    assert any("negative entries left out" in str(each) for each in checking.diagnose(problem, N))


def test_f_is_right_where_n_has_negative_entries():
    problem = example(8, k=1)
    A = problem.affinity.toarray()
    H = np.random.default_rng(0).standard_normal((8, 8)) / 8**0.5
    for N in (H @ H.T, np.eye(8) + A / np.abs(np.linalg.eigvalsh(A)).max()):
        expected = checking.objective(problem.replace(affinity=None), N) + (A.clip(0) - A * N).sum()
        assert checking.objective(problem, N) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
def test_files_keep_the_signs(suffix, tmp_path):
    problem = example(6)
    problem.save(tmp_path / f"p.{suffix}")
    assert (cvx2.load(tmp_path / f"p.{suffix}").affinity != problem.affinity).nnz == 0


def test_both_exported_forms_have_the_objective_of_the_solution():
    problem = example(6)
    solution = fast.solve(problem, tol=1e-7)
    plain = problem.replace(affinity=None)
    N = solution.N / problem.k
    A = problem.affinity.toarray()
    cost = (A.clip(0) - A * N).sum()
    form = exchange.conic_form(problem)
    added = form.blocks(form.c - exchange.conic_form(plain).c)[0][:6, :6]
    assert np.vdot(added, N) == pytest.approx(cost)
    assert exchange.lmi_form(problem).constant == pytest.approx(A.clip(0).sum())


def test_a_large_problem_is_confirmed_densely(monkeypatch):
    for module in ("two_layer.bounds", "two_layer.slack", "fast.workspace"):
        monkeypatch.setattr(f"cvx2.{module}.DENSE_ORDER", 2)
    problem = example(40)
    assert confirms_sparsely(problem.replace(affinity=abs(problem.affinity)))
    assert not confirms_sparsely(problem)
    routes = Routes(few_rows=0, sparse_from=0, eigenvalue_up_to=0)
    assert_certified(cvx2.solve(problem, tol=0.05, routes=routes))


def test_dropping_n_at_least_0_is_refused():
    with pytest.raises(InputError, match="negative affinity"):
        fast.solve_relaxed(Problem(np.eye(2), [0, 1], affinity=np.eye(2) - 1))


@pytest.mark.slow
def test_the_interior_point_waits_for_thousands_of_pairs_to_join():
    """Over half of N is 0 at this optimum. Its first steps are tiny, as those pairs are missing."""
    problem = sample(100, seed=100).replace(affinity=(np.eye(100) - 1) / 200)
    assert_certified(fast.solve(problem, tol=1e-6))
