"""What each method costs in time and in memory, known before it runs.

Work is a count of operations, in units of about one second of one 2 GHz core. The solver compares
these counts, and not the clock, so that a seed fixes the result. The coefficients were fitted to
measured times and peaks, and need to be right only to within a factor of two.
"""

import math
from bisect import bisect
from functools import partial
from typing import NamedTuple

import numpy as np

from cvx2.core.errors import SizeError
from cvx2.fast import settings
from cvx2.numerics.arrays import Array, Matrix, is_sparse
from cvx2.numerics.factors import worth_factoring
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.dominance import FILL
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import confirms_sparsely

START_UP = 0.05  # in seconds and in work. Until more has been done, the pace is taken to be 1
_EVALUATIONS = 55  # of the objective in a round, with the lower bound's products counted as such
_SPARSE_COST = 10  # of a stored entry in a product, beside a dense one
_WIDEST_SUPPORT = 40  # entries in a row of Omega, past which tied margins need no more rows
_MOST_CLASS_ROWS = 12  # that a point usually needs under the hinge


def _work(calls: float, flops: float, entries: float) -> float:
    """The work of so many calls to NumPy, operations in products, and elementwise operations."""
    return 2e-6 * calls + 1 / 45e9 * flops + 1e-9 * entries


def _entries(R: Matrix) -> int:
    return R.size if isinstance(R, np.ndarray) else _SPARSE_COST * R.nnz


def round_work(coordinates: Coordinates, p: int) -> float:
    """The work of a round of ADMM with p columns: its passes over Z and R, and then over N."""
    t = coordinates.problem.t
    rows = sum(coordinates.R.shape)
    evaluation = _work(100, 2 * _entries(coordinates.R) * p, p * (20 * t + 10 * rows) + 300 * t)
    return _EVALUATIONS * evaluation + _work(0, 5 * p * t * t, 2 * t * t)


def confirmation_work(problem: Problem) -> float:
    """The work of proving a lower bound, which is forming the slack and factoring it."""
    t = problem.t
    n = problem.data.width
    if confirms_sparsely(problem):
        return _work(1000, 2 * t * n * n, t * (50 * n + 5000))
    return _work(1000, t**3 / 3 + t * _entries(problem.data.matrix), 10 * t * t)


class LiftedSize(NamedTuple):
    """The size of the lifted SDP on some of the points."""

    order: int
    rows: int  # of its working set, about


def lifted_size(
    coordinates: Coordinates, members: Array, supports: Array, pairs: int
) -> LiftedSize:
    """The size for that mask of points.

    `supports` counts the entries in each row of Omega, and `pairs` those of P. A few of the latter
    are usual, so they count only if a prior pushes points apart, which can make them very many.
    """
    problem = coordinates.problem
    points = int(members.sum())
    m = problem.n_classes
    ties = np.minimum(supports[members], _WIDEST_SUPPORT).sum()
    class_rows = m - 1 if problem.always_active.any() else min(m - 1, _MOST_CLASS_ROWS)
    rows = 8 * points + 0.3 * ties + class_rows * members[problem.labelled].sum()
    if problem.prior.apart is not None:
        rows += pairs / 2
    return LiftedSize(points + min(points, coordinates.R.shape[1]) + m, int(rows))


def interior_rounds(size: LiftedSize, t: int, tol: float) -> float:
    """The interior point's time, as a number of ADMM's rounds on t points."""
    steps = 8 + 2 * min(7.0, -math.log10(tol))
    step = 0.1 + ((size.rows + 2 * size.order) / 900) ** 2.4
    return float(steps * step * 125 / (t + 200))


def interior_bytes(order: int, rows: int) -> float:
    """The interior point's peak: one or two Schur matrices, their tables, and square matrices."""
    return 8.0 * (
        rows**2 + min(rows, settings.ALWAYS_SHOWN_FROM) ** 2 + 10 * rows * order + 50 * order**2
    )


def admm_bytes(problem: Problem, t: int) -> float:
    """ADMM's peak on t of the problem's points, beside the data itself."""
    m = problem.n_classes
    X = problem.X
    width = t if X is None else X.shape[1]  # the rows of the W that is returned
    if X is None:
        r = t
        factor = 1.5 * t * t
    elif is_sparse(X):
        r = len(np.unique(X.indices))
        factor = 8.0 * X.nnz * t / problem.t
        if worth_factoring(t, r):
            r = min(t, r)
            factor += 3 * t * r + 5 * r * r
    else:
        r = min(t, width)
        factor = 4.0 * t * width + 4 * r * r
    p = min(t + settings.START_COLUMNS, settings.MAX_RANK)
    # L-BFGS's history and gradients, the sparsity pattern, and the class multipliers.
    search = 26 * (t + r + m) * p + 8 * t * min(t, settings.LONGEST_ROW) + 8 * t * m
    square = t * t
    if confirms_sparsely(problem):
        # The proof's thin matrices and sparse factors take the place of the search's arrays.
        search = max(search, t * (3 * problem.data.width + 3 * FILL))
        square = 3 * r * r
        if not confirms_sparsely(problem, filled=True):
            square += t * t
    return 8.0 * (factor + search + square + 3 * width * p)


def require_memory(problem: Problem, max_memory: float) -> None:
    """Refuse a problem that would not fit, and say what would."""
    needed = admm_bytes(problem, problem.t)
    if needed <= max_memory:
        return
    size = partial(admm_bytes, problem)
    fits = bisect(range(problem.t), max_memory, lo=1, key=size) - 1
    way = f"About {fits:,} points would fit: use a sample" if fits > 1 else "Use fewer features"
    raise SizeError(
        f"{problem.t:,} points need about {needed / 1e9:.3g} GB of memory, "
        f"past max_memory = {max_memory / 1e9:.3g} GB. {way}, or raise max_memory"
    )
