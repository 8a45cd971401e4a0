"""Checks on users' numbers and arrays, for every model."""

import math
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError
from cvx2.numerics.arrays import Array, Matrix, is_sparse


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


def real_array(name: str, value: Any) -> Array:
    """A float64 copy of `value`, which must be dense and hold finite real numbers."""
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
    if not np.isfinite(array).all():
        where = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise InputError(
            f"{name} holds NaN or infinity (first at index {where}); fill it in or drop that row"
        )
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
    if (bad := np.abs(y) != 1).any():
        raise InputError(f"y must hold -1 and 1 only, but y[{bad.argmax()}] is {y[bad][0]:g}")
    return y
