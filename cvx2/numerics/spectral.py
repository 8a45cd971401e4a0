"""Eigenvalue building blocks: kernel factors, top eigenpairs and a test of definiteness."""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrf

from cvx2.arrays import EPS, Array
from cvx2.errors import InputError, SizeError
from cvx2.validation import real_matrix

MAX_KERNEL_ORDER = 10_000  # the eigendecomposition holds about five such matrices: 4 GB
_SINGLE_ROUNDING = 32 * float(np.finfo(np.float32).eps)


def top_eigenpairs(S: Array, count: int) -> tuple[Array, Array]:
    """The `count` largest eigenvalues of symmetric S, largest first, and their eigenvectors."""
    n = len(S)
    count = min(count, n)
    try:
        values, vectors = eigh(S, subset_by_index=(n - count, n - 1), check_finite=False)
    except np.linalg.LinAlgError:
        values = np.empty(0)
    if len(values) != count:  # LAPACK's subset routine can fail on a tight cluster
        values, vectors = np.linalg.eigh(S)
    return values[::-1][:count], vectors[:, ::-1][:, :count]


def is_positive_definite(S: Array) -> bool:
    """Whether Cholesky succeeds on the lower triangle of C-ordered S, which is overwritten."""
    factor, info = dpotrf(S.T, lower=False, overwrite_a=True, clean=False)
    return bool(info == 0 and np.isfinite(factor.diagonal()).all())


def _factor(values: Array, vectors: Array, eps: float) -> Array:
    keep = np.flatnonzero(values > len(values) * eps * values.max(initial=0.0))[::-1]
    return np.ascontiguousarray(vectors[:, keep] * np.sqrt(values[keep]))


def psd_factor(K: Array) -> Array:
    """R with K = RR' and orthogonal columns, largest first, as many as K's numerical rank."""
    return _factor(*np.linalg.eigh(K), EPS)


def validated_kernel(name: str, value: Any) -> tuple[Array, Array]:
    """A user's kernel as float64, and its factor R as in `psd_factor`.

    Asymmetry and negative eigenvalues of the size of float32 rounding are repaired, whatever
    the dtype, since a kernel is often computed in single precision and stored in double.
    """
    if getattr(value, "shape", ())[:1] > (MAX_KERNEL_ORDER,):
        raise SizeError(
            f"{name} has {value.shape[0]} rows, past the limit of {MAX_KERNEL_ORDER} for a "
            "kernel; use fewer points, or explicit features such as a Nystroem approximation"
        )
    K = real_matrix(name, value.toarray() if hasattr(value, "toarray") else value)
    t = len(K)
    if K.shape != (t, t):
        raise InputError(f"{name} must be square, one row and column per point; got {K.shape}")
    dtype = np.dtype(getattr(value, "dtype", np.float64))
    eps = float(np.finfo(np.float32).eps) if dtype.kind == "f" and dtype.itemsize < 8 else EPS
    rounding = max(t * eps, _SINGLE_ROUNDING)
    asymmetry = np.abs(K - K.T).max()
    if asymmetry > rounding * np.abs(K).max():
        raise InputError(
            f"{name} is not symmetric (it differs from its transpose by {asymmetry:.3g}); "
            "pass the kernel between the training points, or symmetrise it"
        )
    K = (K + K.T) / 2
    values, vectors = np.linalg.eigh(K)
    if values[0] < -rounding * values[-1]:
        raise InputError(
            f"{name} is indefinite, not positive semidefinite: its eigenvalues run from "
            f"{values[0]:.3g} to {values[-1]:.3g}; pass similarities (not distances) from a "
            "valid kernel, or clip the negative eigenvalues"
        )
    R = _factor(values, vectors, eps)
    if eps > EPS or values[0] < -t * EPS * values[-1]:
        K = R @ R.T
    return K, R
