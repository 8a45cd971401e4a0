"""The strategies give valid values, and do reach the degenerate cases."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvx2 import InputError
from cvx2.testing import codes, feasible_kernels, problems
from cvx2.testing.failures import as_code
from cvx2.testing.sampling import seeded_problems
from reference.enumeration import in_N2


@given(problems(min_points=3, max_points=5, max_features=2, max_classes=3, max_k=1, kernels=False))
def test_problems_keep_to_the_limits_asked_for(problem):
    assert 3 <= problem.t <= 5 and problem.X.shape[1] <= 2
    assert problem.n_classes <= 3 and problem.k == 1
    assert all(1e-2 <= weight <= 1e2 for weight in (problem.alpha, problem.beta, problem.gamma))


@given(codes(h=4, k=2) | codes(3) | codes(h=1))
def test_codes_are_boolean_with_equal_row_sums(Phi):
    assert np.isin(Phi, (0, 1)).all()
    assert (Phi.sum(axis=1) == Phi[0].sum()).all() and Phi.any()


@given(st.integers(1, 9), st.integers(1, 3), st.data())
def test_feasible_kernels_are_in_N2(t, k, data):
    N = data.draw(feasible_kernels(t, k=k))
    assert N.shape == (t, t)
    assert in_N2(N, k, tol=1e-12)


def test_every_degenerate_kind_is_drawn():
    drawn = list(islice(seeded_problems(0), 200))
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
    assert as_code(drawn[7]) == as_code(next(islice(seeded_problems(0), 7, None)))


@pytest.mark.parametrize("strategy", [problems(min_points=5, max_points=2), codes(h=2, k=3)])
@given(data=st.data())
def test_impossible_sizes_are_named(strategy, data):
    with pytest.raises(InputError, match=r"max_points|active units"):
        data.draw(strategy)
