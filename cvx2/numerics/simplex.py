"""Euclidean projection of rows onto the simplex."""

import numpy as np

from cvx2.numerics.arrays import Array


def project_rows(
    Z: Array, mask: Array | None = None, *, at_most: bool = False, total: Array | float = 1.0
) -> Array:
    """Project each row of Z onto {x >= 0, sum x = total}, or onto sum x <= total with `at_most`.

    Entries where `mask` is False are held at zero; a row with no free entry comes out zero.
    The result is (z - tau)+, where tau is the largest of (sum of the n largest entries - total)/n.
    `total` may be a column, with an entry for each row.
    """
    if mask is not None:
        Z = np.where(mask, Z, -np.inf)
    sums = np.sort(Z, axis=1)[:, ::-1].cumsum(axis=1)
    sums -= total
    sums /= np.arange(1.0, Z.shape[1] + 1)
    tau = sums.max(axis=1, keepdims=True)
    if at_most:
        np.maximum(tau, 0.0, out=tau)
    elif mask is not None:
        tau[np.isneginf(tau)] = 0.0
    return np.maximum(Z - tau, 0.0)
