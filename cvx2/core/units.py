"""Whether the columns of a matrix are in one unit."""

import numpy as np

from cvx2.core import limits
from cvx2.numerics.arrays import Matrix, is_sparse

_FAR_APART = 100  # the ratio of two columns' deviations, past which the smaller hardly counts


def mixed_units(X: Matrix) -> str | None:
    """Advice, if a column dwarfs a typical one and they do not look like pixels or counts."""
    if is_sparse(X) or X.shape[1] < 2:
        return None
    X = X[:: 1 + len(X) // 2000].astype(float)
    if not np.abs(X).max() <= limits.LARGEST_ENTRY:  # it is about to be refused
        return None
    deviations = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.nan)
    if np.isnan(deviations).all():
        return None
    ratio = np.nanmax(deviations) / np.nanquantile(deviations, 0.25, method="lower")
    if ratio < _FAR_APART or share_a_unit(X):
        return None
    return (
        f"column {np.nanargmax(deviations)} varies {ratio:.3g} times as much as others, which will "
        "hardly count; if the columns are in different units, set standardize=True"
    )


def share_a_unit(X: Matrix) -> bool:
    """Whether the columns are like pixels or word counts, which must keep their relative sizes.

    They must be many; most must span one range, or seldom vary; and one with a far smaller
    range must seldom vary, as at an image's border. Otherwise it is in another unit.
    """
    t, n = X.shape
    if is_sparse(X):
        spans = X.max(axis=0).toarray().ravel() - X.min(axis=0).toarray().ravel()
        busy = (X != 0).sum(axis=0) > 0.2 * t
    else:
        spans = np.ptp(X, axis=0)
        busy = np.array([(x != np.median(x)).mean() > 0.2 for x in X.T])
    if n < 16:
        return False
    if n > 500 and busy.mean() < 0.1:
        return True
    alike = np.median(spans) >= 0.5 * spans.max() or busy.mean() < 0.5
    return bool(alike and not (busy & (spans < 0.1 * spans.max())).any())
