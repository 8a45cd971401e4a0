"""Both sides of Theorem 1 by trying every Boolean code, and the sets (17)-(19). For tiny t."""

import math
from collections.abc import Iterator
from itertools import combinations, product
from typing import Any

import numpy as np

from reference.lemmas import augmented, lemma_1_left, lemma_1_right, lemma_2_left, lemma_2_right

MAX_CODES = 1_000_000


def all_codes(t: int, h: int, k: int) -> Iterator[np.ndarray]:
    """Every t x h Boolean Phi with k ones per row, counting reorderings of the units as one.

    Parameters
    ----------
    t : int
        The number of points.
    h : int
        The number of hidden units.
    k : int
        The number of hidden units that are on for each point.
    """
    if not 1 <= k <= h:
        raise ValueError(f"k must lie between 1 and h = {h}, got {k}")
    if math.comb(h, k) ** t > MAX_CODES:
        raise ValueError(f"t = {t}, h = {h}, k = {k} gives over {MAX_CODES} codes; use fewer")
    rows = [tuple(int(unit in on) for unit in range(h)) for on in combinations(range(h), k)]
    for Phi in product(rows, repeat=t):
        units = list(zip(*Phi, strict=True))
        if units == sorted(units, reverse=True):
            yield np.array(Phi, dtype=float)


def problem_2(
    X: np.ndarray, y: Any, m: int, *, h: int, alpha: float, beta: float, gamma: float, k: int = 1
) -> tuple[float, np.ndarray]:
    """The global minimum of (2) with h latent units, and a Phi that attains it.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point.
    y : (t,) array of int
        The class of each point, from 0 to m - 1, or -1 if it is unlabelled.
    m : int
        The number of classes.
    h : int
        The number of hidden units.
    alpha : float
        The penalty on the first layer's weights.
    beta : float
        The penalty on the second layer's weights.
    gamma : float
        The weight of the second layer against the first.
    k : int
        The number of hidden units that are on for each point.
    """
    trials = (
        (lemma_2_left(Phi, X, alpha) + gamma * lemma_1_left(Phi, y, m, beta), Phi)
        for Phi in all_codes(len(X), h, k)
    )
    return min(trials, key=lambda trial: trial[0])


def problem_16(
    X: np.ndarray, y: Any, m: int, *, h: int, alpha: float, beta: float, gamma: float, k: int = 1
) -> tuple[float, np.ndarray]:
    """The right side of Theorem 1, and an augmented kernel N~ that attains it.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point.
    y : (t,) array of int
        The class of each point, from 0 to m - 1, or -1 if it is unlabelled.
    m : int
        The number of classes.
    h : int
        The number of hidden units.
    alpha : float
        The penalty on the first layer's weights.
    beta : float
        The penalty on the second layer's weights.
    gamma : float
        The weight of the second layer against the first.
    k : int
        The number of hidden units that are on for each point.
    """
    kernels = (Phi @ Phi.T for Phi in map(augmented, all_codes(len(X), h, k)))
    trials = (
        (lemma_2_right(N, X, alpha, k) + gamma * lemma_1_right(N, y, m, beta), N) for N in kernels
    )
    return min(trials, key=lambda trial: trial[0])


def in_N0(N: np.ndarray, h: int, k: int) -> bool:
    """Whether N is in the set (17): N = Phi Phi' for a Boolean code with h units.

    Parameters
    ----------
    N : (t, t) array
        The latent kernel.
    h : int
        The number of hidden units.
    k : int
        The number of hidden units that are on for each point.
    """
    return any(np.array_equal(N, Phi @ Phi.T) for Phi in all_codes(len(N), h, k))


def in_N1(N: np.ndarray, h: int, k: int) -> bool:
    """Whether N is in the set (18): entries in 0..k, PSD, diag N = k, and rank at most h.

    Parameters
    ----------
    N : (t, t) array
        The latent kernel.
    h : int
        The number of hidden units.
    k : int
        The number of hidden units that are on for each point.
    """
    whole = np.isin(N, np.arange(k + 1)).all()
    return bool(whole and _is_psd(N) and (N.diagonal() == k).all() and _rank(N) <= h)


def in_N2(N: np.ndarray, k: int, tol: float = 1e-9) -> bool:
    """Whether N is in the set (19): PSD, diag N = k, and N >= 0 entrywise.

    The paper prints the last condition as PSD a second time.

    Parameters
    ----------
    N : (t, t) array
        The latent kernel.
    k : int
        The number of hidden units that are on for each point.
    tol : float
        The amount by which each condition may be violated.
    """
    return bool(_is_psd(N, tol) and N.min() >= -tol and np.abs(N.diagonal() - k).max() <= tol)


def _is_psd(N: np.ndarray, tol: float = 1e-9) -> bool:
    return bool(np.abs(N - N.T).max() <= tol and np.linalg.eigvalsh(N)[0] >= -tol)


def _rank(N: np.ndarray) -> int:
    return int(np.linalg.matrix_rank(N, hermitian=True))
