"""Both sides of Lemmas 1-3, each computed on its own terms.

Phi is t x h with k ones in each row, X is t x n, and y holds classes 0..m-1, or -1 for a point
that enters the first layer only.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from reference.losses import L1, L2, L1_tilde, one_hot


def lemma_1_left(Phi: np.ndarray, y: Any, m: int, beta: float) -> float:
    """min_V F2(Phi, V), the left of (5).

    Parameters
    ----------
    Phi : (t, h) array
        The codes, with k ones in each row and zeros elsewhere.
    y : (t,) array of int
        The class of each point, from 0 to m - 1, or -1 if it is unlabelled.
    m : int
        The number of classes.
    beta : float
        The penalty on the second layer's weights.
    """
    labelled, Y = one_hot(y, m)
    V = cp.Variable((m, Phi.shape[1]))
    return _minimum(L2(Phi[labelled] @ V.T, Y) + beta / 2 * cp.sum_squares(V))


def lemma_1_right(N: np.ndarray, y: Any, m: int, beta: float) -> float:
    """min over B in Im(N) of L2(B, Y) + (beta/2) tr(B'N^+ B), the right of (5).

    Parameters
    ----------
    N : square array
        The latent kernel, which may be augmented with rows and columns beyond the t points.
    y : (t,) array of int
        The class of each point, from 0 to m - 1, or -1 if it is unlabelled.
    m : int
        The number of classes.
    beta : float
        The penalty on the second layer's weights.
    """
    labelled, Y = one_hot(y, m)
    B, whitened = _in_image(N, m)
    return _minimum(L2(B[labelled], Y) + beta / 2 * cp.sum_squares(whitened))


def lemma_2_left(Phi: np.ndarray, X: np.ndarray, alpha: float) -> float:
    """min_W F1(W, Phi), the left of (8).

    Parameters
    ----------
    Phi : (t, h) array
        The codes, with k ones in each row and zeros elsewhere.
    X : (t, n) array
        The data, with a row for each point.
    alpha : float
        The penalty on the first layer's weights.
    """
    W = cp.Variable((Phi.shape[1], X.shape[1]))
    return _minimum(L1(X @ W.T, Phi) + alpha / 2 * cp.sum_squares(W))


def lemma_2_right(N: np.ndarray, X: np.ndarray, alpha: float, k: int) -> float:
    """min over D in Im(N) of L1~(DK, N) + (alpha/2) tr(D'N^+ DK), the right of (8).

    X gains a zero row for each row that N has beyond t: the augmented N needs the augmented
    kernel, where (8) prints DK. D enters only through E = DX, which is the variable here.

    Parameters
    ----------
    N : square array
        The latent kernel, which may be augmented with rows and columns beyond the t points.
    X : (t, n) array
        The data, with a row for each point.
    alpha : float
        The penalty on the first layer's weights.
    k : int
        The number of hidden units that are on for each point.
    """
    t = len(X)
    X = np.pad(X, ((0, len(N) - t), (0, 0)))
    E, whitened = _in_image(N, X.shape[1])
    return _minimum(L1_tilde(E @ X.T, N, k, t) + alpha / 2 * cp.sum_squares(whitened))


def lemma_3_left(Psi: np.ndarray, Phi: np.ndarray) -> float:
    """L1(Psi, Phi), the left side of Lemma 3.

    Parameters
    ----------
    Psi : (t, h) array
        The first layer's responses.
    Phi : (t, h) array
        The codes, with k ones in each row and zeros elsewhere.
    """
    return float(L1(Psi, Phi).value)


def lemma_3_right(Psi: np.ndarray, Phi: np.ndarray, *, augment: bool = True) -> float:
    """L1~ of the products of codes with responses and with codes.

    It equals the left side if h >= 2. Without the augmentation it is only a lower bound.

    Parameters
    ----------
    Psi : (t, h) array
        The first layer's responses.
    Phi : (t, h) array
        The codes, with k ones in each row and zeros elsewhere.
    augment : bool
        Whether to append the rows of kI to Phi, and rows of zeros to Psi.
    """
    t = len(Phi)
    k = int(Phi[0].sum())
    if augment:
        Phi = augmented(Phi)
        Psi = np.pad(Psi, ((0, len(Phi) - t), (0, 0)))
    return float(L1_tilde(Phi @ Psi.T, Phi @ Phi.T, k, t).value)


def augmented(Phi: np.ndarray) -> np.ndarray:
    """Phi~: Phi with the h rows of kI below it.

    Parameters
    ----------
    Phi : (t, h) array
        The codes, with k ones in each row and zeros elsewhere.
    """
    return np.vstack([Phi, Phi[0].sum() * np.eye(Phi.shape[1])])


def _in_image(N: np.ndarray, columns: int) -> tuple[Any, Any]:
    """A free matrix B with columns in Im(N), and N^(+1/2) B, whose square is tr(B'N^+ B)."""
    values, vectors = np.linalg.eigh(N)
    keep = values > len(N) * np.finfo(float).eps * values[-1]
    whitened = cp.Variable((int(keep.sum()), columns))
    return (vectors[:, keep] * np.sqrt(values[keep])) @ whitened, whitened


def _minimum(objective: Any) -> float:
    problem = cp.Problem(cp.Minimize(objective))
    problem.solve(solver="CLARABEL")
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise cp.SolverError(f"Clarabel ended with the status {problem.status!r}")
    return float(np.asarray(problem.value))
