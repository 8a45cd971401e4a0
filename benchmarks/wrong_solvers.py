"""Solvers of (20) that each have one bug, by which the conformance suite's power is measured.

Most hand a right solver the wrong problem, or damage its answer. None of them crashes, since any
case would show that. A bug that has a threshold comes at several.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist

from cvx2 import InputError, Problem
from cvx2.checking.judging import solve_quietly
from cvx2.numerics.arrays import Array, unit_rows

Solver = Callable[[Problem], Array]


def right(problem: Problem, tol: float = 1e-5) -> Array:
    return solve_quietly(problem, tol).N


def given(change: Callable[[Any], dict[str, Any]]) -> Solver:
    """A right solver that is given these arguments in place of the problem's own."""

    def solve(problem: Problem) -> Array:
        with suppress(InputError):  # such as labels of which none is left
            problem = problem.replace(**change(problem))
        return right(problem)

    return solve


def on_X(change: Callable[[Any], Array]) -> Solver:
    return given(lambda p: {"X": change(p.X)})


def on_K(change: Callable[[Array], Array]) -> Solver:
    """It factors the altered kernel, and passes over negative eigenvalues."""

    def factor(X: Array) -> Array:
        values, vectors = np.linalg.eigh(change(X @ X.T).astype(float))
        return vectors * np.sqrt(values.clip(0))

    return on_X(factor)


def on_N(change: Callable[[Array, int], Array]) -> Solver:
    return lambda problem: change(right(problem), problem.k)


def on_rows(stand_ins: Callable[[Any], Array]) -> Solver:
    """Only the rows that `stand_ins` names are solved for. Row j copies the code of entry j."""

    def solve(problem: Problem) -> Array:
        kept, back = np.unique(stand_ins(problem), return_inverse=True)
        if (problem.y[kept] < 0).all():
            return right(problem)
        return right(problem.subset(kept))[np.ix_(back, back)]

    return solve


def without_small_directions(X: Array, share: float = 0.0, size: float = 0.0) -> Array:
    U, values, _ = np.linalg.svd(X, full_matrices=False)
    return U * np.where(values > max(share * values[0], size), values, 0)


def kernel_if_symmetric(X: Array) -> Array:
    if not np.array_equal(X, X.T):
        return X
    values, vectors = np.linalg.eigh(X)
    return vectors * np.sqrt(values.clip(0))


def shortened(X: Array, times: float) -> Array:
    lengths = np.linalg.norm(X, axis=1, keepdims=True)
    most = times * np.median(lengths)
    return X * np.where(lengths > most, most / lengths.clip(1e-300), 1)


def standardised(X: Array) -> Array:
    return X / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def first_close_row(problem: Any, distance: float, labels: bool = True) -> Array:
    close = cdist(problem.X, problem.X) <= distance
    if labels:
        close &= problem.y[:, None] == problem.y
    return close.argmax(axis=1)


def nearest_of(problem: Any, kept: Array) -> Array:
    """For each row, itself if it is kept and otherwise the nearest kept row."""
    if not len(kept):
        return np.arange(problem.t)
    nearest = kept[cdist(problem.X, problem.X[kept]).argmin(axis=1)]
    nearest[kept] = kept
    return nearest


def whole_blocks(problem: Any, size: int) -> Array:
    """The rows after the last whole block are lost."""
    return nearest_of(problem, np.arange(problem.t - problem.t % size))


def label_lost_at_block_ends(problem: Problem, size: int) -> dict[str, Any]:
    return {"y": np.where(np.arange(problem.t) % size == size - 1, -1, problem.y)}


def few_classes(problem: Problem, most: int) -> dict[str, Any]:
    return {"y": np.minimum(problem.y, most - 1), "n_classes": min(problem.n_classes, most)}


def present_classes(problem: Problem) -> dict[str, Any]:
    present = np.unique(problem.y[problem.labelled])
    y = np.where(problem.y < 0, -1, np.searchsorted(present, problem.y))
    return {"y": y, "n_classes": max(2, len(present))}


def few_units(problem: Problem, most: int) -> Array:
    k = min(problem.k, most)
    return right(problem.replace(k=k)) * problem.k / k


def low_rank(N: Array, k: int, rank: int = 1000, share: float = 0.0) -> Array:
    """N's leading eigenvectors, made feasible again."""
    values, vectors = np.linalg.eigh(N)
    kept = np.flatnonzero(values > share * values[-1])[-rank:]
    H = unit_rows(vectors[:, kept] * np.sqrt(values[kept]))
    depth = max(0.0, -(H @ H.T).min())
    return k * (H @ H.T + depth) / (1 + depth)


def scaled(problem: Problem, name: str, factor: float) -> dict[str, float]:
    return {name: factor * getattr(problem, name)}


def clamped(problem: Problem, name: str, least: float = 0, most: float = np.inf) -> dict[str, Any]:
    return {name: np.clip(getattr(problem, name), least, most)}


def to_absolute_gap(problem: Problem, gap: float) -> Array:
    """The worst mixture of the optimum and kI that an absolute tolerance would let through."""
    solution = solve_quietly(problem, 1e-6)
    share = min(1.0, gap / problem.t)
    return (1 - share) * solution.N + share * problem.k * np.eye(problem.t)


def misstated(problem: Any, slip: str, neighbours: int = 1000) -> Array:
    """The lifted form in CVXPY, with one slip in the statement."""
    t, m = problem.t, problem.n_classes
    U, values, _ = np.linalg.svd(problem.X / np.sqrt(problem.a), full_matrices=False)
    R = U * np.minimum(values, 1e3)  # so that Clarabel converges, and only the slip shows
    G = cp.Variable((t + R.shape[1] + m,) * 2, PSD=True)
    M = G[:t, :t]
    Z = R @ G[t:-m, :t]
    B = G[problem.labelled, -m:]
    own = cp.sum(cp.multiply(problem.Y, B), axis=1, keepdims=True)
    margins = 1 - problem.Y + B - own
    hinge = cp.sum(cp.pos(margins) if slip == "sum" else cp.max(margins, axis=1))
    far = cdist(problem.X, problem.X).argsort(axis=1).argsort(axis=1) > neighbours
    first = cp.sum(cp.max(Z - M - 1e2 * (far & ~np.eye(t, dtype=bool)), axis=1)) + t - cp.trace(Z)
    weights = cp.trace(G[t:-m, t:-m]) + problem.gamma * problem.b * cp.trace(G[-m:, -m:])
    rows = problem.labelled if slip == "signs" else np.arange(t)
    statement = cp.Problem(
        cp.Minimize(first + problem.gamma * hinge + weights / 2),
        [M[np.diag_indices(t)] == 1, M[rows][:, rows] >= 0],
    )
    statement.solve(solver="CLARABEL", canon_backend="SCIPY")
    return problem.k * M.value


def family(name: str, make: Callable[[Any], Solver], *thresholds: float) -> dict[str, Solver]:
    return {name.format(f"{x:g}"): make(x) for x in thresholds}


ALTERED_DATA: dict[str, Solver] = {
    **family(
        "singular values under {} of the largest dropped",
        lambda x: on_X(partial(without_small_directions, share=x)),
        *(1e-1, 1e-2, 1e-4, 1e-6),
    ),
    **family(
        "singular values under {} dropped",
        lambda x: on_X(partial(without_small_directions, size=x)),
        *(1e-2, 1e-4, 1e-6),
    ),
    **family("X clipped at {}", lambda x: on_X(lambda X: X.clip(-x, x)), 3, 100, 1e4, 1e6),
    **family("X rounded to {} decimals", lambda x: on_X(lambda X: X.round(x)), 1, 3, 6),
    **family(
        "a jitter of {} on K", lambda x: on_K(lambda K: K + x * np.eye(len(K))), 1e-2, 1e-6, 1e-10
    ),
    **family(
        "a jitter of {} of K's mean diagonal",
        lambda x: on_K(lambda K: K + x * K.diagonal().mean() * np.eye(len(K))),
        *(1e-2, 1e-5, 1e-8),
    ),
    "X in half precision": on_X(lambda X: X.clip(-6e4, 6e4).astype(np.float16)),
    "X in single precision": on_X(lambda X: X.astype(np.float32)),
    "K in single precision": on_K(lambda K: K.astype(np.float32)),
    "a square X transposed": on_X(lambda X: X.T if X.shape[0] == X.shape[1] else X),
    "a symmetric X taken for a kernel": on_X(kernel_if_symmetric),
    "X centred": on_X(lambda X: X - X.mean(axis=0)),
    "X standardised": on_X(standardised),
    "a constant column added": on_X(lambda X: np.column_stack([X, np.ones(len(X))])),
    "constant columns dropped": on_X(lambda X: X * (np.ptp(X, axis=0) > 0)),
    "equal columns merged": on_X(lambda X: np.unique(X, axis=1)),
}
MISHANDLED_ROWS: dict[str, Solver] = {
    "equal rows merged": on_rows(partial(first_close_row, distance=0)),
    "equal rows merged whatever their labels": on_rows(
        partial(first_close_row, distance=0, labels=False)
    ),
    **family(
        "unequal rows within {} made equal",
        lambda x: given(lambda p: {"X": p.X[first_close_row(p, x, labels=False)]}),
        *(1e-1, 1e-3, 1e-6),
    ),
    **family(
        "rows within {} of X's size made equal",
        lambda x: given(lambda p: {"X": p.X[first_close_row(p, x * abs(p.X).max(), False)]}),
        *(1e-2, 1e-5),
    ),
    **family(
        "rows cut to {} times the median length",
        lambda x: on_X(partial(shortened, times=x)),
        *(3, 100),
    ),
    "rows of zeros dropped": on_rows(lambda p: nearest_of(p, np.flatnonzero(p.X.any(axis=1)))),
    "unlabelled rows dropped": on_rows(lambda p: nearest_of(p, p.labelled)),
    "no more unlabelled rows than labelled ones": on_rows(
        lambda p: nearest_of(
            p, np.flatnonzero((p.y >= 0) | ((p.y < 0).cumsum() <= (p.y >= 0).sum()))
        )
    ),
    "unlabelled rows taken to come last": given(
        lambda p: {"y": p.y[np.argsort(p.y < 0, kind="stable")]}
    ),
    "-1 taken as the last class": given(lambda p: {"y": p.y % p.n_classes}),
    **family(
        "rows after the last whole block of {} lost",
        lambda x: on_rows(partial(whole_blocks, size=x)),
        *(4, 8, 16),
    ),
    **family(
        "the last label in each block of {} lost",
        lambda x: given(partial(label_lost_at_block_ends, size=x)),
        *(8, 16, 20),
    ),
}
ASSUMED_SIZES: dict[str, Solver] = {
    **family("only {} features read", lambda x: on_X(lambda X: X[:, :x]), 4, 16, 64, 256),
    "no more features read than there are points": on_X(lambda X: X[:, : len(X)]),
    **family("at most {} classes", lambda x: given(partial(few_classes, most=x)), 2, 4, 10, 16),
    "absent classes dropped": given(present_classes),
    **family("at most {} units", lambda x: partial(few_units, most=x), 1, 4, 16, 255),
    **family("N cut to rank {}", lambda x: on_N(partial(low_rank, rank=x)), 2, 5, 10, 16),
    **family(
        "margins against the {} nearest points only",
        lambda x: partial(misstated, slip="", neighbours=x),
        *(3, 10),
    ),
}
WRONG_WEIGHTS: dict[str, Solver] = {
    **{
        f"{name} a tenth too {word}": given(partial(scaled, name=name, factor=factor))
        for name in ("alpha", "beta", "gamma")
        for word, factor in (("high", 1.1), ("low", 0.9))
    },
    **{
        f"{name} at least {x:g}": given(partial(clamped, name=name, least=x))
        for name, floors in {
            "alpha": (1e-2, 1e-6, 1e-12),
            "beta": (1e-1, 1e-3),
            "gamma": (1e-1, 1e-2),
        }.items()
        for x in floors
    },
    **{
        f"{name} at most {x:g}": given(partial(clamped, name=name, most=x))
        for name, caps in {"alpha": (10, 1e4, 1e8), "beta": (10, 100), "gamma": (10, 1e3)}.items()
        for x in caps
    },
    "k ignored": given(lambda p: {"k": 1}),
    "gamma left off the regulariser": given(lambda p: {"beta": p.beta / p.gamma}),
    "half left off alpha": given(lambda p: {"alpha": 2 * p.alpha}),
}
OTHER_BUGS: dict[str, Solver] = {
    "N >= 0 dropped": lambda p: right(p.relaxation()),
    "N >= 0 for labelled points only": partial(misstated, slip="signs"),
    "the hinge summed over the classes": partial(misstated, slip="sum"),
    "N clipped at 1": on_N(lambda N, _: N.clip(0, 1)),
    "N printed to four decimals": on_N(lambda N, _: N.round(4)),
    "entries of N under 0.01 k set to 0": on_N(lambda N, k: N * (0.01 * k < N)),
    "N's eigenvalues under 1% dropped": on_N(partial(low_rank, share=1e-2)),
    "it stops at ten times the tolerance": partial(right, tol=1e-2),
    **family("an absolute tolerance of {}", lambda x: partial(to_absolute_gap, gap=x), 1e-3, 1e-4),
}
WRONG_SOLVERS = ALTERED_DATA | MISHANDLED_ROWS | ASSUMED_SIZES | WRONG_WEIGHTS | OTHER_BUGS
