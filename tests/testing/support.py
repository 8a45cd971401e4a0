"""A right solver for the suite's tests."""

from cvx2 import fast

TOL = 1e-3


def solved(problem, tol=TOL / 10):
    return fast.solve(problem, tol=tol).N
