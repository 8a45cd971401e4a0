"""Softmax, weights and the prior: the problem, its certificate, its solvers and its files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logsumexp

import cvx2
from cvx2 import InputError, Problem, fast, oracle
from cvx2.certificate import Dual, Primal, lower_bound, upper_bound
from cvx2.checking import check_subgradient, diagnose, objective, prove, subgradient
from cvx2.exchange import conic_form, write_problem
from cvx2.fast import budget
from cvx2.fast.reduction import duplicates
from cvx2.fast.settings import Routes
from cvx2.rounding import round_solution, solve_exact, train_local
from cvx2.testing import problems
from cvx2.testing.failures import as_code
from reference import literal
from tests.two_layer.support import assert_agree, assert_certified, assert_overlap, blobs

EXAMPLES = settings().max_examples
FIXTURES = Path(__file__).parents[1] / "fixtures"
any_gap = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")  # gaps are asserted
generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def options_for(t):
    rng = np.random.default_rng(t)
    A = np.triu(rng.random((t, t)) * (rng.random((t, t)) < 4 / t), 1) / 5
    return {
        "loss": "softmax",
        "sample_weight": np.append(0.0, rng.uniform(0.2, 3, t - 1)),
        "class_weight": np.array([0.05, 2.0, 0.1]),
        "affinity": A + A.T,
    }


def example(t, names=Problem.OPTIONS):
    return blobs(t, m=3, k=2).replace(**{name: options_for(t)[name] for name in names})


each_and_all = pytest.mark.parametrize(
    "names", [*([name] for name in Problem.OPTIONS), Problem.OPTIONS], ids="+".join
)


def objective_by_loops(problem, H, W, V):
    responses = problem.data.matrix @ W
    total = problem.a / 2 * np.vdot(W, responses if problem.X is None else W)
    total += problem.gamma * problem.b / 2 * (V**2).sum()
    for j, label in enumerate(problem.y):
        f = 1 if problem.sample_weight is None else problem.sample_weight[j]
        total += f * max((responses[j] - H[j]) @ (h - H[j]) for h in H)
        if label >= 0:
            f *= 1 if problem.class_weight is None else problem.class_weight[label]
            leads = (V - V[label]) @ H[j]
            hinge = max(leads + (np.arange(len(V)) != label))
            total += problem.gamma * f * (logsumexp(leads) if problem.loss == "softmax" else hinge)
    A = problem.affinity
    return total + (0 if A is None else (A.toarray().clip(0) - A.toarray() * (H @ H.T)).sum())


@any_gap
@given(problems(options=True))
def test_a_solution_is_what_it_says_in_exact_arithmetic(problem):
    solution = fast.solve(problem, tol=1e-6)
    assert solution.gap <= 1e-6
    assert_certified(solution)
    assert solution.objective == pytest.approx(objective_by_loops(problem, *solution.primal), 1e-6)
    proof = prove(solution)
    assert proof and solution.lower_bound <= proof.lower_bound <= proof.objective
    assert proof.objective <= solution.objective


@any_gap
@settings(max_examples=EXAMPLES // 2)
@given(problems(min_points=17, max_points=20, options=True))
def test_both_phases_meet_the_oracle(problem):
    solution = fast.solve(problem, tol=1e-6)
    assert solution.gap <= 1e-6
    assert_agree(solution, oracle.solve(problem, tol=1e-4))


@each_and_all
def test_every_method_and_both_statements_agree(names):
    problem = example(18, names)
    solution, truth = fast.solve(problem, tol=1e-7), oracle.solve(problem, tol=1e-6)
    after_admm = cvx2.solve(problem, tol=1e-7, routes=Routes(few_rows=0))
    assert {"multipliers", "interior"} <= {row.phase for row in after_admm.history}
    assert solution.objective == pytest.approx(truth.objective, rel=1e-6)
    assert_overlap(solution, after_admm, truth, fast.solve(problem, method="admm", tol=3e-2))
    assert abs(solution.objective / fast.solve(example(18, ())).objective - 1) > 0.01

    small = example(6, names)
    given = small.settings
    value = literal.problem_20(small.X, small.y, given.pop("n_classes"), **given).solve()
    assert value == pytest.approx(fast.solve(small, tol=1e-7).objective, rel=1e-4)


@each_and_all
def test_the_first_phase_converges_alone(names, monkeypatch):
    monkeypatch.setattr(budget, "interior_bytes", lambda *_: float("inf"))
    assert_certified(fast.solve(example(30, names), tol=3e-3))


def test_a_lower_bound_that_comes_only_in_the_last_steps_is_waited_for():
    problem = Problem.load(Path(__file__).parents[1] / "fixtures" / "late-lower-bound.npz")
    assert all(len(fast.solve(problem, tol=1e-6, seed=seed).history) < 100 for seed in range(4))


@any_gap
@given(problems(max_points=8, options=True), generators)
def test_the_bounds_hold_for_any_witnesses(problem, rng):
    truth = fast.solve(problem, tol=1e-6)
    for size in (1e-9, 1e-5, 1e-2, 1.0):
        parts = (sparse.csr_array(p).toarray() if p.ndim == 2 else p for p in truth.dual)
        dual = Dual(*(part + size * rng.standard_normal(part.shape) for part in parts))
        value, dual = lower_bound(problem, dual)
        assert value <= truth.objective
        assert value <= prove(replace(truth, dual=dual)).lower_bound
        primal = Primal(*(part + size * rng.standard_normal(part.shape) for part in truth.primal))
        value, primal = upper_bound(problem, primal)
        assert value >= truth.lower_bound
        assert value == pytest.approx(objective_by_loops(problem, *primal), rel=1e-5)


@given(problems(max_points=5, options=["loss", "class_weight"]), generators)
def test_whole_weights_are_repeated_rows(problem, rng):
    counts = rng.integers(4, size=problem.t)
    counts[problem.labelled[problem.w.argmax()]] += 1
    weighted = fast.solve(problem.replace(sample_weight=counts), tol=1e-6)
    repeated = fast.solve(problem.subset(np.arange(problem.t).repeat(counts)), tol=1e-6)
    assert weighted.objective == pytest.approx(repeated.objective, rel=2e-6)


@pytest.mark.parametrize("kernel", [False, True])
def test_equal_points_are_solved_as_one(kernel, monkeypatch):
    problem = example(9, ["loss"]).subset(np.arange(24) % 9)
    problem = problem.replace(K=problem.X @ problem.X.T) if kernel else problem
    solution = fast.solve(problem, tol=1e-7)
    assert "multipliers" not in {row.phase for row in solution.history}
    assert_certified(solution)
    monkeypatch.setattr("cvx2.fast.settings.ROUTES", Routes(worth_merging=0.0))
    assert_overlap(solution, fast.solve(problem, tol=1e-7))


def test_points_that_were_merged_wrongly_are_solved_apart(monkeypatch):
    monkeypatch.setattr("cvx2.fast.settings.ROUTES", Routes(same=1e-2))
    problem = example(9, ()).subset(np.arange(24) % 9)
    noise = 1e-3 * np.random.default_rng(0).standard_normal(problem.X.shape)
    problem = problem.replace(X=problem.X + noise)
    assert duplicates.merger(problem, Routes(same=1e-2))
    assert_certified(fast.solve(problem, tol=1e-6))


@each_and_all
def test_check_judges_with_the_option_and_names_one_that_was_ignored(names):
    problem = example(8, names)
    solution, plain = (fast.solve(each, tol=1e-8) for each in (problem, example(8, ())))
    verdict = cvx2.check(problem, solution.N, tol=1e-6)
    assert verdict and verdict.objective == pytest.approx(solution.objective, rel=1e-7)
    assert sum(term.answer for term in verdict.terms.values()) == pytest.approx(verdict.objective)
    assert cvx2.check(problem, plain.N, tol=1e-5).wrong
    with pytest.raises(InputError, match="another problem"):
        cvx2.check(plain.problem, plain.N, solution=solution)
    if names == ["sample_weight"]:
        assert diagnose(problem, plain.N, tol=1e-5)[0].mistake == "sample_weight ignored"


def test_the_subgradient_is_the_slope_off_the_constraints_too():
    problem, rng = example(6), np.random.default_rng(0)
    N, D = (M @ M.T / 3 for M in rng.standard_normal((2, 6, 6)))
    G, ends = subgradient(problem, N), [objective(problem, N + s * D) for s in (1e-5, -1e-5)]
    assert (ends[0] - ends[1]) / 2e-5 == pytest.approx(np.vdot(G, D), rel=1e-3)
    assert check_subgradient(problem, N, G) and not check_subgradient(problem, N, G + 0.1 * D)


def test_the_sdp_export_has_the_weights_and_the_prior():
    import cvxpy as cp

    problem = example(5, Problem.OPTIONS[1:])
    form = conic_form(problem)
    G, x = cp.Variable((form.order,) * 2, PSD=True), cp.Variable(form.nonnegative, nonneg=True)
    both = cp.hstack([cp.vec(G, order="C"), x])
    value = cp.Problem(cp.Minimize(form.c @ both), [form.A @ both == form.b]).solve("CLARABEL")
    assert value == pytest.approx(fast.solve(problem, tol=1e-7).objective, rel=1e-5)


def test_what_cannot_take_an_option_says_so(tmp_path):
    with pytest.raises(InputError, match="softmax"):
        write_problem(example(5), tmp_path / "problem.dat-s")
    assert not list(tmp_path.iterdir())
    for name in Problem.OPTIONS:
        problem = example(5, [name])
        for train in (train_local, solve_exact, lambda p: round_solution(fast.solve(p))):
            with pytest.raises(InputError, match=f"cannot take {name}"):
                train(problem)


@pytest.mark.parametrize("suffix", ["npz", "mat", "json"])
def test_files_keep_the_options_in_a_version_that_says_so(suffix, tmp_path):
    problem, path = example(5), tmp_path / f"problem.{suffix}"
    problem.save(path)
    for found in (cvx2.load(path), cvx2.load(FIXTURES / f"problem-v2-options.{suffix}")):
        assert as_code(found) == as_code(problem) == as_code(eval(as_code(problem)))
    assert cvx2.core.archives.open_fields(path).scalar("version") == 2


def test_a_saved_solution_rechecks_with_its_options(tmp_path):
    (solution := fast.solve(example(5))).save(tmp_path / "solution.npz")
    assert cvx2.load(tmp_path / "solution.npz").recheck() == solution.recheck()


def test_the_forms_of_class_weight_and_affinity():
    X, y = np.eye(5), [0, 0, 0, 1, -1]
    assert Problem(X, y, class_weight={1: 4}).w.tolist() == [1, 1, 1, 4]
    assert Problem(X, y, class_weight="balanced").w == pytest.approx([2 / 3, 2 / 3, 2 / 3, 2])
    balanced = Problem(X, y, class_weight="balanced", sample_weight=[1, 1, 1, 3, 9])
    assert balanced.w.tolist() == [1, 1, 1, 3]
    assert not Problem(X, y, affinity=np.eye(5), loss="hinge").options
    assert Problem(X, y, affinity=np.ones((5, 5))).affinity.sum() == 20


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("loss", "log", "one of"),
        ("sample_weight", [1, 2], r"shape \(3,\)"),
        ("sample_weight", [1, -1, 1], r"sample_weight\[1\] is -1"),
        ("sample_weight", [1, np.nan, 1], "NaN"),
        ("sample_weight", [0, 0, 1], "every labelled point"),
        ("class_weight", "even", "balanced"),
        ("class_weight", {2: 1}, "key 2"),
        ("class_weight", [0, 0], "zero for every class"),
        ("affinity", np.ones((2, 2)), r"shape \(3, 3\)"),
        ("affinity", 3 * np.eye(3) - 1, "as a Laplacian is"),
        ("affinity", np.tri(3), "symmetric"),
    ],
)
def test_a_bad_option_is_named(option, value, message):
    with pytest.raises(InputError, match=message):
        Problem(np.eye(3), [0, 1, -1], **{option: value})
