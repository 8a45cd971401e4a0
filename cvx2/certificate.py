"""The two bounds on problem (20), from the problem's data and a candidate alone.

Any candidate will do, from any solver: it is first moved onto its feasible set, and the bound
is that of the moved candidate, which is returned with it.
"""

from typing import Any

import numpy as np
from scipy import sparse

from cvx2.arrays import EPS, Array, Matrix, row_blocks
from cvx2.errors import InputError
from cvx2.numerics.rows import row_dots, unit_rows
from cvx2.problem import Problem
from cvx2.slack import DENSE_ORDER, Slack
from cvx2.status import Bracket
from cvx2.validation import real_array, real_matrix
from cvx2.witness import Dual, Primal

__all__ = ["Dual", "Primal", "certify", "lower_bound", "upper_bound"]


def certify(problem: Problem, primal: Primal, dual: Dual, *, relaxed: bool = False) -> Bracket:
    """Recompute both bounds. `relaxed` refers them to the problem without N >= 0."""
    if relaxed:
        dual = dual._replace(P=sparse.csr_array((problem.t, problem.t)))
    upper, _ = upper_bound(problem, primal, relaxed=relaxed)
    return Bracket(lower_bound(problem, dual)[0], upper)


def upper_bound(problem: Problem, primal: Primal, *, relaxed: bool = False) -> tuple[float, Primal]:
    """The objective at the feasible point made from `primal`, and that point."""
    H, W, V = feasible_point(validated_primal(problem, primal), relaxed=relaxed)
    if problem.X is None:
        weights = problem._features.to_private(W)
        responses = problem._features.R @ weights
    else:
        weights, responses = W, problem.X @ W
    return objective(problem, H, responses, weights, V), Primal(H, W, V)


def lower_bound(problem: Problem, dual: Dual) -> tuple[float, Dual]:
    """t + gamma (l - <Lambda, Y>) - 1'y - t lambda_max(S + P - Diag y), or 0 if that is more.

    The returned multipliers have the eigenvalue folded into y: Diag y - S - P is PSD.
    """
    Omega, Lambda, P, y = feasible_multipliers(validated_dual(problem, dual))
    slack = Slack(problem, Omega, Lambda, P)
    if problem.t <= DENSE_ORDER:
        value, y = dense_bound(slack, slack.matrix(), y)
    else:
        value, y = _confirmed_bound(slack, y)
    return (value, Dual(Omega, Lambda, P, y)) if value > 0 else (0.0, zero_dual(problem))


def best_y(problem: Problem, Omega: Matrix, Lambda: Array, P: Matrix, H: Array) -> Dual:
    """Complete a solver's multipliers with y = the row sums of (S + P) o HH'."""
    dual = feasible_multipliers(Dual(Omega, Lambda, P, np.zeros(problem.t)))
    return dual._replace(y=row_dots(Slack(problem, *dual[:3]) @ H, H))


def zero_dual(problem: Problem) -> Dual:
    """The multipliers that prove the lower bound 0."""
    t = problem.t
    identity = sparse.eye_array(t, format="csr")
    return Dual(identity, problem.Y.copy(), sparse.csr_array((t, t)), np.ones(t))


def feasible_point(primal: Primal, *, relaxed: bool = False) -> Primal:
    """Normalise H's rows, then mix HH' with 11' until it is nonnegative.

    The mixing leaves the scores as they were. W may be in any basis.
    """
    H, W, V = primal
    largest = np.abs(H).max(axis=1, keepdims=True, initial=0.0)
    if not largest.all():  # a zero row has no direction: give it a column of its own
        H, W, V = _with_column(Primal(H, W, V), largest[:, 0] == 0)
        largest[largest == 0] = 1.0
    H = unit_rows(H / largest)
    t = len(H)
    d = 0.0 if relaxed else -min((H[r] @ H[r.start :].T).min() for r in row_blocks(t, t))
    if d <= 0:
        return Primal(H, W, V)
    e = d / (1 + d)
    keep = np.sqrt(1 - e)
    return _with_column(Primal(keep * H, keep * W, V / keep), np.full(t, np.sqrt(e)))


def _with_column(primal: Primal, column: Array) -> Primal:
    H, W, V = primal
    return Primal(
        np.column_stack([H, column]),
        np.column_stack([W, np.zeros(len(W))]),
        np.column_stack([V, np.zeros(len(V))]),
    )


def first_losses(H: Array, responses: Array) -> Array:
    """max_i u_j . (h_i - h_j) for each point j, where U = responses - H."""
    U = responses - H
    losses = np.empty(len(H))
    for rows in row_blocks(len(H), len(H)):
        products = U[rows] @ H.T
        losses[rows] = products.max(axis=1) - products.diagonal(rows.start)
    return losses


def class_margins(Y: Array, B: Array) -> Array:
    """M2_jc = 1 - Y_jc + B_jc - Y_j . B_j, for the l x m scores B of the labelled points."""
    return (B - (Y * B).sum(axis=1, keepdims=True)) + (1 - Y)


def objective(problem: Problem, H: Array, responses: Array, W: Array, V: Array) -> float:
    """The objective of (20) at N = k HH', for unit rows of H. W counts by its norm alone."""
    second = class_margins(problem.Y, H[problem.labelled] @ V.T).max(axis=1).sum()
    first = first_losses(H, responses).sum() + problem.a / 2 * np.vdot(W, W)
    return float(first + problem.gamma * (second + problem.b / 2 * np.vdot(V, V)))


def feasible_multipliers(dual: Dual) -> Dual:
    """Clip negative entries, rescale rows to sum to 1, and symmetrise P."""
    Omega = sparse.csr_array(dual.Omega).maximum(0)
    Omega = (Omega + sparse.diags_array((Omega.sum(axis=1) == 0).astype(float))).tocsr()
    Omega.data /= np.repeat(Omega.sum(axis=1), np.diff(Omega.indptr))
    Lambda = np.maximum(dual.Lambda, 0)
    Lambda[~Lambda.any(axis=1)] = 1.0
    P = sparse.csr_array(dual.P)
    P = ((P + P.T) / 2).maximum(0).tocsr()
    return Dual(Omega, Lambda / Lambda.sum(axis=1, keepdims=True), P, dual.y)


def dense_bound(slack: Slack, S: Array, y: Array, top: float | None = None) -> tuple[float, Array]:
    """The bound and the shifted y, given S = slack.matrix() and perhaps the exact eigenvalue."""
    if top is None:
        top = float(np.linalg.eigvalsh(S - np.diag(y))[-1]) if np.isfinite(S).all() else np.inf
    return float(slack.constant - (y + top).sum() - slack.rounding(S, y)), y + top


def _confirmed_bound(slack: Slack, y: Array) -> tuple[float, Array]:
    """Shift y until Cholesky succeeds: not at all, then by ever more above an estimate."""
    if (value := slack.confirm(y)) is not None:
        return value, y
    t = len(y)
    start = np.random.default_rng(0).standard_normal((t, 8))
    estimate = max(0.0, float(slack.ritz_pairs(y, start, steps=200)[0][0]))
    margin = 0.02 * estimate + t * EPS * (1 + np.abs(y).max())
    while (shifted := y + estimate + margin).sum() < slack.constant:
        if (value := slack.confirm(shifted)) is not None:
            return value, shifted
        margin *= 10
    return 0.0, y


def _shaped(name: str, value: Any, shape: tuple[int, ...]) -> Matrix:
    array = real_matrix(name, value) if sparse.issparse(value) else real_array(name, value)
    if array.shape != shape:
        raise InputError(f"{name} must have shape {shape} for this problem, got {array.shape}")
    return array


def validated_primal(problem: Problem, primal: Primal) -> Primal:
    """A copy of `primal`, checked to be finite and of the problem's shapes."""
    p = (np.shape(primal.H) or (1,))[-1]
    n = problem.t if problem.X is None else problem.X.shape[1]
    shapes = ((problem.t, p), (n, p), (problem.n_classes, p))
    return Primal(*map(_shaped, Primal._fields, primal, shapes))


def validated_dual(problem: Problem, dual: Dual) -> Dual:
    """A copy of `dual`, checked to be finite and of the problem's shapes."""
    t = problem.t
    shapes = ((t, t), problem.Y.shape, (t, t), (t,))
    return Dual(*map(_shaped, Dual._fields, dual, shapes))
