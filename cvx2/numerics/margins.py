"""Stochastic multipliers and max-margin losses, in forms in which nothing large cancels.

Each row has one entry of its own: the diagonal, or the true class. A stochastic row is defined
by its other entries, and its own takes what they leave. So a weight of 1e-20 keeps its digits,
and a row with no weight elsewhere contributes exact zeros, however large its point is.
"""

from fractions import Fraction

import numpy as np

from cvx2.numerics.arrays import (
    EPS,
    Array,
    Matrix,
    identity_like,
    is_sparse,
    pair_blocks,
    scaled_rows,
)
from cvx2.numerics.ball import SAFETY, UNDERFLOW, UNIT, Ball, row_norms
from cvx2.numerics.threads import in_parallel

# A bound on the relative error of a row's exponentials and logarithms. Each is within a few units
# of rounding, and its argument is off by u times at most 745, past which an exponential underflows.
_ELEMENTARY = 1024 * UNIT


def within_unit_mass(M: Matrix) -> Matrix:
    """Nonnegative M with each row scaled down, if need be, so that its exact sum is at most 1."""
    sums = M.sum(axis=1)
    room = M.shape[1] * EPS
    over = sums > 1 - room
    return scaled_rows(M, np.where(over, (1 - 2 * room) / np.maximum(sums, 0.5), 1.0))


def elsewhere(M: Matrix, own: Matrix) -> Matrix:
    """The entries outside the 0/1 mask `own`, of the stochastic matrix made from M.

    Negative entries are clipped, and rows are rescaled unless they sum to 1 within rounding.
    """
    M = M.maximum(0) if is_sparse(M) else np.maximum(M, 0)
    sums = M.sum(axis=1)
    rescale = (np.abs(sums - 1) > M.shape[1] * EPS) & (sums > UNDERFLOW)
    return within_unit_mass(scaled_rows(M - M * own, 1 / np.where(rescale, sums, 1.0)))


def completed(moved: Matrix, own: Matrix) -> Matrix:
    """The stochastic matrix whose entries outside `own` are `moved`."""
    return moved + scaled_rows(own, 1 - moved.sum(axis=1))


def exactly_stochastic(A: Array, own: Array) -> Array:
    """Make a matrix of fractions exactly stochastic. `own` has each row's own column."""
    A = (A + np.abs(A)) / 2
    for row, column in zip(A, own, strict=True):
        row[column] = Fraction(0)
        row /= max(row.sum(), 1)
        row[column] = 1 - row.sum()
    return A


def from_stochastic(M: Array) -> float:
    """How far M is from stochastic: its most negative entry, or its worst error in a row sum."""
    return float(max(-M.min(), np.abs(M.sum(axis=1) - 1).max()))


def thinned(O: Matrix, shrink: Array) -> Matrix:
    """The stochastic matrix with O's entries off the diagonal, row j's divided by shrink_j."""
    identity = identity_like(O)
    return completed(scaled_rows(O - O * identity, 1 / shrink), identity)


def residual(moved: Matrix, own: Matrix) -> Matrix:
    """`own` less the stochastic matrix that has `moved` elsewhere.

    The entries in `own` are rounded sums of the others.
    """
    return scaled_rows(own, moved.sum(axis=1)) - moved


def residual_ball(moved: Array, own: Array) -> Ball:
    """`residual`, with the rounding of those sums."""
    D = residual(moved, own)
    return Ball(D, (own.shape[1] * UNIT) * (D * own))


def leads_above(scores: Ball, Y: Array, margin: float) -> Array:
    """Upper bounds on margin + B_jc - Y_j . B_j for the wrong classes, and 0 for the true one."""
    own = scores[np.arange(len(Y)), Y.argmax(axis=1)][:, None]
    return np.where(Y > 0, 0.0, (scores - own + margin).upper)


def code_margins_above(U: Ball, H: Array) -> Array:
    """For each j, an upper bound on the largest u_j . (h_i - h_j) over i other than j."""
    t, p = H.shape
    centred = H - H.mean(axis=0)  # no margin changes, and the errors shrink where H is clustered

    def leads(rows: slice) -> Array:
        products = U.mid[rows] @ centred.T
        own = products.diagonal(rows.start).copy()
        np.fill_diagonal(products[:, rows], -np.inf)
        return products.max(axis=1) - own

    largest = np.concatenate(in_parallel(leads, pair_blocks(t, t)))
    # By Cauchy-Schwarz: U's radius, and u for each of p terms, the centring and two subtractions.
    blur = row_norms(U.rad) + (p + 3) * UNIT * row_norms(U.mid)
    reach = row_norms(centred)
    return largest + SAFETY * blur * (reach + reach.max())


def log_sum_exp(Z: Array) -> Ball:
    """log sum_c exp Z_jc, to a relative accuracy where a row's largest is 0."""
    rows = np.arange(len(Z))
    best = Z.argmax(axis=1)
    top = Z[rows, best]
    rest = np.exp(Z - top[:, None])
    rest[rows, best] = 0.0
    tail = np.log1p(rest.sum(axis=1))
    return Ball(tail, (_ELEMENTARY + Z.shape[1] * UNIT) * tail + UNDERFLOW) + top


def scaled_softplus(d: Array, n: Array) -> Ball:
    """n log(1 + exp(d/n)) for n >= 0, which is max(d, 0) at n = 0. It rises with both d and n."""
    ratio = np.divide(np.abs(d), n, out=np.full(d.shape, np.inf), where=n > 0)
    tail = n * np.log1p(np.exp(-ratio))
    return Ball(tail, _ELEMENTARY * tail + UNDERFLOW) + np.maximum(d, 0)


def binary_entropy_below(p: Array) -> Array:
    """-p log p - (1 - p) log(1 - p), less more than a few further roundings could add to it."""
    inside = (p > UNDERFLOW) & (p < 1)
    p = np.where(inside, p, 0.5)
    return inside * (1 - _ELEMENTARY) * (-p * np.log(p) - (1 - p) * np.log1p(-p))


def entropy(moved: Array) -> Ball:
    """The entropy of each row of the stochastic matrix that `moved` defines.

    The own entry 1 - s adds -(1 - s) log(1 - s), whose slope in s is at most 37 in size, since
    `within_unit_mass` keeps s a rounding away from 1. The entries may be off by a rounding.
    """
    mass = moved.sum(axis=1)
    others = -moved * np.log(np.where(moved > 0, moved, 1.0))
    own = -(1 - mass) * np.log1p(-mass)
    blur = _ELEMENTARY * own + 40 * moved.shape[1] * UNIT * mass
    return Ball(others, _ELEMENTARY * others).sum(axis=1) + Ball(own, blur)
