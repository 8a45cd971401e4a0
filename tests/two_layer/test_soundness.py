"""The bounds and verdicts of (20) on badly scaled data."""

import ast
import pickle
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from cvx2 import NotCertifiedWarning, Problem, Solution, certificate, check, fast, oracle
from cvx2.checking import objective, prove
from cvx2.checking.rational import ExactProblem, exact
from cvx2.two_layer.slack import Slack
from cvx2.two_layer.terms import Dual, Primal
from tests.numerics.support import generators, noise_levels, scalings, seeds, shaken
from tests.soak import bounds as soak
from tests.soak import regimes, trials

FORMS = ("dense", "sparse", "kernel")
FIXTURES = Path(__file__).parents[1] / "fixtures"
any_gap = pytest.mark.filterwarnings("ignore::cvx2.NotCertifiedWarning")  # any witness serves
few = settings(max_examples=max(3, settings().max_examples // 8))


def in_form(form, X, y, **settings):
    if form == "kernel":
        return Problem.from_kernel(X @ X.T, y, **settings)
    return Problem(sparse.csr_array(X) if form == "sparse" else X, y, **settings)


@any_gap
@pytest.mark.parametrize("form", FORMS)
@given(generators, scalings, noise_levels, st.booleans())
def test_each_bound_is_on_the_safe_side_of_its_exact_value(form, rng, regime, noise, relaxed):
    problem = regimes.two_layer(rng, regime, int(rng.integers(2, 7)))[form]
    found, truth = fast.solve(problem, tol=1e-9), ExactProblem(problem)
    primal = Primal(*(shaken(part, noise, rng) for part in found.primal))
    upper, primal = certificate.upper_bound(problem, primal, relaxed=relaxed)
    lower, dual = certificate.lower_bound(
        problem, Dual(*(shaken(p, noise, rng) for p in found.dual))
    )
    assert upper >= truth.upper_bound(primal, relaxed=relaxed)
    assert lower <= truth.lower_bound(dual, relaxed=False)


@any_gap
@pytest.mark.parametrize("form", FORMS)
@given(generators, scalings, noise_levels)
def test_the_lower_bounds_on_F_are_below_the_exact_lagrangian(form, rng, regime, noise):
    problem = regimes.two_layer(rng, regime, 5)[form]
    found, truth = fast.solve(problem, tol=1e-6), ExactProblem(problem)
    H, (Omega, Lambda) = shaken(found.primal.H, noise, rng), found.dual[:2]
    slack = Slack(problem, shaken(Omega, noise, rng), shaken(Lambda, noise, rng), np.zeros((5, 5)))
    constant, S = truth.lagrangian(*slack.dual(np.ones(5))[:2])
    N = problem.k * H @ H.T
    assert slack.value_at(H) <= constant - (S * (exact(H) @ exact(H).T)).sum()
    assert slack.value_near(N) <= constant - (S * exact(N)).sum() / problem.k


@pytest.mark.parametrize("regime", regimes.REGIMES)
@few
@given(seeds)
def test_no_form_makes_a_false_claim_or_contradicts_another(regime, seed):
    for result in trials.two_layer(seed, regime, 6):
        assert not result.false_bounds and not result.false_verdicts
        assert result.gap <= 1e-3 or regime not in ("plain", "cell", "point", "float32")


@given(seeds, scalings)
def test_order_does_not_matter_and_a_further_column_never_raises_the_optimum(seed, regime):
    assert not trials.two_layer_relatives(seed, regime, 6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("t", [9, 30])  # without the first phase, and with it
@pytest.mark.parametrize("solve", [fast.solve, fast.solve_relaxed])
def test_a_huge_cell_in_a_column_of_its_own_acts_as_a_large_one(form, t, solve):
    X = np.random.default_rng(1).standard_normal((t, 3))
    y = (X[:, 1] > 0).astype(int)
    large, huge = (np.column_stack([size * np.eye(t)[2], X]) for size in (1e4, 1e19))
    expected = solve(Problem(large, y), tol=1e-6).objective
    assert solve(in_form(form, huge, y), tol=1e-6).objective == pytest.approx(expected, rel=3e-5)


@pytest.mark.parametrize("form", FORMS)
def test_check_sees_the_small_directions_beside_a_large_point(form):
    X = np.random.default_rng(2).integers(-2, 3, (10, 4)).astype(float)
    X[0], X[:, 0], y = 0, 0, np.arange(10) % 2
    X[0, 0] = 1e9
    problem = in_form(form, X, y)
    right = fast.solve(problem, tol=1e-7)
    blind = fast.solve(Problem(X[:, :1], y), tol=1e-7)  # what a cut factor leaves
    assert check(problem, right.N).optimal and check(problem, blind.N).wrong
    assert objective(problem, right.N, tol=1e-6) == pytest.approx(right.objective, rel=2e-6)
    assert oracle.solve(in_form(form, X.clip(max=1e3), y)).lower_bound <= right.objective * 1.001


def test_wide_sparse_rows_beside_one_large_column_are_judged_as_dense_ones():
    rng = np.random.default_rng(3)
    X = np.column_stack([5e7 * rng.uniform(1, 2, 10), rng.random((10, 90)) < 0.1])
    dense, thin = (in_form(form, X, np.arange(10) % 2) for form in FORMS[:2])
    best = fast.solve(dense, tol=1e-5)
    assert fast.solve(thin, tol=1e-5).objective == pytest.approx(best.objective, rel=2e-5)
    assert check(thin, best.N).optimal


@any_gap
@pytest.mark.parametrize("beta", [1e-6, 1e-9, 1e-12, 1e-18])
def test_a_tiny_optimum_stays_inside_its_bracket(beta):
    X = np.random.default_rng(0).standard_normal((7, 2))
    solution = fast.solve(Problem(X, np.zeros(7), beta=beta), tol=1e-9)
    assert solution.lower_bound <= beta / 4 <= solution.objective  # the closed form for one class
    assert solution.objective < beta / 4 + 1e-11 and not prove(solution).faults


@pytest.mark.parametrize(
    ("scale", "settings", "advice"),
    [
        ([1, 1e19, 1], {}, "column 1 of X"),
        ([1e9, 1e9, 1e9], {"alpha": 1e-29, "beta": 0.01}, "raise alpha"),
        ([1, 1, 1], {"beta": 1e-15}, "bring alpha, beta, gamma and any real targets nearer to 1"),
    ],
)
def test_where_nothing_can_be_proved_the_advice_names_the_scaling(scale, settings, advice):
    X = np.random.default_rng(0).standard_normal((10, 3)) * scale
    with pytest.warns(NotCertifiedWarning, match=re.escape(advice)):
        solution = fast.solve(Problem(X, np.arange(10) % 2, **settings), tol=1e-6)
    assert solution.status == "ill_scaled" and not prove(solution).faults


def test_the_advice_names_a_long_point_and_its_cell():
    X = np.ones((6, 3))
    X[4, 2] = 1e12
    assert "point 4" in (advice := Problem(X, np.arange(6) % 2).scaling_fault(1.0, 1e-3))
    assert "X[4, 2]" in advice


@pytest.mark.parametrize("name", ["features", "kernel"])
def test_a_saved_false_bracket_loads_as_the_true_one(name):
    loaded = Solution.load(FIXTURES / f"false-bracket-{name}-v1.npz")
    stated, optimum = loaded.as_stated(), fast.solve(loaded.problem, tol=1e-6)
    assert stated.status == "optimal" and stated.lower_bound > 1.1 * optimum.objective
    for saved in (loaded, pickle.loads(pickle.dumps(stated))):
        assert saved.status == "inaccurate" and len(saved.history) == len(stated.history)
        for row in (saved, *saved.history):
            assert row.lower_bound <= optimum.objective and optimum.lower_bound <= row.objective
        assert prove(saved).faults


def imports(module, seen):
    """The modules of cvx2 that this one's source reaches, packages' own files aside."""
    for node in ast.walk(ast.parse(Path(find_spec(module).origin).read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("cvx2"):
            package = find_spec(node.module).submodule_search_locations
            names = (
                {f"{node.module}.{name.name}" for name in node.names} if package else {node.module}
            )
            for name in names - seen:
                seen.add(name)
                imports(name, seen)
    return seen


@pytest.mark.parametrize(
    "module",
    ["cvx2.certificate", "cvx2.checking.rational"]
    + [
        f"cvx2.family.{name}.problem"
        for name in ("supervised", "multilabel", "least_squares", "robust")
    ]
    + [f"cvx2.family.{name}.problem" for name in ("multiple_kernels", "manifold", "clustering")],
)
def test_the_code_of_the_bounds_cannot_reach_a_factor(module):
    reached = imports(module, set())
    assert "cvx2.numerics.data" in reached and "cvx2.numerics.factors" not in reached


@pytest.mark.slow
@pytest.mark.parametrize("regime", ["plain", "cell", "mixed"])
def test_the_sparse_confirmation_does_not_lie_at_its_edge(regime):
    results = trials.sparsely_confirmed(1, regime)
    assert not any(result.false_bounds or result.false_verdicts for result in results)
    assert regime != "plain" or results[-1].gap < 1e-5


@pytest.mark.slow
def test_the_soak_holds_a_recheck_to_the_multipliers_that_it_used(monkeypatch):
    """In this trial a recheck drops two points of weight 0, and proves 1e-7 more than the solve."""

    def false_bounds():
        return {c for r in trials.sparsely_confirmed(183, "float32") for c in r.false_bounds}

    assert not false_bounds()
    recheck = Solution.recheck

    def inflated(solution):
        bracket = recheck(solution)
        return replace(bracket, lower=bracket.lower * (1 + 1e-11))

    monkeypatch.setattr(Solution, "recheck", inflated)
    assert false_bounds() == {"rechecked bound <= its exact value"}


def test_the_soak_resumes_and_reports_a_planted_lie(tmp_path, monkeypatch, capsys):
    log = tmp_path / "soak.jsonl"

    def soaked(count):
        monkeypatch.setattr("sys.argv", ["soak", str(log), "--two-layer", str(count)])
        return soak.main()

    assert soaked(1) == 0
    first = soak.read(log)
    log.write_text(log.read_text() + '["two-layer", 1, [["two-la')  # cut short
    value = Slack.value
    monkeypatch.setattr(Slack, "value", lambda slack, y: value(slack, y) * (1 + 1e-9))
    assert soaked(2) == 1
    assert len(done := soak.read(log)) == 2 and done["two-layer", 0] == first["two-layer", 0]
    assert re.findall(r"FALSE in two-layer trial (\d)", capsys.readouterr().out)[0] == "1"
