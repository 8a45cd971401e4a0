"""Whether the scale of the data is what keeps a gap open, and which part of it."""

import numpy as np

from cvx2.numerics.arrays import EPS, is_sparse
from cvx2.numerics.data import Data, Kernel

_LARGE_RATIO = 1e4  # |x|^2/alpha below this is ordinary, and then tol is at fault
_OUTLIER = 100  # times the usual size


def scaling_fault(data: Data, alpha: float, tol: float, weight: str = "alpha") -> str | None:
    """Advice, if rounding at the scale of the data can amount to `tol`.

    A bound sums t^2 terms of the size of K/alpha, each of which is known to a relative eps.
    """
    lengths, usual = data.lengths, data.usual_length(alpha)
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
        column, typical = int(sizes.argmax()), float(np.quantile(sizes[sizes > 0], 0.25))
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
