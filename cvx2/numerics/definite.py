"""Cholesky factorisations: proofs of semidefiniteness, and Newton systems that need a ridge."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import SAFETY, UNDERFLOW, UNIT
from cvx2.numerics.spectral import top_eigenpairs

_ATTEMPTS = 12  # the margin grows fourfold in each


def is_positive_definite(S: Array) -> bool:
    """Whether Cholesky succeeds on the lower triangle of C-ordered S, which is overwritten."""
    factor, info = dpotrf(S.T, lower=False, overwrite_a=True, clean=False)
    return bool(info == 0 and np.isfinite(factor.diagonal()).all())


def ridged_factors(build: Callable[[], Array], ridges: Iterable[float]) -> Iterator[Array | None]:
    """For each ridge, the upper Cholesky factor of `build()` with its diagonal raised by that
    share, or None if it fails. Only the lower triangle is read, and it is overwritten."""
    for ridge in ridges:
        M = build()
        M.flat[:: len(M) + 1] *= 1 + ridge
        factor, failed = dpotrf(M.T, lower=False, overwrite_a=True, clean=False)
        yield None if failed else factor
        del M, factor


def ridged_solver(M: Array, ridges: Iterable[float]) -> Callable[[Array], Array] | None:
    """A solver for symmetric M with the first of the ridges at which Cholesky succeeds."""
    factor = next((each for each in ridged_factors(M.copy, ridges) if each is not None), None)
    return None if factor is None else lambda vector: dpotrs(factor, vector)[0]


def cholesky_room(diagonal: Array, error: float) -> float:
    """How far above 0 the least eigenvalue must be for `proves_psd` to show anything.

    A Cholesky factorisation that succeeds is exact for a matrix within (t + 2) u tr S of S, in
    the 2-norm. Two more units pay for forming S's diagonal, and for lowering it.
    """
    return SAFETY * (error + (len(diagonal) + 4) * UNIT * float(np.abs(diagonal).sum()) + UNDERFLOW)


def proves_psd(S: Array, error: float) -> bool:
    """Whether every symmetric matrix within `error` of S, in the 2-norm, is shown to be PSD.

    S is overwritten.
    """
    S.flat[:: len(S) + 1] -= cholesky_room(S.diagonal(), error)
    return is_positive_definite(S)


def top_eigenvalue_above(S: Array, error: float, estimate: float | None = None) -> float:
    """A proved bound on the eigenvalues of every symmetric matrix within `error` of S.

    The estimate only says where to try first. Infinity means that nothing could be shown.
    """
    if not (np.isfinite(S).all() and math.isfinite(error)):
        return math.inf
    top = float(top_eigenpairs(S, 1)[0][0]) if estimate is None else estimate
    room = cholesky_room(top - S.diagonal(), error)
    margin = room / 4 + 4 * UNIT * abs(top)
    for _ in range(_ATTEMPTS):
        bound, shifted = top + room + margin, -S
        shifted.flat[:: len(S) + 1] += bound
        if proves_psd(shifted, error):
            return bound
        margin *= 4
    return math.inf if estimate is None else top_eigenvalue_above(S, error)
