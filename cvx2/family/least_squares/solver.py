"""The solver of least squares: the closed form, which is the same for every output kernel."""

import numpy as np

from cvx2.core.solving import Best, Candidates
from cvx2.family.least_squares.problem import LeastSquaresProblem
from cvx2.numerics.factors import factor

_REFINEMENTS = 4


def candidates(problem: LeastSquaresProblem, best: Best) -> Candidates:
    """Solve E + XW = T and X'E = alpha W in the factor's basis, then refine against the data.

    The residuals E are unknowns of their own. For a row of large norm, the residual is far below
    the rounding of T - XW.
    """
    made = factor(problem.data, problem.alpha)
    T = problem.targets
    alpha = problem.alpha
    R = made.R
    E = np.zeros(T.shape)
    W = np.zeros((made.R.shape[1], T.shape[1]))
    A = made.to_public(W)  # summed step by step, so that each step mends the last one's rounding
    for _ in range(1 + _REFINEMENTS):
        rest = T - E - problem.data.matrix @ A
        step = (R.T @ rest + (R.T @ E - alpha * W)) / (made.squares + alpha)[:, None]
        W = W + step
        A = A + made.to_public(step)
        E = E + (rest - R @ step)
        yield A, E
    return None
