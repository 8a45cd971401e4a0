"""Whether the columns of a table each need a scale of their own."""

from typing import Any

import numpy as np
from scipy import sparse

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array, Matrix, is_sparse, without_empty_columns


def scales_each(standardize: Any, X: Matrix, numeric: Array | None) -> bool:
    """What `standardize` comes to, for the columns in the mask `numeric`."""
    if isinstance(standardize, bool | np.bool_):
        return bool(standardize)
    if not (isinstance(standardize, str) and standardize == "auto"):
        raise InputError(f'standardize must be "auto", True or False, got {standardize!r}')
    X = X[:: 1 + X.shape[0] // 5000]
    return not share_a_unit(X if numeric is None else X[:, numeric])


def share_a_unit(X: Matrix) -> bool:
    """Whether the columns are like pixels or word counts, which must keep their relative sizes.

    They must be many; most must span one range, or seldom vary; and one with a far smaller
    range must seldom vary, as at an image's border. Otherwise it is in another unit.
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
        spans, busy = np.ptp(X, axis=0), (np.median(X, axis=0) != X).mean(axis=0) > 0.2
    if X.shape[1] > 500 and busy.mean() < 0.1:
        return True
    alike = np.median(spans) >= 0.5 * spans.max() or busy.mean() < 0.5
    return bool(alike and not (busy & (spans < 0.1 * spans.max())).any())
