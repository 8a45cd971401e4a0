"""The input map of every estimator, which turns rows into features or kernel values.

    inputs, Z = fit_inputs(X, kernel="rbf", center=True, scale=True, constant=True)
    inputs.explicit            # True: Z is t x n features, K = ZZ'.  False: Z is the t x t kernel
    inputs.transform(X_new)    # new rows in the same form: features, or kernel against the t rows

Either way a model's responses are `Z @ W` and `inputs.transform(X_new) @ W`. A model that works
only with kernels passes `explicit=False`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer, positive_number, real_matrix
from cvx2.numerics.arrays import (
    EPS,
    Array,
    Matrix,
    columns_at,
    dense,
    is_sparse,
    row_blocks,
    scaled_rows,
    squared_norms,
    without_empty_columns,
)

KERNELS = ("linear", "rbf", "laplacian", "poly", "precomputed")
KernelName = str | Callable[[Matrix, Matrix], Any]
_HARMLESS_NOISE = 1e-9  # rounding error of a centred kernel, relative to its median diagonal


@dataclass(frozen=True, kw_only=True, eq=False)
class Inputs:
    """A fitted map from rows to features or kernel values. Steps that are None are skipped."""

    kernel: KernelName
    kernel_gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0
    explicit: bool = False
    # First, on the columns: keep `columns`, subtract `shift` (which densifies), divide by `units`.
    columns: Array | None = None
    shift: Array | None = None
    units: Array | None = None
    # Then, unless explicit: the kernel against `rows`, centred by the training kernel's `means`.
    rows: Any = None
    means: Array | None = None
    shares: Array | None = None  # each training row's part in a mean, unless they are all equal
    # Last: divide feature vectors by `radius`, and append a feature that is always 1.
    radius: float = 1.0
    constant: bool = False

    def transform(self, X: Any) -> Matrix:
        """The features of new rows, or their kernel against the training rows."""
        Z = self._prepared(real_matrix("X", X))
        return self._finished(Z if self.explicit else self._raw_kernel(Z))

    def responses(self, X: Any, W: Array) -> Array:
        """`transform(X) @ W`, a block of rows at a time."""
        X = sparse.csr_array(X) if is_sparse(X) else np.asarray(X)
        width = len(W) if is_sparse(X) else max(len(W), X.shape[-1])
        blocks = row_blocks(X.shape[0], width, entries=1 << 22)
        return np.concatenate([self.transform(X[rows]) @ W for rows in blocks])

    @property
    def is_linear(self) -> bool:
        """Whether a model can do without the training rows."""
        return isinstance(self.kernel, str) and self.kernel == "linear"

    def without_rows(self, W: Array) -> tuple["Inputs", Array]:
        """A map and weights with the same responses that, for the linear kernel, hold no row."""
        if self.explicit or not self.is_linear:
            return self, W
        offset = self._finished(np.zeros((1, len(W)))) @ W
        if self.means is not None:  # centring a new row's kernel values is centring W
            shares = np.full(len(W), 1 / len(W)) if self.shares is None else self.shares
            W = W - np.outer(shares, W.sum(axis=0))
        plain = replace(self, explicit=True, radius=1.0, constant=True)
        plain = replace(plain, rows=None, means=None, shares=None)
        return plain, np.vstack([self.rows.T @ W / self.radius**2, offset])

    def _prepared(self, X: Matrix) -> Matrix:
        if self.columns is not None:
            X = columns_at(X, self.columns) if is_sparse(X) else X[:, self.columns]
        if self.shift is not None:
            X = dense(X) - self.shift
        if self.units is not None:
            X = X @ sparse.diags_array(1 / self.units) if is_sparse(X) else X / self.units
        return X

    def _raw_kernel(self, X: Matrix) -> Array:
        if is_precomputed(self.kernel):
            return dense(X)
        if callable(self.kernel):
            return _called(self.kernel, X, self.rows)
        if self.kernel == "laplacian":
            from sklearn.metrics.pairwise import laplacian_kernel  # slow to import

            return np.asarray(laplacian_kernel(X, self.rows, self.kernel_gamma))
        with np.errstate(over="ignore", invalid="ignore"):
            K = dense(X @ self.rows.T)
            if self.kernel == "rbf":
                distances = squared_norms(X)[:, None] - 2 * K + squared_norms(self.rows)
                K = np.exp(-self.kernel_gamma * np.maximum(distances, 0))
            elif self.kernel == "poly":
                K = (self.kernel_gamma * K + self.coef0) ** self.degree
        # Only a row absurdly far from the training rows is changed by this.
        most = limits.LARGEST_ENTRY**2
        return np.clip(np.nan_to_num(K, copy=False), -most, most, out=K)

    def _finished(self, Z: Matrix) -> Matrix:
        if not self.explicit:
            return _centred(Z, self.means, self.shares) / self.radius**2 + float(self.constant)
        Z = Z / self.radius
        if not self.constant:
            return Z
        ones = np.ones((Z.shape[0], 1))
        if is_sparse(Z):
            return sparse.hstack([Z, sparse.csr_array(ones)], format="csr")
        return np.hstack([Z, ones])


def is_precomputed(kernel: Any) -> bool:
    """Whether X is itself a kernel: scikit-learn's `pairwise` tag."""
    return isinstance(kernel, str) and kernel == "precomputed"


def fit_inputs(
    X: Any,
    *,
    kernel: KernelName = "linear",
    kernel_gamma: float | str | None = "scale",
    degree: int = 3,
    coef0: float = 1.0,
    standardize: bool = False,
    center: bool = False,
    scale: bool = False,
    constant: bool = False,
    explicit: bool = True,
    weights: Array | None = None,
    numeric: Array | None = None,
) -> tuple[Inputs, Matrix]:
    """The fitted map, and the training rows under it.

    `kernel` is one of KERNELS, or a function of two matrices of rows. With g for `kernel_gamma`,
    "rbf" is exp(-g |x - z|^2), "laplacian" is exp(-g |x - z|_1), and "poly" is
    (g x.z + coef0)^degree. g may be "scale" (or None) or "auto", as in scikit-learn's SVC.

    `standardize` first gives each column of X variance 1 and, if X is dense, mean 0. Columns
    outside the mask `numeric` are a table's 0/1 categories. They keep their scale, and the others
    get a mean variance of 1 beside them. `center`, `scale` and `constant` act in the kernel's
    feature space: subtract the mean, scale to mean squared norm 1, and append a constant 1. In
    every mean, a row counts by its `weights`.

    The result is explicit only for the linear kernel, if `explicit` allows it, and unless
    centring would densify a sparse X that has more used columns than rows.
    """
    if not callable(kernel) and not (isinstance(kernel, str) and kernel in KERNELS):
        raise InputError(f"kernel must be one of {KERNELS} or a function, got {kernel!r}")
    if isinstance(coef0, bool) or not isinstance(coef0, Real) or not math.isfinite(coef0):
        raise InputError(f"coef0 must be a finite number, got {coef0!r}")
    flags = {"standardize": standardize, "center": center, "scale": scale, "constant": constant}
    for name, flag in flags.items():
        if not isinstance(flag, bool | np.bool_):
            raise InputError(f"{name} must be True or False, got {flag!r}")
    eps = float(np.finfo(np.float32).eps) if getattr(X, "dtype", None) == np.float32 else EPS
    X = real_matrix("X", X)
    t = X.shape[0]
    if is_precomputed(kernel) and X.shape != (t, t):
        raise InputError(f"a precomputed kernel must be square for training, got shape {X.shape}")
    if is_precomputed(kernel) and standardize:
        raise InputError("standardize acts on feature columns, and a precomputed kernel has none")

    shares = None if weights is None else weights / weights.sum()
    inputs = Inputs(
        kernel=kernel,
        degree=positive_integer("degree", degree),
        coef0=float(coef0),
        constant=bool(constant),
        **_column_steps(X, kernel, standardize, center, explicit, shares, numeric),
    )
    if not inputs.explicit:
        advice = "train on fewer rows, or use the linear kernel (uncentred, if X is sparse)"
        limits.require(t, "rows of a kernel", limits.KERNEL_POINTS, advice)
    Z = inputs._prepared(X)
    width = _kernel_width(kernel_gamma, X if inputs.units is None else Z, shares)
    inputs = replace(inputs, kernel_gamma=width)
    if inputs.explicit:
        inputs = replace(inputs, radius=_root_mean_square(Z, shares) if scale else 1.0)
        return inputs, inputs._finished(Z)
    inputs = replace(inputs, shares=shares)
    if not is_precomputed(kernel):
        inputs = replace(inputs, rows=Z)
        eps = EPS
    return _fit_kernel_space(inputs, inputs._raw_kernel(Z), center, scale, eps)


def _column_steps(
    X: Matrix,
    kernel: KernelName,
    standardize: bool,
    center: bool,
    explicit: bool,
    shares: Array | None,
    numeric: Array | None,
) -> dict[str, Any]:
    linear = kernel == "linear"
    steps: dict[str, Any] = {"explicit": explicit and linear}
    is_dense = not is_sparse(X)
    if linear and is_sparse(X):  # a column that no training row uses has no effect
        steps["columns"] = used = np.unique(X.indices)
        X = columns_at(X, used)
        is_dense = center and len(used) <= X.shape[0]
        steps["explicit"] &= is_dense or not center
    limits.require_columns(X.shape[1])
    # The RBF kernel ignores a shift, and loses fewer digits after one.
    shift = is_dense and (standardize or kernel == "rbf" or (linear and center))
    mixed = numeric is not None and numeric.any() and not numeric.all()
    if shift or standardize or mixed:
        mean, deviation = _column_moments(X, shares)
        if mixed and not standardize:
            deviation[:] = np.sqrt(np.mean(deviation[numeric] ** 2))
        scaled = (deviation > 0) & (True if numeric is None else numeric)
        steps["shift"] = mean if shift or mixed else None
        steps["units"] = np.where(scaled, deviation, 1.0) if standardize or mixed else None
    return steps


def _column_moments(X: Matrix, shares: Array | None) -> tuple[Array, Array]:
    """Means and standard deviations. A column that is constant up to rounding has exactly 0."""
    t, n = X.shape
    low = dense(X.min(axis=0)).ravel()
    high = dense(X.max(axis=0)).ravel()
    size = np.maximum(np.maximum(high, -low), np.finfo(float).tiny)
    counts = np.ones(t) if shares is None else t * shares
    mean = np.where(low == high, low, scaled_rows(X, counts).sum(axis=0) / t)
    if is_sparse(X):
        counts = counts.repeat(np.diff(X.indptr))
        stored = counts * ((X.data - mean[X.indices]) / size[X.indices]) ** 2
        absent = np.maximum(t - np.bincount(X.indices, counts, minlength=n), 0)
        squares = np.bincount(X.indices, stored, minlength=n) + absent * (mean / size) ** 2
    else:
        squares = scaled_rows(((X - mean) / size) ** 2, counts).sum(axis=0)
    return mean, np.where(high - low > 8 * EPS * size, size * np.sqrt(squares / t), 0.0)


def _kernel_width(kernel_gamma: Any, X: Matrix, shares: Array | None) -> float:
    if kernel_gamma is not None and not isinstance(kernel_gamma, str):
        return positive_number("kernel_gamma", kernel_gamma)
    if kernel_gamma == "auto":
        return 1 / max(1, X.shape[1])
    if kernel_gamma not in ("scale", None):
        raise InputError(f"kernel_gamma must be a number, 'scale' or 'auto', got {kernel_gamma!r}")
    size = max(1, math.prod(X.shape))
    entries, counts = _entries(X, shares)
    mean = (counts * entries).sum() / size
    zeros = size - np.broadcast_to(counts, entries.shape).sum()
    variance = ((counts * (entries - mean) ** 2).sum() + max(zeros, 0) * mean**2) / size
    return float(1 / (X.shape[1] * variance)) if variance > 1e-300 else 1.0


def _fit_kernel_space(
    inputs: Inputs, K: Array, center: bool, scale: bool, eps: float
) -> tuple[Inputs, Array]:
    means = np.average(K, axis=0, weights=inputs.shares) if center else None
    noise = 8 * eps * float(np.abs(K).max())
    spread = float(np.average(_centred(K, means, inputs.shares).diagonal(), weights=inputs.shares))
    if spread < -noise:
        raise InputError(
            "the kernel is indefinite, not positive semidefinite; pass similarities, not distances"
        )
    radius = math.sqrt(spread) if scale and spread > noise else 1.0
    inputs = replace(inputs, means=means, radius=radius)
    K = inputs._finished(K)
    if center and noise > _HARMLESS_NOISE * radius**2 * np.median(K.diagonal() - inputs.constant):
        # Centring cancelled leading digits, and what rounding left would pass for indefiniteness.
        values, vectors = np.linalg.eigh(K)
        if max(-values[0], np.abs(K - K.T).max()) <= len(K) * noise / radius**2:
            K = (vectors * np.maximum(values, 0)) @ vectors.T
    return inputs, K


def _centred(K: Array, means: Array | None, shares: Array | None) -> Array:
    if means is None:
        return K
    K = K - means
    K -= np.average(K, axis=1, weights=shares, keepdims=True)
    return K


def _called(kernel: Callable[[Matrix, Matrix], Any], X: Matrix, rows: Matrix) -> Array:
    K = kernel(X, rows)
    if np.shape(K) != (X.shape[0], rows.shape[0]):
        raise InputError(
            f"the kernel function must map {X.shape[0]} and {rows.shape[0]} rows to a matrix of "
            f"that shape, and returned shape {np.shape(K)}; it gets two matrices, not two rows"
        )
    return dense(real_matrix("the kernel function's result", K))


def _entries(X: Matrix, shares: Array | None) -> tuple[Array, Array]:
    """Return the stored entries of X, and the weight of each."""
    entries = X.data if is_sparse(X) else X
    if shares is None:
        return entries, np.ones(1)
    counts = len(shares) * shares
    return entries, counts.repeat(np.diff(X.indptr)) if is_sparse(X) else counts[:, None]


def _root_mean_square(Z: Matrix, shares: Array | None) -> float:
    """The root of the mean squared row norm, or 1 if that is 0."""
    entries, counts = _entries(Z, shares)
    entries = entries if shares is None else entries * np.sqrt(counts)
    size = float(np.abs(entries).max(initial=0.0))
    return size * float(np.linalg.norm(entries / size)) / math.sqrt(Z.shape[0]) if size else 1.0


def scales_each(standardize: Any, X: Matrix, numeric: Array | None) -> bool:
    """Resolve `standardize` to True or False. "auto" looks at the columns in `numeric`."""
    if isinstance(standardize, bool | np.bool_):
        return bool(standardize)
    if not (isinstance(standardize, str) and standardize == "auto"):
        raise InputError(f'standardize must be "auto", True or False, got {standardize!r}')
    X = X[:: 1 + X.shape[0] // 5000]
    return not share_a_unit(X if numeric is None else X[:, numeric])


def share_a_unit(X: Matrix) -> bool:
    """Whether the columns are like pixels or word counts, which must keep their relative sizes.

    There must be at least 16. Most must have a similar range, or else be nearly constant. A column
    with a far smaller range must be nearly constant, as at an image's border, since otherwise it is
    probably in another unit.
    """
    if X.shape[1] < 16:
        return False
    if is_sparse(X):
        X = without_empty_columns(sparse.csr_array(X, dtype=float))[0]
        if not X.shape[1]:
            return True
        spans = X.max(axis=0).toarray().ravel() - X.min(axis=0).toarray().ravel()
        busy = (X != 0).sum(axis=0) > 0.2 * X.shape[0]
    else:
        X = np.asarray(X, dtype=float)
        spans = np.ptp(X, axis=0)
        busy = (np.median(X, axis=0) != X).mean(axis=0) > 0.2
    if X.shape[1] > 500 and busy.mean() < 0.1:
        return True
    alike = np.median(spans) >= 0.5 * spans.max() or busy.mean() < 0.5
    return bool(alike and not (busy & (spans < 0.1 * spans.max())).any())
