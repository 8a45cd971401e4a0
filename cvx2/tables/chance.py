"""Statistical tests of whether a column is related to the labels."""

import numpy as np
from scipy.special import fdtrc
from scipy.stats import rankdata

from cvx2.numerics.arrays import Array

CHANCE = 1e-3  # a pattern that is less likely than this by chance is taken as real

# This level is looser, because leaving out a column that matters is worse than asking the user
# about one that does not.
_CHANCE_TO_ASK = 5e-3
_MOST_BINS = 20


def predicts(values: Array, labels: Array) -> bool:
    """Whether the labels rise or fall with these numbers, or differ between ranges of them.

    `labels` are class numbers, with -1 for an unlabelled row. Missing values are NaN.
    """
    known = (labels >= 0) & ~np.isnan(values)
    if known.sum() < 4:
        return False
    place = (rankdata(values[known]) - 0.5) / known.sum()
    count = min(_MOST_BINS, round(len(place) ** 0.5))
    bins = np.eye(count)[(place * count).astype(int)]
    constant = np.ones((len(place), 1))
    chances = [_f_test(labels[known], constant, rich) for rich in (np.vander(place, 2), bins)]
    return min(chances) < _CHANCE_TO_ASK


def is_erratic(values: Array, labels: Array) -> bool:
    """Whether a mean for each value fits the labels far better than a cubic does."""
    known = (labels >= 0) & ~np.isnan(values)
    distinct, groups = np.unique(values[known], return_inverse=True)
    if len(distinct) <= 4:
        return False
    cubic = np.vander(np.linspace(-1, 1, len(distinct)), 4)[groups]
    return _f_test(labels[known], cubic, np.eye(len(distinct))[groups]) < CHANCE


def _f_test(labels: Array, simple: Array, rich: Array) -> float:
    """The p-value of an F test of whether `rich` fits the classes better than `simple` does."""
    Y = 1.0 * (labels[:, None] == np.unique(labels))
    errors = []
    ranks = []
    for regressors in (simple, rich):
        weights, _, rank, _ = np.linalg.lstsq(regressors, Y)
        errors.append(((regressors @ weights - Y) ** 2).sum())
        ranks.append(rank)
    extra = ranks[1] - ranks[0]
    free = len(Y) - ranks[1]
    if min(extra, free, Y.shape[1] - 1) < 1:
        return 1.0
    ratio = max(errors[0] - errors[1], 0) / extra / (errors[1] / free + 1e-9)
    # The indicators of m classes vary in m - 1 directions, but in fewer if some classes are rare.
    spread = np.cov(Y.T)
    directions = np.trace(spread) ** 2 / (spread**2).sum()
    return float(fdtrc(extra * directions, free * directions, ratio))
