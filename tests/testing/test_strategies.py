"""The strategies give valid values, and do reach the degenerate cases."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import Phase, find, given, seed, settings
from hypothesis import strategies as st

from benchmarks.guesses import STRATEGIES, is_guessed
from benchmarks.guesses import drawn as drawn_by_hypothesis
from cvx2 import InputError, check
from cvx2.checking.judging import solve_quietly
from cvx2.testing import codes, feasible_kernels, problems
from cvx2.testing.failures import as_code
from cvx2.testing.sampling import seeded_problems
from reference.enumeration import in_N2


@given(problems(min_points=3, max_points=5, max_features=2, max_classes=3, max_k=1, kernels=False))
def test_problems_keep_to_the_limits_asked_for(problem):
    assert 3 <= problem.t <= 5 and problem.X.shape[1] <= 2
    assert problem.n_classes <= 3 and problem.k == 1


@given(codes(h=4, k=2) | codes(3) | codes(h=1))
def test_codes_are_boolean_with_equal_row_sums(Phi):
    assert np.isin(Phi, (0, 1)).all()
    assert (Phi.sum(axis=1) == Phi[0].sum()).all() and Phi.any()


@given(st.integers(1, 9), st.integers(1, 3), st.data())
def test_feasible_kernels_are_in_N2(t, k, data):
    N = data.draw(feasible_kernels(t, k=k))
    assert N.shape == (t, t)
    assert in_N2(N, k, tol=1e-12)


@pytest.mark.parametrize("name", [name for name in STRATEGIES if name != "degenerate"])
def test_a_guess_solves_few_draws(name):
    sample = list(islice(seeded_problems(0, **STRATEGIES[name]), 40))
    assert sum(map(is_guessed, sample)) <= 10


def test_a_guess_solves_few_of_the_draws_that_hypothesis_favours():
    assert np.mean([is_guessed(problem) for problem in drawn_by_hypothesis(150, 0)]) <= 0.25


@pytest.mark.slow
def test_nor_does_it_solve_the_softmax_networks_that_hypothesis_favours():
    sample = drawn_by_hypothesis(50, 2, model="softmax-network")
    assert np.mean([is_guessed(problem) for problem in sample]) <= 0.1


@pytest.mark.parametrize("name", [name for name in STRATEGIES if name != "degenerate"])
def test_the_simplest_draw_is_small_round_and_informative(name):
    (problem,) = drawn_by_hypothesis(1, 0, **STRATEGIES[name])
    assert problem.t == 4 and not is_guessed(problem)
    assert not (2 * getattr(problem, "X", np.zeros(1)) % 1).any()


def test_a_failure_shrinks_to_few_points_and_round_numbers():
    def clipped_at_1_is_wrong(problem):
        return check(problem, solve_quietly(problem, 1e-5).N.clip(0, 1)).wrong

    found = find(problems(), clipped_at_1_is_wrong, settings=settings(max_examples=100))
    assert (found.t, found.k, found.X.shape[1]) == (4, 2, 2) and not (2 * found.X % 1).any()


def test_about_a_fifth_are_degenerate_and_each_draw_reports_its_kind(monkeypatch):
    events = []
    monkeypatch.setattr("cvx2.testing.strategies.event", lambda *words: events.append(words))
    for degenerate, least, most in [(None, 0.1, 0.3), (False, 0, 0), (True, 1, 1)]:
        events.clear()
        drawn_by_hypothesis(400, 0, degenerate=degenerate)
        kinds = [kind for name, kind in events if name == "problem"]
        assert least <= kinds.count("degenerate") / len(kinds) <= most


@pytest.mark.parametrize("number", range(20))
def test_the_readmes_property_fails_a_constant_answer(number):
    @seed(number)
    @settings(max_examples=5, phases=[Phase.generate], derandomize=False)
    @given(problems(max_points=6))
    def constant_is_optimal(problem):
        assert check(problem, np.full((problem.t,) * 2, problem.k), tol=1e-3).optimal

    with pytest.raises(AssertionError):
        constant_is_optimal()


def test_every_degenerate_kind_is_drawn():
    drawn = list(islice(seeded_problems(0, degenerate=True), 200))
    with_X = [p for p in drawn if p.X is not None]
    kinds = {
        "t = 1": [p.t == 1 for p in drawn],
        "k > 1": [p.k > 1 for p in drawn],
        "a kernel": [p.X is None for p in drawn],
        "one label": [p.t > 2 and len(p.labelled) == 1 for p in drawn],
        "an absent class": [not p.Y.any(axis=0).all() for p in drawn],
        "an unlabelled first row": [p.y[0] < 0 for p in drawn],
        "X = 0": [not p.X.any() for p in with_X],
        "duplicates": [p.X.any() and len(np.unique(p.X, axis=0)) < p.t for p in with_X],
        "large X": [np.abs(p.X).max() > 100 for p in with_X],
        "small X": [0 < np.abs(p.X).max() < 0.1 for p in with_X],
    }
    assert [kind for kind, found in kinds.items() if sum(found) < 3] == []
    assert as_code(drawn[7]) == as_code(next(islice(seeded_problems(0, degenerate=True), 7, None)))


@pytest.mark.parametrize(
    "strategy",
    [
        problems(min_points=5, max_points=2),
        problems(max_points=1, degenerate=False),
        codes(h=2, k=3),
    ],
)
@given(data=st.data())
def test_impossible_sizes_are_named(strategy, data):
    with pytest.raises(InputError, match=r"max_points|active units"):
        data.draw(strategy)
