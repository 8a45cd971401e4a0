"""The baselines M3L and PairRank, and the relaxation that starts TJB2."""

import cvxpy as cp
import numpy as np

from reference.family.statement import Statement, columns, root


def m3l(F: np.ndarray, Y: np.ndarray, a: float, R: np.ndarray) -> Statement:
    """Minimise a tr(W R^-1 W')/2 plus a hinge for each label of each point."""
    F = columns(F)
    W = cp.Variable((F.shape[1], Y.shape[1]))
    loss = cp.sum(cp.pos(1 - cp.multiply(2 * Y - 1, F @ W)))
    return Statement(
        cp.Minimize(a * cp.sum_squares(W @ root(np.linalg.inv(R))) / 2 + loss), [], W=W
    )


def pair_rank(F: np.ndarray, Y: np.ndarray, a: float) -> Statement:
    """Minimise a|W|^2/2 plus a hinge for each ordered pair. The last label is the threshold."""
    F = columns(F)
    levels = np.column_stack([Y, np.full(len(Y), 0.5)])
    W = cp.Variable((F.shape[1], levels.shape[1]))
    i, p, q = np.nonzero(levels[:, :, None] > levels[:, None, :])
    loss = cp.sum(cp.pos(1 + (F @ W)[i, q] - (F @ W)[i, p]))
    return Statement(cp.Minimize(a * cp.sum_squares(W) / 2 + loss), [], W=W)


def latent_kernel(Q: np.ndarray) -> Statement:
    """Maximise <N, Q> over PSD N >= 0 with a unit diagonal."""
    N = cp.Variable(Q.shape, PSD=True)
    return Statement(cp.Maximize(cp.trace(Q @ N)), [N >= 0, cp.diag(N) == 1], N=N)
