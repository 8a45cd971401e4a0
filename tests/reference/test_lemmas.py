"""Lemmas 1-3, Theorem 1 and the chain of relaxations, on random Boolean codes."""

import math

import numpy as np
import pytest
from hypothesis import example, given, settings, target
from hypothesis import strategies as st

from cvx2 import Problem
from cvx2.testing import codes
from reference import enumeration, lemmas
from tests.reference.helpers import (
    assert_sides_agree,
    close,
    coded_data,
    generators,
    settings_of,
    solved,
)

REPEATED = (
    np.array([[1.0, 1, 0, 0], [1, 1, 0, 0], [0, 1, 1, 0], [1, 1, 0, 0]]),  # N has rank 2
    Problem([[1.0], [-1], [2], [0.5]], [0, 1, 2, -1], alpha=0.5, beta=0.5, k=2),
)
# Enumeration solves some dozens of QPs for each example.
fewer = settings(max_examples=max(8, settings().max_examples // 5))
more = settings(max_examples=4 * settings().max_examples)


@more
@given(coded_data())
@example(REPEATED)
def test_lemma_1_holds_singular_N_included(data):
    Phi, p = data
    left = lemmas.lemma_1_left(Phi, p.y, p.n_classes, p.beta)
    assert_sides_agree(left, lemmas.lemma_1_right(Phi @ Phi.T, p.y, p.n_classes, p.beta))


@more
@given(coded_data())
@example(REPEATED)
def test_lemma_2_holds_singular_N_included(data):
    Phi, p = data
    tilde = lemmas.augmented(Phi)
    right = lemmas.lemma_2_right(tilde @ tilde.T, p.X, p.alpha, p.k)
    assert_sides_agree(lemmas.lemma_2_left(Phi, p.X, p.alpha), right)


@more
@given(codes(), generators)
def test_lemma_3_holds_for_two_units_or_more(Phi, generator):
    Psi = 3 * generator.standard_normal(Phi.shape)
    assert lemmas.lemma_3_right(Psi, Phi) == pytest.approx(lemmas.lemma_3_left(Psi, Phi), abs=1e-12)


@st.composite
def tiny(draw):
    """Data and settings for which every code can be tried."""
    h = draw(st.integers(2, 3))
    _, p = draw(coded_data(t=draw(st.sampled_from([4, 3, 4, 2, 1])), h=h))
    return p.X, p.y, p.n_classes, h, settings_of(p)


@fewer
@given(tiny())
def test_theorem_1_holds(case):
    X, y, m, h, chosen = case
    left, _ = enumeration.problem_2(X, y, m, h=h, **chosen)
    right, _ = enumeration.problem_16(X, y, m, h=h, **chosen)
    assert_sides_agree(left, right)


@fewer
@given(tiny())
def test_20_is_at_most_2(case):
    X, y, m, h, chosen = case
    exact, _ = enumeration.problem_2(X, y, m, h=h, **chosen)
    bound = solved(Problem(X, y, n_classes=m, **chosen)).lower_bound
    target(bound / exact, label="the bound's share")
    assert bound <= exact + 1e-6 * (1 + exact)


def test_20_can_be_strictly_below_2():
    # One point in each class and X = 0. Codes that differ cost 2 + gamma beta/2, equal ones
    # 2 gamma, and the relaxation lets the two codes be partly alike, for 2 sqrt(gamma beta).
    X, y, chosen = np.zeros((2, 1)), [0, 1], {"alpha": 1.0, "beta": 0.25, "gamma": 4.0}
    exact, Phi = enumeration.problem_2(X, y, 2, h=2, **chosen)
    assert exact == close(2.5)
    assert np.array_equal(Phi, np.eye(2))
    assert solved(Problem(X, y, **chosen)).objective == pytest.approx(2.0, rel=1e-5)


@given(st.integers(1, 5).flatmap(lambda t: codes(t, h=3)))
def test_N0_lies_inside_N1_inside_N2(Phi):
    N, h, k = Phi @ Phi.T, 3, int(Phi[0].sum())
    assert enumeration.in_N0(N, h, k)
    assert enumeration.in_N1(N, h, k)
    assert enumeration.in_N2(N, k)


def test_every_small_member_of_N1_is_in_N2_and_both_inclusions_are_strict():
    outside_N0 = 0
    for a, b, c in np.ndindex(3, 3, 3):
        N = np.array([[2, a, b], [a, 2, c], [b, c, 2]])
        if enumeration.in_N1(N, 3, 2):
            assert enumeration.in_N2(N, 2)
            outside_N0 += not enumeration.in_N0(N, 3, 2)
        else:
            assert not enumeration.in_N0(N, 3, 2)
    assert outside_N0 > 0  # 2I, for one: three disjoint pairs need six units
    half = np.array([[1, 0.5], [0.5, 1]])
    assert enumeration.in_N2(half, 1)
    assert not enumeration.in_N1(half, 2, 1)


def test_enumeration_meets_each_partition_once():
    assert sum(1 for _ in enumeration.all_codes(5, 5, 1)) == 52  # the fifth Bell number
    assert sum(1 for _ in enumeration.all_codes(4, 2, 1)) == math.comb(4, 1) + 3 + 1


@pytest.mark.parametrize(("sizes", "cause"), [((30, 4, 2), "codes"), ((2, 2, 3), "k must")])
def test_enumeration_refuses_what_it_cannot_do(sizes, cause):
    with pytest.raises(ValueError, match=cause):
        next(enumeration.all_codes(*sizes))
