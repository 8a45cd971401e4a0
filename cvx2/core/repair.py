"""A user's kernel, checked and made PSD to within double rounding."""

from typing import Any

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.validation import real_matrix, shape_of
from cvx2.numerics.arrays import EPS, Array
from cvx2.numerics.ball import UNIT
from cvx2.numerics.data import kernel_radius
from cvx2.numerics.definite import is_positive_definite

_SINGLE = float(np.finfo(np.float32).eps)
_LEAST_DIAGONAL = 1e-280  # below this, products of entries lose digits to underflow


def validated_kernel(name: str, value: Any, *, lenient: bool = False) -> Array:
    """The kernel as float64: unchanged if it is symmetric and PSD within `kernel_radius`.

    Asymmetry and negative eigenvalues of the size of float32 rounding are repaired, whatever the
    dtype, since a kernel is often computed in single precision and stored in double. Rounding
    is measured against sqrt(K_ii K_jj), so that a large point hides no fault among the others.
    Where that fails, no diagonal entry counts as less than the median: centring leaves only
    noise of a point near the mean. With `lenient`, the largest is the last resort.
    """
    advice = "use fewer points, or explicit features such as a Nystroem approximation"
    limits.require((*shape_of(value), 0)[0], f"rows of {name}", limits.KERNEL_POINTS, advice)
    K = real_matrix(name, value.toarray() if hasattr(value, "toarray") else value)
    t = len(K)
    if K.shape != (t, t):
        raise InputError(f"{name} must be square, one row and column per point; got {K.shape}")
    dtype = np.dtype(getattr(value, "dtype", np.float64))
    eps = _SINGLE if dtype.kind == "f" and dtype.itemsize < 8 else EPS
    rounding = max(t * eps, 32 * _SINGLE)

    symmetric, diagonal = (K + K.T) / 2, np.abs(K.diagonal())
    for floor in (0.0, np.median(diagonal), *[diagonal.max()] * lenient):
        sizes = np.sqrt(np.maximum(diagonal, max(floor, _LEAST_DIAGONAL)))
        if (np.abs(K - symmetric) > np.outer(rounding / 2 * sizes, sizes)).any():
            fault = (
                f"is not symmetric (it differs from its transpose by {np.abs(K - K.T).max():.3g}); "
                "pass the kernel between the training points, or symmetrise it"
            )
            continue
        if _is_psd_within_radius(symmetric):
            return symmetric
        values, vectors = np.linalg.eigh(np.clip(symmetric / sizes / sizes[:, None], -1e100, 1e100))
        if values[0] >= -rounding * max(values[-1], 1.0):
            root = sizes[:, None] * vectors[:, values > 0] * np.sqrt(values[values > 0])
            root[(root * root).sum(axis=1) < _LEAST_DIAGONAL] = 0.0
            return root @ root.T  # within t u of a PSD matrix, which is inside the radius
        fault = (
            "is indefinite, not positive semidefinite: scaled by its diagonal, its eigenvalues run "
            f"from {values[0]:.3g} to {values[-1]:.3g}; pass similarities (not distances) from a "
            "valid kernel, or clip the negative eigenvalues"
        )
    raise InputError(f"{name} {fault}")


def _is_psd_within_radius(K: Array) -> bool:
    """Cholesky, with the diagonal raised by the share s, is exact for a PSD matrix within
    (s + (t + 3) u) sqrt(K_ii K_jj) of K."""
    t, zero = len(K), K.diagonal() < _LEAST_DIAGONAL
    if K[zero].any():
        return False
    raised = K.copy()
    raised.flat[:: t + 1] = K.diagonal() * (1 + kernel_radius(t) - (t + 6) * UNIT) + zero
    return is_positive_definite(raised)
