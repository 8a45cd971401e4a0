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


def across(column: Any, width: int) -> Any:
    """The matrix column 1', with `width` equal columns."""
    return cp.reshape(column, (column.size, 1), order="F") @ np.ones((1, width))


def class_margins(B: Any, Y: np.ndarray) -> Any:
    """The l x m matrix 1 - Y_jc + B_jc - Y_j . B_j, whose row maxima are the losses (3)."""
    return 1 - Y + B - across(cp.sum(cp.multiply(Y, B), axis=1), Y.shape[1])


def L2(B: Any, Y: np.ndarray) -> Any:
    """The multi-class loss (3) of the l x m scores B."""
    return cp.sum(cp.max(class_margins(B, Y), axis=1))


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


def L1_tilde(Z: Any, N: Any, k: int, t: int) -> Any:
    """sum_j max_i (Z_ij - N_ij/k) + t - tr Z, where Z_ij is code i times point j's responses."""
    return cp.sum(cp.max(Z - N / k, axis=0)) + t - cp.trace(Z)
