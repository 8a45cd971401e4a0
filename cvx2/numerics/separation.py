"""A repair for points that are far longer than the rest.

Such a point must have no first-layer loss at all: at a length of 1e20, a margin that is wrong by
a rounding error costs 1e4. So the repair adds a coordinate that only this point's code uses, with
weights to match. That makes all its margins negative, at a cost that does not grow with its length.
"""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.numerics.data import Data

# a point is repaired past this multiple of the usual length; a shorter one's loss costs no more
# than its repair
_LONG = 4
_MOST_POINTS = 32  # each takes a column
_PASSES = 4  # the repair of one row can undo part of another's

Point = TypeVar("Point")


def long_points(data: Data, alpha: float) -> Array:
    """The indices of the points that are long enough for a repair to be worthwhile."""
    return np.flatnonzero(data.lengths > _LONG * data.usual_length(alpha))


def best_separation(
    data: Data,
    alpha: float,
    H: Array,
    W: Array,
    evaluate: Callable[[Array, Array], tuple[float, Point, Array]],
    most: float = 0.5,
) -> tuple[float, Point]:
    """The lowest value among codes H with weights W and their repairs, and its point.

    `evaluate(H, W)` gives a value, the point that has it, and each point's largest margin, if that
    is positive. A repair adds columns, and moves no entry of HH' by more than `most`.
    """
    value, point, losses = evaluate(H, W)
    best = value, point
    long = long_points(data, alpha)
    if not losses[long].any():
        return best
    long = long[np.argsort(-losses[long])[:_MOST_POINTS]]
    # Put the share e of h_j's squared length in the new coordinate, with the response sqrt(e) c_j.
    # Its margins then fall by e c_j, and rise by at most e (|psi_j| + 1).
    psi = np.linalg.norm(data.responses(W).mid[long], axis=1)
    c = 4 * psi + data.lengths[long] / math.sqrt(alpha)
    e = np.zeros(len(long))
    for _ in range(_PASSES):
        e = np.fmin(e + 2 * losses[long] / c, most)
        rows = long[e > 0]
        roots = np.sqrt(e[e > 0])
        codes = np.pad(H, ((0, 0), (0, len(rows))))
        codes[rows] = np.hstack([H[rows] * np.sqrt(1 - e[e > 0, None]), np.diag(roots)])
        weights = np.hstack([W, data.unit_responses(rows) * (roots * c[e > 0])])
        value, point, losses = evaluate(codes, weights)
        best = min(best, (value, point), key=lambda pair: pair[0])
        if not losses[long].any():
            break
    return best
