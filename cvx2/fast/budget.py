"""What each step costs in memory and in work, known before it is taken.

Work is counted from the sizes, in units of about one second of one 2 GHz core. Decisions rest
on these counts and not on the clock, so that a seed fixes the result.
"""

import numpy as np
from scipy import sparse

from cvx2.arrays import Matrix
from cvx2.errors import SizeError
from cvx2.numerics.factors import worth_factoring
from cvx2.problem import Problem
from cvx2.space import Space

MAX_RANK = 96  # the first-order methods add no column to H beyond this
MAX_CANDIDATES = 256  # margins per point
MAX_PAIRS = 128  # near-zero entries of N per point
_FLOP = 1 / 35e9  # in a matrix product
_ENTRY = 1.5e-9  # one entry of an elementwise pass


def _entries(R: Matrix) -> int:
    return int(10 * R.nnz if sparse.issparse(R) else R.size)


def round_work(space: Space, p: int) -> float:
    """One round of the first phase with p columns, its lower bound included."""
    t, rows = space.problem.t, sum(space.R.shape)
    evaluation = 4e-4 + 4 * _FLOP * _entries(space.R) * p + _ENTRY * p * (30 * t + 40 * rows)
    return 55 * evaluation + t * t * (8 * _FLOP * p + 20 * _ENTRY)


def confirmation_work(problem: Problem) -> float:
    """Forming the slack, and its Cholesky factorisation."""
    t = problem.t
    return _FLOP * (t**3 / 3 + t * _entries(problem.data.matrix)) + 10 * _ENTRY * t * t


def interior_work(order: int, rows: int) -> float:
    """One interior-point step with a matrix of this order and this many constraints."""
    flops = rows**3 / 2.5 + 40 * order**3 + 4 * rows * order**2
    return 4e-3 + _FLOP * flops + _ENTRY * (6 * rows**2 + 20 * rows * order + 200 * order**2)


def interior_bytes(order: int, rows: int) -> float:
    """The Schur matrix, the tables that it is gathered from, and the step's square matrices."""
    return 8.0 * (rows**2 + 7 * rows * order + 28 * order**2)


def first_phase_bytes(problem: Problem, method: str, t: int) -> float:
    """The peak of a first-order method on t of the problem's points, beside the data itself."""
    m, X = problem.n_classes, problem.X
    if X is None:
        r, public, factor = t, t, 1.5 * t * t
    elif sparse.issparse(X):
        r, public = len(np.unique(X.indices)), X.shape[1]
        factor = 8.0 * X.nnz * t / problem.t
        if worth_factoring(t, r):
            r = min(t, r)
            factor += 3 * t * r + 5 * r * r
    else:
        r, public = min(t, X.shape[1]), X.shape[1]
        factor = 4.0 * t * public + 4 * r * r
    p = min(t + 8, MAX_RANK)
    search = 26 * (t + r + m) * p + 6 * t * min(t, MAX_CANDIDATES + MAX_PAIRS) + 8 * t * m
    square = (12 if method == "admm" else 1) * t * t
    return 8.0 * (factor + search + square + 3 * public * p)


def require_memory(problem: Problem, method: str, max_memory: float) -> None:
    """Refuse a problem that would not fit, and say what would."""
    needed = first_phase_bytes(problem, method, problem.t)
    if needed <= max_memory:
        return
    fits, too_many = 0, problem.t
    while too_many - fits > 1:
        middle = (fits + too_many) // 2
        if first_phase_bytes(problem, method, middle) <= max_memory:
            fits = middle
        else:
            too_many = middle
    way = f"About {fits:,} points would fit: use a sample" if fits > 1 else "Use fewer features"
    raise SizeError(
        f"{problem.t:,} points need about {needed / 1e9:.3g} GB of memory with method={method!r}, "
        f"past max_memory = {max_memory / 1e9:.3g} GB. {way}, or raise max_memory"
    )
