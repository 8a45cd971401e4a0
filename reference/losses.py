"""The losses (3) and (4) and the kernel form of Lemma 3, summed over the points.

Each takes CVXPY expressions or arrays and gives an expression; `.value` evaluates it.
"""

from typing import Any

import cvxpy as cp
import numpy as np


def one_hot(y: Any, m: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the l points with y >= 0, and their l x m indicator matrix Y.

    Parameters
    ----------
    y : (t,) array of int
        The class of each point, from 0 to m - 1, or -1 if it is unlabelled.
    m : int
        The number of classes.
    """
    y = np.asarray(y)
    labelled = np.flatnonzero(y >= 0)
    return labelled, np.eye(m)[y[labelled]]


def targets(y: Any, m: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the l labelled points, and their l x m matrix Y of indicators or targets.

    Parameters
    ----------
    y : array
        The class of each point, or -1 if it is unlabelled. For the squared loss it is a t x m
        matrix of targets, with a row of NaN for an unlabelled point.
    m : int
        The number of classes, or of real targets.
    """
    y = np.asarray(y)
    if y.ndim == 1:
        return one_hot(y, m)
    labelled = np.flatnonzero(~np.isnan(y[:, 0]))
    return labelled, y[labelled]


def across(column: Any, width: int) -> Any:
    """The matrix whose columns all equal `column`.

    Parameters
    ----------
    column : array or expression
        The vector to repeat.
    width : int
        The number of columns.
    """
    return cp.reshape(column, (column.size, 1), order="F") @ np.ones((1, width))


def class_margins(B: Any, Y: np.ndarray) -> Any:
    """The l x m matrix 1 - Y_jc + B_jc - Y_j . B_j, whose row maxima are the losses (3).

    Parameters
    ----------
    B : (l, m) array or expression
        The scores of the labelled points.
    Y : (l, m) array
        The labels, with a 1 in the column of each point's class.
    """
    return 1 - Y + B - across(cp.sum(cp.multiply(Y, B), axis=1), Y.shape[1])


def L2(B: Any, Y: np.ndarray, w: Any = 1.0) -> Any:
    """The multi-class loss (3) of the l x m scores B, with the weights w on its rows.

    Parameters
    ----------
    B : (l, m) array or expression
        The scores of the labelled points.
    Y : (l, m) array
        The labels, with a 1 in the column of each point's class.
    w : float or (l,) array
        The weight of each point's loss.
    """
    return cp.sum(cp.multiply(w, cp.max(class_margins(B, Y), axis=1)))


def softmax_loss(B: Any, Y: np.ndarray, w: Any = 1.0) -> Any:
    """sum_j w_j (log sum_c exp B_jc - Y_j . B_j).

    Parameters
    ----------
    B : (l, m) array or expression
        The scores of the labelled points.
    Y : (l, m) array
        The labels, with a 1 in the column of each point's class.
    w : float or (l,) array
        The weight of each point's loss.
    """
    return cp.sum(cp.multiply(w, cp.log_sum_exp(B, axis=1) - cp.sum(cp.multiply(Y, B), axis=1)))


def squared_loss(B: Any, Y: np.ndarray, w: Any = 1.0) -> Any:
    """sum_j w_j |B_j - Y_j|^2/2.

    Parameters
    ----------
    B : (l, m) array or expression
        The scores of the labelled points.
    Y : (l, m) array
        The real targets.
    w : float or (l,) array
        The weight of each point's loss.
    """
    return cp.sum(cp.multiply(w, cp.sum(cp.square(B - Y), axis=1))) / 2


def weights(y: Any, sample_weight: Any, class_weight: Any) -> tuple[np.ndarray, np.ndarray]:
    """The weights f of all first-layer losses, and w of the labelled points' second-layer losses.

    Parameters
    ----------
    y : array
        The class of each point, or -1 if it is unlabelled. For the squared loss it is a t x m
        matrix of targets, with a row of NaN for an unlabelled point.
    sample_weight : (t,) array or None
        The weight of each point's two losses. None means all ones.
    class_weight : (m,) array or None
        The weight of each class in the second layer's loss. None means all ones.
    """
    y = np.asarray(y)
    f = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    known = y >= 0 if y.ndim == 1 else ~np.isnan(y[:, 0])
    return f, f[known] * (1.0 if class_weight is None else np.asarray(class_weight)[y[known]])


def prior(N: Any, k: int, affinity: Any) -> Any:
    """The cost of the affinity A, or 0 if there is none.

    Parameters
    ----------
    N : (t, t) array or expression
        The latent kernel.
    k : int
        The number of hidden units that are on for each point.
    affinity : (t, t) array or None
        A symmetric A. A positive entry costs A_ij (1 - N_ij/k), and a negative one |A_ij| N_ij/k.
    """
    if affinity is None:
        return 0.0
    A = affinity.toarray() if hasattr(affinity, "toarray") else np.asarray(affinity)
    return cp.sum(cp.multiply(A.clip(0), 1 - N / k) + cp.multiply((-A).clip(0), N / k))


def L1(Psi: Any, Phi: np.ndarray) -> Any:
    """The multi-label loss of the t x h responses Psi: the first expression in (4).

    Parameters
    ----------
    Psi : (t, h) array or expression
        The first layer's responses.
    Phi : (t, h) array
        The codes, with k ones in each row and zeros elsewhere.
    """
    active = Phi.sum(axis=1, keepdims=True) * np.ones(Phi.shape)
    on_code = across(cp.sum(cp.multiply(Phi, Psi), axis=1), Phi.shape[1])
    return cp.sum(cp.max(1 - Phi + cp.multiply(active, Psi) - on_code, axis=1))


def L1_averaged(Psi: Any, Phi: np.ndarray) -> Any:
    """The second expression in (4). It is printed as equal to the first, but is 1/k of it.

    Parameters
    ----------
    Psi : (t, h) array or expression
        The first layer's responses.
    Phi : (t, h) array
        The codes, with k ones in each row and zeros elsewhere.
    """
    active = Phi.sum(axis=1, keepdims=True)
    on_code = across(cp.sum(cp.multiply(Phi / active, Psi), axis=1), Phi.shape[1])
    return cp.sum(cp.max((1 - Phi) / active + Psi - on_code, axis=1))


def L1_tilde(Z: Any, N: Any, k: int, t: float, f: Any = 1.0) -> Any:
    """The kernel form of the first layer's loss, sum_j max_i (Z_ij - N_ij/k) + t - tr Z.

    Parameters
    ----------
    Z : square array or expression
        The matrix in which Z_ij is code i times point j's responses.
    N : square array or expression
        The latent kernel, of the same order as Z.
    k : int
        The number of hidden units that are on for each point.
    t : float
        The number of points or, if they have weights, the sum of f.
    f : float or array
        The weight of each point's terms in the sum and in the trace.
    """
    own = Z[np.diag_indices(Z.shape[0])]
    return cp.sum(cp.multiply(f, cp.max(Z - N / k, axis=0) - own)) + t


SECOND_LOSSES = {"hinge": L2, "softmax": softmax_loss, "squared": squared_loss}
