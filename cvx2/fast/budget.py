"""What each step costs in memory, and ADMM's steps in work, known before they are taken.

Work is a count of operations, in units of about one second of one 2 GHz core. ADMM compares these
counts, and not the clock, to say how often it can afford a proof. So a seed fixes the result.
"""

from bisect import bisect
from functools import partial

import numpy as np

from cvx2.core.errors import SizeError
from cvx2.fast.lists import LONGEST_LIST
from cvx2.numerics.arrays import Matrix, is_sparse
from cvx2.numerics.factors import worth_factoring
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.dominance import FILL
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import confirms_sparsely

MAX_RANK = 96  # the first-order methods add no column to H beyond this
_EVALUATIONS = 55  # of the objective in a round, with the lower bound's products counted as such
_SPARSE_COST = 10  # of a stored entry in a product, beside a dense one


def _work(calls: float, flops: float, entries: float) -> float:
    """Of calls to NumPy, of operations in matrix products, and of entries in elementwise passes."""
    return 2e-6 * calls + 1 / 45e9 * flops + 1e-9 * entries


def _entries(R: Matrix) -> int:
    return R.size if isinstance(R, np.ndarray) else _SPARSE_COST * R.nnz


def round_work(space: Coordinates, p: int) -> float:
    """One round of the first phase with p columns: passes over Z and R, and then over N."""
    t, rows = space.problem.t, sum(space.R.shape)
    evaluation = _work(100, 2 * _entries(space.R) * p, p * (20 * t + 10 * rows) + 300 * t)
    return _EVALUATIONS * evaluation + _work(0, 5 * p * t * t, 2 * t * t)


def confirmation_work(problem: Problem) -> float:
    """Forming the slack, and its Cholesky factorisation."""
    t, n = problem.t, problem.data.width
    if confirms_sparsely(problem):
        return _work(1000, 2 * t * n * n, t * (50 * n + 5000))
    return _work(1000, t**3 / 3 + t * _entries(problem.data.matrix), 10 * t * t)


def interior_bytes(order: int, rows: int) -> float:
    """Two Schur matrices unless they are large, their tables, and the step's square matrices."""
    return 8.0 * (rows**2 + min(rows, 3500) ** 2 + 10 * rows * order + 50 * order**2)


def first_phase_bytes(problem: Problem, t: int) -> float:
    """The peak of a first-order method on t of the problem's points, beside the data itself."""
    m, X = problem.n_classes, problem.X
    if X is None:
        r, public, factor = t, t, 1.5 * t * t
    elif is_sparse(X):
        r, public = len(np.unique(X.indices)), X.shape[1]
        factor = 8.0 * X.nnz * t / problem.t
        if worth_factoring(t, r):
            r = min(t, r)
            factor += 3 * t * r + 5 * r * r
    else:
        r, public = min(t, X.shape[1]), X.shape[1]
        factor = 4.0 * t * public + 4 * r * r
    p = min(t + 8, MAX_RANK)
    # L-BFGS's history and gradients, the candidate lists, and the class multipliers.
    search = 26 * (t + r + m) * p + 8 * t * min(t, LONGEST_LIST) + 8 * t * m
    square = t * t
    if confirms_sparsely(problem):
        # The proof's thin matrices and sparse factors take the place of the search's arrays.
        search, square = max(search, t * (3 * problem.data.width + 3 * FILL)), 3 * r * r
        if not confirms_sparsely(problem, filled=True):
            square += t * t
    return 8.0 * (factor + search + square + 3 * public * p)


def require_memory(problem: Problem, max_memory: float) -> None:
    """Refuse a problem that would not fit, and say what would."""
    needed = first_phase_bytes(problem, problem.t)
    if needed <= max_memory:
        return
    size = partial(first_phase_bytes, problem)
    fits = bisect(range(problem.t), max_memory, lo=1, key=size) - 1
    way = f"About {fits:,} points would fit: use a sample" if fits > 1 else "Use fewer features"
    raise SizeError(
        f"{problem.t:,} points need about {needed / 1e9:.3g} GB of memory, "
        f"past max_memory = {max_memory / 1e9:.3g} GB. {way}, or raise max_memory"
    )
