"""What follows from a verdict's numbers, at each boundary. All of them are exact in binary."""

from dataclasses import replace

import numpy as np
import pytest

from cvx2 import InputError, check
from cvx2.checking import judging
from cvx2.checking.verdict import Claim, Tolerances, Verdict
from cvx2.testing import instances

STEP = 2.0**-20
AT_THE_LIMIT = Verdict(
    violations={"psd": 0.0, "diagonal": 1 / 64},
    repair_distance=1 / 64,
    distance=1 / 64,
    objective=8.0,
    objective_lower=8.0,
    objective_upper=8.0,
    lower_bound=7.0,
    upper_bound=7.0,
    tol=1 / 8,
    feas_tol=1 / 128,
    k=2,
)
INSTANCE = instances.load("beta-high-6")


@pytest.mark.parametrize(
    ("changes", "outcome", "fault"),
    [
        ({}, "optimal", None),
        ({"violations": {"psd": 0.0, "diagonal": 1 / 64 + STEP}}, "wrong", "infeasible"),
        ({"distance": 1 / 64 + STEP}, "undecided", None),
        ({"lower_bound": 7 - STEP}, "undecided", None),
        ({"objective": 8 + STEP}, "undecided", None),
        ({"lower_bound": 6.0, "upper_bound": 7 - STEP}, "wrong", "not optimal"),
        ({"objective": 9.0, "objective_lower": 8 + STEP}, "wrong", "not optimal"),
        ({"claims": {"objective": Claim("", 1 / 8)}}, "optimal", None),
        ({"claims": {"objective": Claim("", 1 / 8 + STEP)}}, "wrong", "false claim"),
        ({"claims": {"bound": Claim("", 1 / 128, strict=True)}}, "optimal", None),
        ({"claims": {"bound": Claim("", 1 / 128 + STEP, strict=True)}}, "wrong", "false claim"),
        ({"claims": {"dual": Claim("", 1.0, weak=True)}}, "optimal", None),
        ({"claims": {"status": Claim("", 1.0)}, "tol": 2.0}, "wrong", "false claim"),
    ],
)
def test_the_outcome_changes_just_past_each_limit(changes, outcome, fault):
    verdict = replace(AT_THE_LIMIT, **changes)
    assert (verdict.outcome, verdict.fault, bool(verdict)) == (outcome, fault, outcome == "optimal")


def test_the_reason_agrees_with_the_outcome():
    assert "is within 1.25e-01 of the optimum" in AT_THE_LIMIT.reason
    assert "feas_tol does not allow" in replace(AT_THE_LIMIT, distance=1.0).reason
    assert "lies between" in replace(AT_THE_LIMIT, lower_bound=6.0).reason
    far = replace(AT_THE_LIMIT, lower_bound=4.0, upper_bound=4.0)
    assert far.reason.startswith("not optimal: its objective >= 8, but the optimum is at most 4")
    broken = replace(far, violations={"psd": 1 / 64, "diagonal": 0.5})
    assert broken.violation == 0.25 and "N PSD" not in broken.reason
    assert "breaks diag N = k by 0.5" in broken.reason and "even once repaired" in broken.reason
    assert "repaired" not in replace(broken, violations={"diagonal": 1.5}).reason


def test_only_a_valid_bound_that_falls_short_is_weak():
    claims = {
        "short": Claim("", 0.5, weak=True),
        "enough": Claim("", 1 / 8, weak=True),
        "false": Claim("", 0.5),
    }
    assert list(replace(AT_THE_LIMIT, claims=claims).weak_claims) == ["short"]


def test_feas_tol_follows_tol_only_if_it_is_tiered():
    assert AT_THE_LIMIT.at(0.5).feas_tol == 1 / 128
    assert replace(AT_THE_LIMIT, tiered=True).at(0.5).feas_tol == 0.5
    assert Tolerances.of(0.5, "tier") == Tolerances(0.5, 0.5, True, 0.5 / 1e3)


def test_an_answer_just_past_tol_is_decided_by_a_second_and_tighter_solve(monkeypatch):
    problem = INSTANCE.problem
    N = 0.99 * INSTANCE.solution.N + 0.01 * np.eye(6)
    error = check(problem, N, solution=INSTANCE.solution).excess
    asked = []
    solve = judging.solve_quietly

    def no_tighter_than_asked(problem, tol, seconds):
        asked.append(tol)
        found = solve(problem, tol, seconds)
        return replace(found, lower_bound=found.objective * (1 - tol))

    monkeypatch.setattr(judging, "solve_quietly", no_tighter_than_asked)
    assert check(problem, N, tol=1.02 * error).optimal and len(asked) == 2
    assert check(problem, N, tol=2 * error).optimal and len(asked) == 3
    assert asked == pytest.approx([0.102 * error, 1.02e-3 * error, 0.2 * error])


def test_a_claimed_lower_bound_is_held_to_feas_tol_and_to_the_answers_own_value():
    N = INSTANCE.solution.N
    optimum = INSTANCE.optimum.upper
    assert check(INSTANCE.problem, N, lower_bound=optimum * (1 + 3e-6)).fault == "false claim"
    rough = judging.solve_quietly(INSTANCE.problem, 0.3)
    verdict = check(INSTANCE.problem, N, solution=rough, lower_bound=optimum * (1 + 1e-4))
    assert verdict.upper_bound == verdict.objective and verdict.fault == "false claim"


@pytest.mark.parametrize(
    ("violation", "repair", "gap", "advice"),
    [
        (4e-5, 4e-5, 0.0, 'so feas_tol = 0.0001 or "tier" passes it'),
        (4e-5, 4e-4, 0.0, 'so feas_tol = 0.001 or "tier" passes it'),
        (4e-3, 4e-3, 0.0, "so feas_tol = 0.01 passes it"),
        (4e-2, 4e-2, 0.0, None),
        (4e-5, 4e-5, 0.5, None),
    ],
)
def test_a_near_miss_is_told_the_feas_tol_that_would_pass_it(violation, repair, gap, advice):
    verdict = replace(
        AT_THE_LIMIT,
        violations={"psd": 2 * violation},
        repair_distance=2 * repair,
        lower_bound=8 * (1 - gap),
        upper_bound=8.0,
        tol=1e-3,
        feas_tol=1e-6,
    )
    assert verdict.reason.endswith(advice) if advice else "passes it" not in verdict.reason


def test_no_other_word_stands_for_tier():
    with pytest.raises(InputError, match="feas_tol"):
        Tolerances.of(0.5, "loose")


def test_the_second_solve_too_gets_the_time_that_is_left(monkeypatch):
    given = []
    rough = replace(INSTANCE.solution, lower_bound=0.0)
    monkeypatch.setattr(judging, "solve_quietly", lambda *words: given.append(words[2]) or rough)
    check(INSTANCE.problem, INSTANCE.solution.N, time_limit=1e6)
    assert given == pytest.approx([5e5, 1e6], rel=1e-2)


def test_a_tight_feas_tol_tightens_the_solve_that_a_claimed_bound_is_held_against(monkeypatch):
    given = []
    found = INSTANCE.solution
    monkeypatch.setattr(judging, "solve_quietly", lambda *words: given.append(words[1]) or found)
    check(INSTANCE.problem, found.N, lower_bound=0.0)
    assert given == pytest.approx([1e-7])
