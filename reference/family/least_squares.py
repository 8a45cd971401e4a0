"""Least squares with an output kernel, on both sides of the duality."""

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement, columns, root


def primal(F: np.ndarray, Y: np.ndarray, a: float) -> Statement:
    """Minimise |FW - Y|^2/2 + a|W|^2/2. Y holds the outputs' explicit features."""
    F = columns(F)
    Y = columns(Y)
    W = cp.Variable((F.shape[1], Y.shape[1]))
    objective = cp.sum_squares(F @ W - Y) / 2 + a * cp.sum_squares(W) / 2
    return Statement(cp.Minimize(objective), [], W=W)


def output_form(F: np.ndarray, N: np.ndarray, a: float) -> Statement:
    """Maximise tr(O'N) - tr(O'ON)/2 - tr(O'KON)/(2a) over t x t matrices O."""
    O = cp.Variable(N.shape)
    E = O @ root(N)
    quadratic = cp.sum_squares(E) + cp.sum_squares(columns(F).T @ E) / a
    return Statement(cp.Maximize(cp.sum(cp.multiply(O, N)) - quadratic / 2), [], O=O)
