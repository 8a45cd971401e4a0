"""What the tests of the mathematics share."""

import warnings

import numpy as np
import pytest
from hypothesis import strategies as st

from cvx2 import NotCertifiedWarning, Problem, oracle
from cvx2.numerics.factors import factor
from cvx2.testing import codes

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
weights = st.integers(-4, 4).map(lambda half: 10.0 ** (half / 2))


@st.composite
def coded_data(draw, **sizes):
    """A Boolean code with features, labels and a number of classes to go with it."""
    Phi = draw(codes(**sizes))
    t, m, generator = len(Phi), draw(st.integers(2, 4)), draw(generators)
    X = generator.standard_normal((t, draw(st.integers(1, 3))))
    y = generator.integers(-1, m, t)
    y[generator.integers(t)] = generator.integers(m)
    return Phi, X, y, m


def close(value):
    """Equal to the accuracy of Clarabel on a small QP."""
    return pytest.approx(value, rel=1e-6, abs=1e-6)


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
