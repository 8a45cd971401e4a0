"""The losses (3) and (4) and the kernel form of Lemma 3, summed over the points.

Each takes CVXPY expressions or arrays and gives an expression; `.value` evaluates it.
"""

from typing import Any

import cvxpy as cp
import numpy as np


def one_hot(y: Any, m: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the l points with y >= 0, and their l x m indicator matrix Y."""
    y = np.asarray(y)
    labelled = np.flatnonzero(y >= 0)
    return labelled, np.eye(m)[y[labelled]]


def targets(y: Any, m: int) -> tuple[np.ndarray, np.ndarray]:
    """The same, or for a t x m matrix y of real targets, its rows that are not NaN."""
    y = np.asarray(y)
    if y.ndim == 1:
        return one_hot(y, m)
    labelled = np.flatnonzero(~np.isnan(y[:, 0]))
    return labelled, y[labelled]


def across(column: Any, width: int) -> Any:
    """The matrix column 1', with `width` equal columns."""
    return cp.reshape(column, (column.size, 1), order="F") @ np.ones((1, width))


def class_margins(B: Any, Y: np.ndarray) -> Any:
    """The l x m matrix 1 - Y_jc + B_jc - Y_j . B_j, whose row maxima are the losses (3)."""
    return 1 - Y + B - across(cp.sum(cp.multiply(Y, B), axis=1), Y.shape[1])


def L2(B: Any, Y: np.ndarray, w: Any = 1.0) -> Any:
    """The multi-class loss (3) of the l x m scores B, with the weights w on its rows."""
    return cp.sum(cp.multiply(w, cp.max(class_margins(B, Y), axis=1)))


def softmax_loss(B: Any, Y: np.ndarray, w: Any = 1.0) -> Any:
    """sum_j w_j (log sum_c exp B_jc - Y_j . B_j)."""
    return cp.sum(cp.multiply(w, cp.log_sum_exp(B, axis=1) - cp.sum(cp.multiply(Y, B), axis=1)))


def squared_loss(B: Any, Y: np.ndarray, w: Any = 1.0) -> Any:
    """sum_j w_j |B_j - Y_j|^2/2."""
    return cp.sum(cp.multiply(w, cp.sum(cp.square(B - Y), axis=1))) / 2


def weights(y: Any, sample_weight: Any, class_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    """f, for every point's first loss, and w, for the labelled points' second. None is all ones."""
    y = np.asarray(y)
    f = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    known = y >= 0 if y.ndim == 1 else ~np.isnan(y[:, 0])
    return f, f[known] * (1.0 if class_weight is None else np.asarray(class_weight)[y[known]])


def prior(N: Any, k: int, affinity: Any) -> Any:
    """sum_ij max(A_ij, 0) (1 - N_ij/k) + max(-A_ij, 0) N_ij/k, or 0 with no A."""
    if affinity is None:
        return 0.0
    A = affinity.toarray() if hasattr(affinity, "toarray") else np.asarray(affinity)
    return cp.sum(cp.multiply(A.clip(0), 1 - N / k) + cp.multiply((-A).clip(0), N / k))


def L1(Psi: Any, Phi: np.ndarray) -> Any:
    """The multi-label loss of the t x h responses Psi: the first expression in (4)."""
    active = Phi.sum(axis=1, keepdims=True) * np.ones(Phi.shape)
    on_code = across(cp.sum(cp.multiply(Phi, Psi), axis=1), Phi.shape[1])
    return cp.sum(cp.max(1 - Phi + cp.multiply(active, Psi) - on_code, axis=1))


def L1_averaged(Psi: Any, Phi: np.ndarray) -> Any:
    """The second expression in (4). It is printed as equal to the first, but is 1/k of it."""
    active = Phi.sum(axis=1, keepdims=True)
    on_code = across(cp.sum(cp.multiply(Phi / active, Psi), axis=1), Phi.shape[1])
    return cp.sum(cp.max((1 - Phi) / active + Psi - on_code, axis=1))


def L1_tilde(Z: Any, N: Any, k: int, t: float, f: Any = 1.0) -> Any:
    """sum_j max_i (Z_ij - N_ij/k) + t - tr Z, where Z_ij is code i times point j's responses.

    f weights each point's two terms, and t is then their sum.
    """
    own = Z[np.diag_indices(Z.shape[0])]
    return cp.sum(cp.multiply(f, cp.max(Z - N / k, axis=0) - own)) + t


SECOND_LOSSES = {"hinge": L2, "softmax": softmax_loss, "squared": squared_loss}
