"""Checks on users' numbers, arrays and kernels, for every model."""

import math
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError
from cvx2.numerics.arrays import EPS, Array, Matrix, is_sparse
from cvx2.numerics.ball import UNIT
from cvx2.numerics.data import Data, Kernel, kernel_radius
from cvx2.numerics.definite import is_positive_definite

_SINGLE = float(np.finfo(np.float32).eps)
_LEAST_DIAGONAL = 1e-280  # below this, products of entries lose digits to underflow

_LARGE_RATIO = 1e4  # |x|^2/alpha below this is ordinary, and then tol is at fault
_OUTLIER = 100  # a point or a column is an outlier at this many times the usual size


def positive_number(name: str, value: Any) -> float:
    """`value` as a float, if it is a finite number above zero."""
    with suppress(OverflowError):
        if isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf:
            return float(value)
    raise InputError(f"{name} must be a finite number above 0, got {value!r}")


def positive_integer(name: str, value: Any) -> int:
    """`value` as an int, if it is a whole number above zero (2.0 counts; True does not)."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if isinstance(value, bool) or not whole or value < 1:
        raise InputError(f"{name} must be a positive integer, got {value!r}")
    if int(value) > int(limits.LARGEST_ENTRY):
        raise InputError(f"{name} is beyond {limits.LARGEST_ENTRY:g}; use a smaller number")
    return int(value)


def real_array(
    name: str, value: Any, advice: str = "fill it in or drop that row", *, gaps: bool = False
) -> Array:
    """A float64 copy of `value`, which must be dense and finite. `gaps` allows NaN and None."""
    try:
        raw = np.asarray(value)
        if raw.dtype.kind not in "biufO":
            raise TypeError(f"its entries have type {raw.dtype}")
        limits.require(raw.size, f"entries of {name}", limits.ARRAY_ENTRIES, "use fewer rows")
        array = np.array(raw, dtype=np.float64, order="C")
    except SizeError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from error
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries; fill them in or drop those rows")
    bad = np.isinf(array) if gaps else ~np.isfinite(array)
    if bad.any():
        what = "infinity" if gaps else "NaN or infinity"
        where = np.argwhere(bad)[0].tolist()
        raise InputError(f"{name} holds {what} (first at index {tuple(where)}); {advice}")
    return array


def real_matrix(name: str, value: Any) -> Matrix:
    """A float64 copy of a finite matrix with at least one row. Sparse input becomes CSR."""
    if is_sparse(value):
        real_array(f"the stored entries of {name}", value.tocoo().data)
        matrix = sparse.csr_array(value, dtype=np.float64, copy=True)
        entries = matrix.data
    else:
        matrix = entries = real_array(name, value)
    if matrix.ndim != 2 or matrix.shape[0] == 0:
        raise InputError(
            f"{name} must be a matrix with one row per point, got shape {matrix.shape}; "
            "a single feature needs .reshape(-1, 1)"
        )
    if entries.size and max(entries.max(), -entries.min()) > limits.LARGEST_ENTRY:
        raise InputError(f"{name} has entries beyond {limits.LARGEST_ENTRY:g}; rescale it")
    return matrix


def row_count(data: Any) -> int:
    """The number of rows, without a copy. A scalar has none."""
    shape = shape_of(data)
    return shape[0] if shape else 0


def shape_of(data: Any) -> tuple[int, ...]:
    """The shape, without a copy. Of a nested list, only the length."""
    if hasattr(data, "shape"):
        return tuple(data.shape)
    return (len(data),) if hasattr(data, "__len__") else ()


def require_entries(name: str, shape: tuple[int, ...], advice: str) -> None:
    """Refuse a matrix that would be too large when dense."""
    size = np.prod(shape, dtype=float)
    limits.require(size, f"entries of {name}, of shape {shape},", limits.DENSE_ENTRIES, advice)


def weight(name: str, value: Any) -> float:
    """A regularisation weight as a float."""
    number = positive_number(name, value)
    if not limits.WEIGHT_RANGE[0] <= number <= limits.WEIGHT_RANGE[1]:
        raise InputError(f"{name} = {number:g} is outside {limits.WEIGHT_RANGE}; rescale the data")
    return number


def choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    """`value`, if it is one of the options."""
    if not (isinstance(value, str) and value in options):
        raise InputError(f"{name} must be one of {options}, got {value!r}")
    return str(value)


def targets(y: Any, t: int) -> Array:
    """One real number for each point."""
    y = real_array("y", y)
    if y.shape != (t,):
        raise InputError(f"y must have shape ({t},), one value per point; got {y.shape}")
    if np.abs(y).max() > limits.LARGEST_ENTRY:
        raise InputError(f"y has entries beyond {limits.LARGEST_ENTRY:g}; rescale it")
    return y


def signs(y: Any, t: int) -> Array:
    """A label of -1 or 1 for each point."""
    y = targets(y, t)
    bad = np.abs(y) != 1
    if bad.any():
        raise InputError(f"y must hold -1 and 1 only, but y[{bad.argmax()}] is {y[bad][0]:g}")
    return y


def validated_kernel(name: str, value: Any, *, lenient: bool = False) -> Array:
    """Return the kernel as float64, unchanged if it is symmetric and PSD within `kernel_radius`.

    Asymmetry and negative eigenvalues of the size of float32 rounding are repaired, whatever the
    dtype, since a kernel is often computed in single precision and stored in double. Rounding is
    measured against sqrt(K_ii K_jj), so that a large point hides no fault among the others.

    If the kernel fails that test, it is measured again as if each diagonal entry were at least the
    median. This is because centring leaves a point near the mean with little but rounding error.
    With `lenient`, a last test measures every entry against the largest diagonal one.
    """
    advice = "use fewer points, or explicit features such as a Nystroem approximation"
    limits.require(row_count(value), f"rows of {name}", limits.KERNEL_POINTS, advice)
    K = real_matrix(name, value.toarray() if hasattr(value, "toarray") else value)
    t = len(K)
    if K.shape != (t, t):
        raise InputError(f"{name} must be square, one row and column per point; got {K.shape}")
    dtype = np.dtype(getattr(value, "dtype", np.float64))
    eps = _SINGLE if dtype.kind == "f" and dtype.itemsize < 8 else EPS
    rounding = max(t * eps, 32 * _SINGLE)

    symmetric = (K + K.T) / 2
    diagonal = np.abs(K.diagonal())
    floors = [0.0, np.median(diagonal)]
    if lenient:
        floors.append(diagonal.max())
    for floor in floors:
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
    """Whether K is proved to be within `kernel_radius` of a PSD matrix.

    A Cholesky factorisation, with the diagonal raised by the share s, is exact for a PSD matrix
    within (s + (t + 3) u) sqrt(K_ii K_jj) of K.
    """
    t = len(K)
    zero = K.diagonal() < _LEAST_DIAGONAL
    if K[zero].any():
        return False
    raised = K.copy()
    raised.flat[:: t + 1] = K.diagonal() * (1 + kernel_radius(t) - (t + 6) * UNIT) + zero
    return is_positive_definite(raised)


def scaling_fault(data: Data, alpha: float, tol: float, weight: str = "alpha") -> str | None:
    """Advice, if rounding at the scale of the data can amount to `tol`.

    A bound sums t^2 terms of the size of K/alpha, each of which is known to a relative eps.
    """
    lengths = data.lengths
    usual = data.usual_length(alpha)
    j = int(lengths.argmax())
    ratio = float(lengths[j]) ** 2 / alpha
    if ratio < _LARGE_RATIO or data.t**2 * EPS * ratio < tol:
        return None
    cause = "at this scaling no smaller gap could be proved, as "
    if lengths[j] > _OUTLIER * usual:
        where = f"K[{j}, {j}]" if isinstance(data, Kernel) else f"X[{j}, {_largest_cell(data, j)}]"
        return (
            f"{cause}point {j} is {lengths[j] / usual:.0e} times as long as is usual "
            f"(see {where}); correct, clip or drop it"
        )
    if not isinstance(data, Kernel) and data.width > 1:
        sizes = abs(data.matrix).max(axis=0)
        sizes = sizes.toarray().ravel() if is_sparse(sizes) else sizes
        column = int(sizes.argmax())
        typical = float(np.quantile(sizes[sizes > 0], 0.25))
        if sizes[column] > _OUTLIER * typical:
            return (
                f"{cause}column {column} of X reaches {sizes[column]:.0e} where others reach "
                f"{typical:.0e}; standardise the columns"
            )
    return (
        f"{cause}the points' squared length reaches {ratio:.0e} times {weight}; raise {weight}, "
        "or centre the data and bring its columns to unit scale"
    )


def _largest_cell(data: Data, j: int) -> int:
    return int(abs(data.matrix[[j]]).argmax())
