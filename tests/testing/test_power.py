"""The suite's cases catch wrong solvers, and its report says what the failures share."""

import json
from fnmatch import fnmatchcase

import numpy as np
import pytest

from benchmarks.power import TOLERANCES, power
from benchmarks.traps import TRAPS
from benchmarks.wrong_solvers import WRONG_SOLVERS
from cvx2 import Problem
from cvx2.checking import diagnosis
from cvx2.cli import main
from cvx2.testing import SolverFailure, check_solver, failures
from cvx2.testing.cases import Suite
from cvx2.testing.running import Runner
from tests.exchange.test_formats import needs_csdp
from tests.testing import home_made
from tests.testing.support import solved

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

CASES = {case.name: case for case in Suite(options="units", kernels=True).chosen()}
DEFAULT = Suite().chosen()
# Any problem that shows these defeats a right solver that does not rescale its data.
ONLY_IN_EXTREME_UNITS = [
    "singular values under 1e-06 dropped",
    "singular values under 0.0001 dropped",
    "unequal rows within 1e-06 made equal",
    "alpha at least 1e-12",
]
TOO_WIDE = "only 256 features read"  # a plain CVXPY statement could not hold such a case
SLIPS_OF_OLDER_INSTANCES = {
    "conflict-6": ["equal rows merged whatever*"],
    "classes-forgotten-6": ["absent classes dropped"],
    "absent-class-8": ["absent classes dropped"],
    "unlabelled-first-8": ["unlabelled rows taken to come last"],
    "binding-8": ["N >= 0 dropped"],
    "small-optimum-10": ["an absolute tolerance*"],
    "large-weights-10": ["gamma at most 10"],
    "three-classes-k2-12": ["at most 2 classes", "at most 1 units"],
    "k5-12": ["at most 4 units"],
    **{
        f"{weight}-{way}-6": [f"{weight} a tenth too {way}"]
        for weight in ("alpha", "beta", "gamma")
        for way in ("high", "low")
    },
}
SLIPS = SLIPS_OF_OLDER_INSTANCES | {name: trap.catches for name, trap in TRAPS.items()}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("instance", SLIPS)
def test_a_named_instance_catches_the_slip_that_it_is_named_for(instance):
    for pattern in SLIPS[instance]:
        names = [name for name in WRONG_SOLVERS if fnmatchcase(name, pattern)]
        assert names and all(power(CASES[f"library/{instance}"], WRONG_SOLVERS[n]) for n in names)


def by_cholesky(problem):
    K = problem.K if problem.X is None else problem.X @ problem.X.T
    return solved(problem.replace(K=None, X=np.linalg.cholesky(K)))


def two_labelled_classes(problem):
    first, second, *_ = np.unique(problem.y[problem.labelled])
    return solved(problem) * (first != second)


@pytest.mark.parametrize(
    ("instance", "solve"),
    [
        ("zero-features-5", lambda p: solved(p.replace(X=p.X / np.abs(p.X).max()))),
        ("collinear-8", lambda p: solved(p) + 0 * np.linalg.cholesky(p.X.T @ p.X).sum()),
        ("singular-kernel-10", by_cholesky),
        ("one-label-6", two_labelled_classes),
        ("all-labelled-12", lambda p: solved(p) + 0 * p.X[p.y < 0].max()),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_degenerate_instance_fails_a_solver_that_assumes_it_away(instance, solve):
    assert Runner(solve, TOLERANCES).run(CASES[f"library/{instance}"]).fault


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WRONG_SOLVERS if name != TOO_WIDE])
def test_the_suite_catches_the_wrong_solver(name):
    cases = [CASES["units/tiny"]] if name in ONLY_IN_EXTREME_UNITS else DEFAULT
    assert any(power(case, WRONG_SOLVERS[name]) for case in cases)


@pytest.mark.slow
def test_the_default_cases_are_fair_to_a_plain_statement_and_ours_passes_in_any_units():
    assert len(check_solver(home_made.solve)) == len(DEFAULT)
    assert len(check_solver(solved, options="units", cases="units")) == 4


@pytest.mark.slow
@needs_csdp
def test_csdp_passes_the_default_suite_and_is_told_what_was_not_run(capsys):
    assert main(["verify", "--solver", "csdp", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["not_run"][0]["flag"] == "--kernels"


def report(name, **options):
    with pytest.raises(SolverFailure) as caught:
        check_solver(WRONG_SOLVERS[name], shrink=False, **options)
    return str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "trait"),
    [
        ("N clipped at 1", "have k of at least 2"),
        ("a square X transposed", "have a square X"),
        ("X clipped at 100", "have a largest entry of X of at least"),
        ("equal rows merged", "have equal rows"),
        ("at most 4 classes", "have a number of classes of at least"),
        ("constant columns dropped", "have a constant column"),
        ("singular values under 0.0001 of the largest dropped", "condition number of at least"),
    ],
)
def test_the_report_names_what_the_failures_share_and_blames_no_impatience(name, trait):
    text = report(name, diagnose_seconds=1e-9)
    assert trait in text and "iterate longer" not in text


def test_a_large_error_on_two_points_is_not_taken_for_a_solver_still_at_its_start():
    text = report("N >= 0 dropped", cases="two-points*", diagnose_seconds=1e-9)
    assert "iterate longer" not in text


def test_a_loose_stopping_rule_is_told_to_iterate_longer():
    assert "iterate longer" in report("it stops at ten times the tolerance", max_points=8)


def test_by_default_the_diagnosis_gets_as_long_as_the_run_took(monkeypatch):
    clock = iter([0.0, 7.0])
    allowed = []
    monkeypatch.setattr("cvx2.testing.conformance.perf_counter", lambda: next(clock))
    monkeypatch.setattr(
        failures, "explain", lambda *given: allowed.append(given[2].remaining) or []
    )
    report("k ignored", cases="two-points")
    assert len(allowed) == 1 and allowed[0] <= 7


def test_a_diagnosis_with_no_time_solves_nothing_and_says_how_to_give_it_more(monkeypatch):
    monkeypatch.setattr(diagnosis, "solve_quietly", None)
    assert "diagnose_seconds" in report("k ignored", cases="two-points", diagnose_seconds=1e-9)


def test_the_report_names_the_groups_that_did_not_run():
    few = {"max_points": 2, "random_cases": 0}
    text = str(check_solver(solved, **few))
    assert text.startswith("3 of 3 cases passed")
    assert all(way in text for way in ("kernels=True", "'softmax'", "max_points=200"))
    assert "kernels=True" not in str(check_solver(solved, kernels=True, **few))
    assert "kernels=True" in report("k ignored", diagnose=False, **few)
    assert isinstance(check_solver(solved, **few)[0].problem, Problem)
