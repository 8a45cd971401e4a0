"""The checks of what a problem may add to (20): weights, and a prior on N."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.validation import real_array, real_matrix, shape_of
from cvx2.numerics.arrays import Array, Sparse

_ASYMMETRY = 1e-6  # of the largest entry: as much as single precision can leave


def validated_weights(name: str, value: Any, count: int, each: str) -> Array:
    """`count` weights, of which some may be 0."""
    weights = real_array(name, value)
    if weights.shape != (count,):
        raise InputError(
            f"{name} must have shape ({count},), one weight for each {each}; got {weights.shape}"
        )
    least, most = limits.WEIGHT_RANGE
    if (bad := (weights != 0) & ~((least <= weights) & (weights <= most))).any():
        raise InputError(
            f"{name}[{bad.argmax()}] is {weights[bad][0]:g}, but a weight must be 0 or "
            f"from {least:g} to {most:g}"
        )
    if not weights.any():
        raise InputError(f"{name} is zero for every {each}; give at least one a weight above zero")
    return weights


def class_weights(value: Any, y: Array, m: int, sample_weight: Array | None) -> Array:
    """From m weights, a mapping of some classes to theirs, or "balanced".

    "balanced" gives each class that has labels the same total weight, and keeps the sum.
    """
    if isinstance(value, str):
        if value != "balanced":
            raise InputError(f'class_weight must be "balanced", a dict or a list, got {value!r}')
        known = y >= 0
        totals = np.bincount(y[known], None if sample_weight is None else sample_weight[known], m)
        present = totals > 0
        value = np.ones(m)
        value[present] = totals.sum() / (present.sum() * totals[present])
    elif isinstance(value, Mapping):
        if unknown := [key for key in value if key not in range(m)]:
            raise InputError(f"class_weight has the key {unknown[0]!r}, but classes are 0..{m - 1}")
        value = [value.get(c, 1.0) for c in range(m)]
    return validated_weights("class_weight", value, m, "class")


def validated_affinity(value: Any, t: int) -> Sparse | None:
    """An exactly symmetric copy, less its diagonal, which costs nothing. None if that is all."""
    if shape_of(value)[:1] != (t,) or (A := real_matrix("affinity", value)).shape != (t, t):
        raise InputError(
            f"affinity must have shape ({t}, {t}), a row and a column for every point, labelled "
            f"or not; got {shape_of(value)}"
        )
    A = sparse.csr_array(A)
    if A.min() < 0 or A.max() > limits.WEIGHT_RANGE[1]:
        raise InputError(
            f"affinity has entries from {A.min():g} to {A.max():g}, outside 0 to "
            f"{limits.WEIGHT_RANGE[1]:g}; pass similarities, not a Laplacian"
        )
    if abs(A - A.T).max() > _ASYMMETRY * A.max():
        raise InputError("affinity must be symmetric; for a neighbour graph A, pass (A + A.T) / 2")
    upper = sparse.triu((A + A.T) / 2, 1, format="csr")
    upper.eliminate_zeros()
    return sparse.csr_array(upper + upper.T) if upper.nnz else None
