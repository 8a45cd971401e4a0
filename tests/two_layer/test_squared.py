"""The squared loss: its certificate, both phases, the reference, its files and its refusals."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import cvx2
from cvx2 import InputError, Problem, check, fast, oracle
from cvx2.certificate import lower_bound
from cvx2.checking import check_subgradient, diagnose, prove, subgradient
from cvx2.exchange import write_problem
from cvx2.fast.reduction import duplicates
from cvx2.fast.settings import Routes
from cvx2.rounding import best_network
from cvx2.testing import check_solver, problems
from cvx2.testing.failures import as_code
from reference import literal
from tests.soak import regimes, trials
from tests.two_layer.support import assert_agree, assert_certified, assert_overlap, blobs

EXAMPLES = settings().max_examples
FIXTURES = Path(__file__).parents[1] / "fixtures"
any_gap = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")  # gaps are asserted


def example(t, **options):
    """Two targets, on every other point."""
    base = blobs(t)
    Y = np.column_stack([np.tanh(2 * base.X[:, 0]), base.X[:, 1] + 1])
    Y[base.y < 0] = np.nan
    return Problem(base.X, Y, loss="squared", **options)


@any_gap
@given(problems(squared=True, options=True))
def test_a_solution_is_what_it_says_in_exact_arithmetic(problem):
    solution = fast.solve(problem, tol=1e-6)
    assert_certified(solution)
    proof = prove(solution)
    assert proof and solution.lower_bound <= proof.lower_bound <= proof.objective
    assert proof.objective <= solution.objective
    assert check(problem, solution.N, solution=solution)


@any_gap
@pytest.mark.slow
@settings(max_examples=EXAMPLES // 2)
@given(problems(min_points=17, max_points=20, squared=True, options=True))
def test_both_phases_meet_the_oracle(problem):
    solution = fast.solve(problem, tol=1e-6)
    assert solution.gap <= 1e-6
    assert_agree(solution, oracle.solve(problem, tol=1e-4))


@pytest.mark.parametrize("method", fast.METHODS)
def test_the_literal_statement_has_the_same_value(method):
    weights = {"sample_weight": np.linspace(0.5, 2, 7), "affinity": (1 - np.eye(7)) / 30}
    problem = example(7, k=2, gamma=3, beta=0.4, **weights)
    given = problem.settings | weights
    stated = literal.problem_20(problem.X, problem.y, given.pop("n_classes"), **given).solve()
    assert fast.solve(problem, tol=1e-4, method=method).objective == pytest.approx(stated, 2e-4)


def test_one_point_is_ridge_regression():
    problem = Problem([[1.0]], [3.0, 4.0], loss="squared", beta=1.5, gamma=2)
    solution = fast.solve(problem, tol=1e-9)
    assert solution.objective == pytest.approx(2 * 25 * 1.5 / (2 * 2.5), 1e-8)
    np.testing.assert_allclose(solution.scores, [[3 / 2.5, 4 / 2.5]], rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_targets_units_trade_against_gamma(unit):
    problem = example(30)
    other = problem.replace(y=unit * problem.y, gamma=unit**-2)
    assert_overlap(fast.solve(problem, tol=1e-6), fast.solve(other, tol=1e-6))


def test_targets_of_zero_are_certified_at_once():
    problem = Problem(np.eye(3), [0, 0, np.nan], loss="squared")
    solution = fast.solve(problem, tol=1e-9)
    assert solution.status == "optimal" and solution.objective < 1e-12
    assert prove(solution) and check(problem, solution.N) and check(problem, np.eye(3)).wrong


def test_no_multipliers_pass_the_optimum():
    problem, rng = example(8, sample_weight=np.linspace(0.1, 3, 8)), np.random.default_rng(0)
    solution = fast.solve(problem, tol=1e-9)
    for size in np.geomspace(1e-9, 1e3, 60):
        Lambda = solution.dual.Lambda + size * rng.standard_normal(problem.Y.shape)
        value = lower_bound(problem, solution.dual._replace(Lambda=Lambda))[0]
        assert solution.lower_bound - 300 * size <= value <= solution.objective


@pytest.mark.parametrize(("seed", "regime"), list(enumerate(regimes.REGIMES)))
def test_no_bound_or_verdict_is_false_on_bad_scales(seed, regime):
    for result in trials.two_layer(seed, regime, options=seed % 2, squared=True):
        assert not result.false_bounds + result.false_verdicts


def test_the_first_phase_alone_reaches_three_digits(monkeypatch):
    monkeypatch.setattr("cvx2.fast.budget.interior_bytes", lambda *_: np.inf)
    assert_overlap(fast.solve(problem := example(24)), oracle.solve(problem))


def test_equal_points_are_merged_only_if_their_targets_are_equal():
    X, y = np.ones((20, 1)), np.tile([0.5, 2, np.nan, 0.5], 5)
    problem = Problem(X, y, loss="squared")
    assert duplicates.merger(problem, Routes()).part.f.tolist() == [10, 5, 5]
    assert_overlap(fast.solve(problem, tol=1e-7), oracle.solve(problem))


def test_a_warm_start_needs_the_same_kind_of_target():
    problem, earlier = example(30), fast.solve(example(30).subset(np.arange(24)))
    assert_overlap(fast.solve(problem, warm_start=earlier), fast.solve(problem))
    with pytest.raises(InputError, match="kind of target"):
        fast.solve(blobs(30), warm_start=earlier)


def test_the_kit_knows_the_loss():
    problem = example(8)
    N = (fast.solve(problem).N + np.eye(8)) / 2
    assert check_subgradient(problem, N, subgradient(problem, N))
    doubled = fast.solve(problem.replace(gamma=2, beta=0.5), tol=1e-8).N
    assert "half left off the squared loss" in [each.mistake for each in diagnose(problem, doubled)]
    only = {"options": "squared", "cases": "squared/*", "random_cases": 0}
    assert check_solver(lambda p: fast.solve(p, tol=1e-7).N, **only)


@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
@pytest.mark.parametrize("problem", [example(6), Problem([[1.0]], [3, 4], loss="squared")])
def test_a_problem_keeps_its_unlabelled_rows_in_each_format(problem, suffix, tmp_path):
    problem.save(path := tmp_path / f"problem.{suffix}")
    assert as_code(cvx2.load(path)) == as_code(problem) == as_code(eval(as_code(problem)))
    if suffix == "json":
        json.loads(path.read_text(), parse_constant=pytest.fail)  # NaN is no JSON


def test_a_stored_solution_opens_with_its_bracket():
    stored = cvx2.load(FIXTURES / "solution-v2-squared.npz")
    assert stored.status == "optimal" and check(example(6), stored.N, solution=stored)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        ([[1, np.nan], [0, 0]], {}, "NaN in part"),
        ([np.nan, np.nan], {}, "no labelled point"),
        ([1, np.inf], {}, "infinity"),
        ([1, 2, 3], {}, "shape"),
        ([1, 1e40], {}, "rescale"),
        ([1, 2], {"n_classes": 2}, "n_classes"),
        ([1, 2], {"class_weight": "balanced"}, "needs classes"),
    ],
)
def test_bad_targets_are_refused(y, options, words):
    with pytest.raises(InputError, match=words):
        Problem(np.eye(2), y, loss="squared", **options)


def test_what_needs_the_hinge_says_so(tmp_path):
    with pytest.raises(InputError, match="no linear SDP"):
        write_problem(example(4), tmp_path / "problem.dat-s")
    with pytest.raises(InputError, match="cannot take loss"):
        best_network(example(4))
