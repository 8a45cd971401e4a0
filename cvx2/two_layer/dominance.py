"""A proof that D - BB' is PSD, for a sparse D and a thin B, in memory linear in their rows.

D has no positive entry off its diagonal. So if Dv >= d o v for some v > 0, then D >= Diag d.
For any X, with B = DX + Res, and any w,

    |B'w|  <=  (sqrt(lambda_max(X'DX)) + |Diag(d)^-1/2 Res|) sqrt(w'Dw)

and it is enough that the first factor on the right is at most 1. The solver that proposes v and X
is not trusted.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spilu

from cvx2.numerics.arrays import Array, Sparse, row_blocks, squared_norms
from cvx2.numerics.ball import SAFETY, UNDERFLOW, UNIT, row_norms
from cvx2.numerics.definite import proves_psd

FILL = 600  # entries a row of the sparse factors, past which they are incomplete
_COMPLETE = 1e-3  # the residual of Dv = 1, with no step, below which they count as complete
_STEPS = 60  # of conjugate gradients, at most
_ENOUGH = 1e-9  # their residual's part of that factor, at which they stop


def proves_dominance(
    D: Sparse, D_error: Array, B: Array, B_error: Array, instead: Callable[[], bool] | None = None
) -> bool:
    """Whether D - BB' is shown to be PSD, for every D and B within these errors.

    D is symmetric. Its error is a row's sum of magnitudes, and B's is a row's norm. `instead`
    is another proof, for when D's factors are incomplete: this one is then many times slower.
    """
    lowered = D.diagonal() - SAFETY * (D_error + 2 * UNIT * (np.abs(D.diagonal()) + D_error))
    off = D - sparse.diags_array(D.diagonal())
    if not (np.isfinite(lowered).all() and lowered.min() > 0 and off.max() <= 0):
        return False
    D = sparse.csr_array(off + sparse.diags_array(lowered))
    try:
        solve = _solver(D)
    except RuntimeError:  # a pivot was 0
        return False
    ones = np.ones((len(B), 1))
    if instead is not None and np.abs(D @ solve(ones, np.zeros(len(B))) - 1).max() > _COMPLETE:
        return instead()
    # A row of a product with D is off by at most this matrix times the other's magnitudes.
    blur = abs(D) * (SAFETY * UNIT * (int(np.diff(D.indptr).max()) + 1))

    v = solve(ones, np.full(len(B), 1e-12))[:, 0]
    d = (D @ v - (blur @ v + UNDERFLOW)) / v / SAFETY
    if not (v.min() > 0 and d.min() > 0):
        return False
    X = np.empty_like(B)
    for columns in row_blocks(B.shape[1], len(B)):
        X[:, columns] = solve(B[:, columns], 1 / d)
    Y = D @ X
    sizes = row_norms(X)
    gram = X.T @ Y
    Y_error = blur @ sizes + UNDERFLOW
    error = float(sizes @ (Y_error + (len(B) + 2) * UNIT * row_norms(Y)))
    Y -= B
    residuals = row_norms(Y) + Y_error + B_error
    room = 1 - SAFETY * math.sqrt(residuals @ (residuals / d)) - 4 * UNIT
    return bool(room > 0) and proves_psd(room**2 * np.eye(len(gram)) - (gram + gram.T) / 2, error)


def _solver(D: Sparse) -> Callable[[Array, Array], Array]:
    """Make a solver by conjugate gradients, which takes no step if D's factors are complete."""
    factors = spilu(
        D.T,
        drop_tol=0.0,
        fill_factor=max(2.0, min(FILL, 2 * D.shape[0]) * D.shape[0] / D.nnz),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0.0,
        options={"SymmetricMode": True, "Equil": False},
    )

    def solve(B: Array, weights: Array) -> Array:
        X = factors.solve(B)
        residual = B - D @ X
        last = None
        for _ in range(_STEPS):
            if not weights @ squared_norms(residual) > _ENOUGH**2:
                break
            step = factors.solve(residual)
            if last is not None:
                step -= last[0] * ((step * last[1]).sum(axis=0) / last[2])
            image = D @ step
            last = step, image, (step * image).sum(axis=0) + 1e-300
            length = (step * residual).sum(axis=0) / last[2]
            X += length * step
            residual -= length * image
        return X

    return solve
