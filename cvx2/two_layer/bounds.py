"""The two bounds on problem (20), from the problem's data as given and a candidate alone.

Any candidate will do, from any solver: it is first moved onto its feasible set, and the bound
is that of the moved candidate, which is returned with it. Both bounds pay for their own rounding,
as docs/reference/rounding-errors.md derives.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from cvx2.core.problem import shaped_like
from cvx2.numerics import margins
from cvx2.numerics.arrays import EPS, Array, Matrix, Sparse, least_product, row_dots, unit_rows
from cvx2.numerics.ball import UNIT, Ball
from cvx2.numerics.separation import best_separation
from cvx2.two_layer.slack import DENSE_ORDER, Slack, confirms_sparsely
from cvx2.two_layer.terms import Dual, Primal, Terms, has_target

_TIGHT_UP_TO = 3000  # points; up to here, y may be an interior point's, which leaves no room


def best_upper_bound(problem: Terms, primal: Primal, most: float = 0.5) -> tuple[float, Primal]:
    """Like `upper_bound`, but also try giving each row of large norm a coordinate of its own."""
    return separated(problem, primal, partial(objective_above, problem), most)


def separated(
    problem: Terms,
    primal: Primal,
    above: Callable[[Primal], tuple[float, Array]],
    most: float = 0.5,
) -> tuple[float, Primal]:
    """Like `best_upper_bound`, for any model. `above` bounds its objective and its first losses."""
    H, W, V = problem.feasible(primal)

    def evaluate(H: Array, W: Array) -> tuple[float, Primal, Array]:
        point = Primal(H, W, np.hstack([V, np.zeros((len(V), H.shape[1] - V.shape[1]))]))
        value, losses = above(point)
        return value, point, losses

    return best_separation(problem.data, problem.a, H, W, evaluate, most)


def lower_bound(problem: Terms, dual: Dual) -> tuple[float, Dual]:
    """Return the lower bound that any multipliers prove, and those multipliers made feasible.

    The bound is t + gamma (l - <Lambda, Y>) - 1'y - t lambda_max(S + P - Diag y), or 0 if that is
    more. In the multipliers that are returned, y includes the eigenvalue, so that Diag y - S - P is
    PSD. docs/data/beyond.md gives the formula for a problem with options.

    Parameters
    ----------
    problem : Problem
        The instance of problem (20).
    dual : Dual
        The multipliers (Omega, Lambda, P, y). Any of the right shapes give a valid bound.
    """
    zero = problem.trivial()[1]
    Omega, Lambda, P, y = sparse_dual(shaped_like("dual", dual, zero))
    if np.array_equal(Lambda, problem.Y) and problem.prior.apart is None:  # N = 11' then costs 0
        return 0.0, zero
    if problem.t > DENSE_ORDER and 0 < len(rows := _in_use(problem, Omega, Lambda, P)) < problem.t:
        part = problem.subset(rows, X=problem.data.on_rows(rows))
        Omega = Omega[rows][:, rows]
        Lambda = Lambda[np.isin(problem.labelled, rows)]
        P = P[rows][:, rows]
        value, dual = lower_bound(part, Dual(Omega, Lambda, P, y[rows]))
        return value, embedded(problem, rows, part.y, dual)
    with np.errstate(all="ignore"):  # whatever overflows gives the bound 0
        slack = Slack(problem, Omega, Lambda, P)
        value, y = slack.bound(y) if problem.t <= DENSE_ORDER else _confirmed_bound(slack, y)
    return (value, sparse_dual(slack.dual(y))) if value > 0 else (0.0, zero)


def _in_use(problem: Terms, Omega: Matrix, Lambda: Array, P: Matrix) -> Array:
    """Return the points that appear in a multiplier or the prior, and at least one labelled point.

    The others have a row of zeros in the slack, so the bound is that of the problem without them.
    """
    entries = sparse.coo_array(abs(Omega) + abs(P))
    used = np.zeros(problem.t, bool)
    apart = (entries.row != entries.col) & (entries.data > 0)
    used[entries.row[apart]] = used[entries.col[apart]] = True
    used[problem.labelled] |= (Lambda != problem.Y).any(axis=1)
    used[problem.labelled[problem.w.argmax()]] = True
    return np.flatnonzero(used | problem.prior.joined)


def sparse_dual(dual: Dual) -> Dual:
    """Return the multipliers with Omega and P sparse, as a solution holds them."""
    return dual._replace(Omega=sparse.csr_array(dual.Omega), P=sparse.csr_array(dual.P))


def feasible_point(primal: Primal, *, relaxed: bool = False) -> Primal:
    """Normalise H's rows, then mix HH' with 11' until it is nonnegative.

    The mixing leaves the scores as they were. W may be in any basis. A point that is feasible
    to within rounding is returned as it is.
    """
    H, W, V = primal
    rounding = (H.shape[1] + 4) * UNIT
    if not np.abs(row_dots(H, H) - 1).max() <= rounding:
        largest = np.abs(H).max(axis=1, keepdims=True, initial=0.0)
        if not largest.all():  # a zero row has no direction: give it a column of its own
            H, W, V = _with_column(Primal(H, W, V), largest[:, 0] == 0)
            largest[largest == 0] = 1.0
        H = unit_rows(H / largest)
    t = len(H)
    d = 0.0 if relaxed else -least_product(H, 0.0)
    if d <= rounding:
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


def objective_above(problem: Terms, point: Primal) -> tuple[float, Array]:
    """Return the upper bound at a result of `feasible_point`, and each point's first-layer loss.

    Doubles are seldom exactly feasible. If the |h_j|^2 are within nu of 1, an exactly feasible
    point is near, whose margins are larger by at most 2 nu, and whose terms by a factor near 1.
    """
    p = point.H.shape[1]
    nu = float(np.abs(row_dots(point.H, point.H) - 1).max()) + (p + 1) * UNIT
    value, losses = terms_above(problem, point, 2 * nu)
    return value * (1 + 2 * nu + (2 * p + 16) * EPS), losses


def terms_above(problem: Terms, point: Primal, slack: float = 0.0) -> tuple[float, Array]:
    """Return the objective's formula, rounded up, and each point's first-layer loss.

    The formula is sum_j max_i u_j . (h_i - h_j) + (a/2)|W|^2 + gamma (hinge + (b/2)|V|^2), with any
    weights and prior. The rows of H may have any length.

    `slack` is added to each margin, and the prior pays for that much in each entry of N/k.
    """
    H, W, V = point
    responses = problem.data.responses(W)
    losses = np.maximum(margins.code_margins_above(responses - H, H) + slack, 0)
    second = problem.second_loss.above(Ball(H[problem.labelled]) @ V.T, problem.Y)
    if problem.is_weighted:
        losses = _weighted(losses, problem.f)
        second = _weighted(second, problem.w)
    size = float(problem.data.weight_norm(W, responses).upper)
    prior = problem.prior.above(H, slack)
    first = losses.sum() + problem.a / 2 * size + max(prior, 0.0)
    total = first + problem.gamma * (second.sum() + problem.b / 2 * np.vdot(V, V))
    # Those terms are all nonnegative, so adding them up has a relative error.
    total *= 1 + (problem.t + V.size + 16) * EPS
    if not total >= 0:  # NaN, from an overflow
        return math.inf, losses
    if prior < 0:  # under a negative affinity, at an N that is not feasible
        total = (Ball(total) + prior).upper
    return float(total), losses


def _weighted(losses: Array, weights: Array) -> Array:
    """Multiply losses by weights, rounding up. A weight of 0 removes even an infinite loss."""
    return (Ball(np.where(weights > 0, losses, 0.0)) * weights).upper


def _confirmed_bound(slack: Slack, y: Array) -> tuple[float, Array]:
    """Prove a bound at y or, if that fails, at y shifted ever further past an estimate."""
    if not slack.value(y) > 0:
        return 0.0, y
    value = slack.confirm(y)
    if value is not None:
        return value, y
    t = len(y)
    tight = confirms_sparsely(slack.problem) and t <= _TIGHT_UP_TO
    if tight and (value := slack.confirm_densely(y)) is not None:
        return value, y
    start = np.random.default_rng(0).standard_normal((t, 8))
    try:
        estimate = max(0.0, slack.ritz_pairs(y, start, 200, slack.problem.data.kernel_times)[0][0])
    except (ValueError, np.linalg.LinAlgError):  # the slack overflowed
        return 0.0, y
    margin = 0.02 * estimate + t * EPS * (1 + np.abs(y).max())
    while slack.value(shifted := y + estimate + margin) > 0:
        value = slack.confirm(shifted)
        if value is not None:
            return value, shifted
        margin *= 10
    return 0.0, y


def embedded(problem: Terms, rows: Array, labels: Array, dual: Dual) -> Dual:
    """Extend the multipliers of a problem on these `rows`, with these `labels`, to all points."""
    t = problem.t
    Omega, Lambda, P, _ = dual
    y = problem.level.mid.copy()
    y[rows] = dual.y

    def placed(M: Matrix) -> Sparse:
        M = sparse.coo_array(M)
        return sparse.csr_array((M.data, (rows[M.row], rows[M.col])), shape=(t, t))

    classes = np.zeros((t, problem.n_classes))
    classes[problem.labelled] = problem.Y
    known = has_target(labels)
    same = (problem.y[rows] == labels).reshape(len(rows), -1).all(axis=1)[known]
    classes[rows[known][same], : Lambda.shape[1]] = Lambda[same]
    others = sparse.diags_array(1.0 - np.bincount(rows, minlength=t), format="csr")
    return Dual(placed(Omega) + others, classes[problem.labelled], placed(P), y)
