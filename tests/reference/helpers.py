"""What the tests of the mathematics share."""

import warnings

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis import target

from cvx2 import NotCertifiedWarning, Problem, oracle
from cvx2.numerics.factors import factor
from cvx2.testing import codes, problems

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
weights = st.integers(-4, 4).map(lambda half: 10.0 ** (half / 2))


@st.composite
def coded_data(draw, **sizes):
    """A Boolean code, and a problem with as many points and active units."""
    Phi = draw(codes(**sizes))
    t = len(Phi)
    k = int(Phi[0].sum())
    problem = draw(problems(min_points=t, max_points=t, max_k=1, max_features=3, kernels=False))
    # The lemmas are stated in CVXPY, which needs each column near unit scale.
    sizes = np.abs(problem.X).max(axis=0)
    units = np.where((sizes > 10) | (sizes < 0.1), sizes.clip(1e-300), 1)
    alpha = np.clip(k * problem.alpha / units.max() ** 2, 1e-2, 1e2)
    return Phi, problem.replace(X=problem.X / units, k=k, alpha=alpha, beta=k * problem.beta)


def close(value):
    """Equal to the accuracy of Clarabel on a small QP."""
    return pytest.approx(value, rel=1e-6, abs=1e-6)


def assert_sides_agree(left, right):
    """Hypothesis steers towards the largest difference."""
    target(abs(left - right) / (1 + abs(left)), label="difference of the two sides")
    assert right == close(left)


def solved(problem):
    """The oracle's solution. Its bracket is valid whether or not it is narrow."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotCertifiedWarning)
        return oracle.solve(problem)


def assert_at_most(smaller, larger):
    """The optimum of one problem can be at most that of the other, up to rounding."""
    assert solved(smaller).lower_bound <= solved(larger).objective * (1 + 1e-9)


def assert_same_optimum(one, other):
    first, second = solved(one), solved(other)
    lower = max(first.lower_bound, second.lower_bound)
    assert lower <= min(first.objective, second.objective) * (1 + 1e-9)


def settings_of(problem):
    return {name: getattr(problem, name) for name in ("alpha", "beta", "gamma", "k")}


def arrays_of(problem):
    """The positional arguments of `reference`'s statements."""
    return factor(problem.data, problem.a).R, problem.y, problem.n_classes


def with_points(problem, X, y, **changes):
    return Problem(X, y, n_classes=problem.n_classes, **settings_of(problem) | changes)
