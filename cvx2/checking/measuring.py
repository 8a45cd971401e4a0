"""Measuring a solver's point: how far it is from feasible, and bounds on its objective.

An exactly feasible point is measured as it is. On large data, a change in N as small as its
rounding error can change F by any amount, so a factor of N is used only to propose witnesses.

Any other point is repaired first. The lower bound on its objective also holds for the point as
given, so that the cost of the repair never counts against it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cvx2.checking.rational import ExactProblem, exact, fits
from cvx2.checking.verdict import Tolerances
from cvx2.core.problem import BaseProblem, named_parts
from cvx2.core.validation import scaling_fault
from cvx2.numerics.arrays import EPS, Array, dense, row_dots
from cvx2.numerics.ball import Ball, Bracket
from cvx2.numerics.definite import is_exactly_psd
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.bounds import best_upper_bound, feasible_point
from cvx2.two_layer.evaluation import Evaluation, evaluate
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import Slack, shortfall
from cvx2.two_layer.terms import Primal

# The most by which separating the rows of large norm may move an entry of N/k.
_SEPARATION_REPAIR = 1e-7
_FINEST = 1e-10  # no evaluation of F is asked for a smaller relative error than this
_QUICKLY_EXACT = 32  # up to this many points, exact feasibility is always decided

_NULL = 1e-10  # a singular value of H below this fraction of the largest is rounding error


def violations(problem: Problem, N: Array) -> tuple[dict[str, float], dict[str, tuple[int, int]]]:
    """The worst violation of each constraint, and the entry where it is."""
    least = np.linalg.eigh((N + N.T) / 2)[1][:, 0]
    excess = np.diag(N.diagonal() - problem.k)
    faults = {
        "symmetric": np.abs(N - N.T),
        "nonnegative": 0 * N if problem.relaxed else -N,
        "diagonal": excess if problem.relaxed else np.abs(excess),
    }
    sizes = {name: max(0.0, float(fault.max())) for name, fault in faults.items()}
    places = {name: divmod(int(fault.argmax()), len(N)) for name, fault in faults.items()}
    i, j = np.sort(np.argsort(-np.abs(least))[:2])[[0, -1]]  # the eigenvector's two largest entries
    depth = -float((Ball(least) @ N @ least).upper)  # the part that rounding error cannot explain
    sizes["psd"] = max(0.0, depth)
    places["psd"] = (int(i), int(j))
    return {name: sizes[name] for name in ("symmetric", "psd", "nonnegative", "diagonal")}, places


def repaired(problem: Problem, N: Array, tol: float) -> Array:
    """Return a factor H for which k HH' is feasible and near N."""
    H = psd_factor((N + N.T) / 2)
    if scaling_fault(problem.data, problem.a, tol):
        # With large data, F can depend on an eigenvalue of N that is too small for doubles to show.
        # So every eigenvalue is raised to the level of rounding error.
        H = np.hstack([H, math.sqrt(problem.k * problem.t * EPS) * np.eye(problem.t)])
    if problem.relaxed:  # a diagonal entry below k is allowed, and F charges for it
        return H / np.sqrt(np.maximum(row_dots(H, H), problem.k))[:, None]
    return feasible_point(Primal(H, H[:0], H[:0])).H


def measure_kernel(
    problem: Problem,
    N: Array,
    tolerances: Tolerances,
    out_of_time: Callable[[], bool],
    far_from: float,
) -> tuple[dict[str, Any], Primal]:
    """The fields of a verdict that depend on N alone, and the point behind its objective."""
    sizes, places = violations(problem, N)
    k = problem.k
    symmetric = (N + N.T) / 2
    accuracy = max(tolerances.accuracy, _FINEST)

    def evaluated(H: Array) -> Evaluation:
        return evaluate(problem, H, accuracy, out_of_time, far_from)

    def distance_to(H: Array) -> float:
        return float(np.abs(k * H @ H.T - N).max())

    at = evaluated(repaired(problem, N, tolerances.tol))
    upper = at.bracket.upper
    point = at.point
    if not problem.relaxed:
        most = min(_SEPARATION_REPAIR, tolerances.feas_tol / 2)
        upper, point = best_upper_bound(problem, at.point, most)
    near = Bracket(at.slack.value_at(point.H), upper)
    given = bounds_as_given(problem, symmetric, at)
    distance = moved = distance_to(point.H)

    # Where N and its repair agree, the verdict holds whichever of them is the feasible one.
    room = min(30 * accuracy, tolerances.tol / 30) * abs(upper)
    agree = given.upper <= near.upper + room and given.lower >= near.lower - room
    feasible = None if meets_entrywise_rules(problem, N) else False
    if not agree or problem.t <= _QUICKLY_EXACT:
        feasible = is_feasible(problem, N)
    if feasible is not False and not agree:
        at = evaluated(psd_factor(N / k))
        given = _common(given, bounds_as_given(problem, N, at))
        if feasible and given.upper - given.lower > room:
            given = _common(given, Bracket(exact_lower(problem, N, at.slack), math.inf))
        point = at.point if feasible else point
    elif max(sizes.values()) <= tolerances.feas_tol * k < moved:
        # The repair went past the tolerance, so the nearest PSD matrix has to be as good.
        at = evaluated(psd_factor(symmetric / k))
        near = Bracket(near.lower, max(upper, at.bracket.upper))
        distance = distance_to(at.point.H)

    fields = {"violations": sizes, "places": places, "k": k, "relaxed": problem.relaxed}
    fields["floor"] = problem.floor
    return fields | _bounds(given, near, feasible, moved, distance), point


def measure_primal(problem: BaseProblem[Any, Any], primal: Any) -> dict[str, Any]:
    """The fields of a verdict on a sibling's primal point, from that model's certificate.

    The violation is measured as the distance by which the certificate's repair moves the point.
    """
    upper, point = problem.upper_bound(primal)
    near = Bracket(problem.objective_below(point), upper)
    pairs = list(zip(*(named_parts("", each).values() for each in (primal, point)), strict=True))
    feasible: bool | None = True
    given = near
    moved = 0.0
    if not all(np.array_equal(*pair) for pair in pairs):
        given = problem.unrepaired(primal, point) or near
        feasible = problem.is_feasible(primal)
        if problem.factored:  # the repair may add columns, and only the first factor is constrained
            pairs = [tuple(V @ V.T for V in pairs[0])]
        moved = max(
            float(np.abs(a - b).max() / max(1, np.abs(b).max())) for a, b in pairs if a.size
        )
    fields = {"violations": {"constraints": moved if feasible is False else 0.0}, "k": 1}
    return fields | {"floor": problem.floor} | _bounds(given, near, feasible, moved, moved)


def _common(one: Bracket, other: Bracket) -> Bracket:
    return Bracket(max(one.lower, other.lower), min(one.upper, other.upper))


def _bounds(
    given: Bracket, near: Bracket, feasible: bool | None, moved: float, distance: float
) -> dict[str, float]:
    """Combine the bounds at the point as given and at its repair into the verdict's fields.

    A NaN, which comes from overflow, is treated as an infinite bound.
    """
    if feasible:
        near = given
        moved = 0.0
        distance = 0.0
    lower = float(np.fmax(np.minimum(given.lower, near.lower), -math.inf))
    upper = float(np.fmin(np.maximum(given.upper, near.upper), math.inf))
    return {
        "objective": near.upper if feasible is False else upper,
        "objective_lower": lower,
        "objective_upper": upper,
        "repair_distance": moved,
        "distance": distance,
    }


def terms(problem: Problem, point: Primal) -> dict[str, float]:
    """The terms of the objective, in plain floating point."""
    H, W, V = point
    data = problem.data
    responses = data.responses(W)
    Z = (responses.mid - H) @ H.T
    losses = problem.f @ (Z.max(axis=1) - Z.diagonal()) + abs(shortfall(problem, H).mid)
    hinges = problem.w * problem.second_loss.values(H[problem.labelled] @ V.T, problem.Y)
    prior = {} if problem.affinity is None else {"prior": problem.prior.value(H).mid}
    return {
        "first-layer loss": float(losses),
        "first-layer weights": float(problem.a / 2 * data.weight_norm(W, responses).mid),
        "second-layer loss": float(problem.gamma * hinges.sum()),
        "second-layer weights": float(problem.gamma * problem.b / 2 * np.vdot(V, V)),
    } | prior


def meets_entrywise_rules(problem: Problem, N: Array) -> bool:
    """Whether N meets every constraint exactly, leaving semidefiniteness aside."""
    diagonal = N.diagonal().tolist()  # Python compares a float with a long integer exactly
    if problem.relaxed:
        return np.array_equal(N, N.T) and max(diagonal) <= problem.k
    return np.array_equal(N, N.T) and set(diagonal) == {problem.k} and bool(N.min() >= 0)


def is_feasible(problem: Problem, N: Array) -> bool | None:
    """Whether N is exactly feasible, or None if that could not be decided."""
    return meets_entrywise_rules(problem, N) and is_exactly_psd(N)


def bounds_as_given(problem: Problem, N: Array, near: Evaluation) -> Bracket:
    """Bounds on F(N) that hold if the symmetric N is PSD, from the witnesses of a matrix nearby."""
    lower = near.slack.value_near(N)
    upper = _upper(problem, N, near.point)
    return Bracket(float(np.fmax(lower, -math.inf)), float(np.fmin(upper, math.inf)))


def exact_lower(problem: Problem, N: Array, slack: Slack) -> float:
    """The lower bound of `bounds_as_given`, in rational arithmetic.

    It is for cases in which rounding error would swamp the floating-point bound.
    """
    if not fits(problem):
        return -math.inf
    constant, S = ExactProblem(problem).lagrangian(*slack.dual(np.zeros(problem.t))[:2])
    return math.nextafter(max(0, constant - (S * exact(N)).sum() / problem.k), -math.inf)


def _upper(problem: Problem, N: Array, point: Primal) -> float:
    """An upper bound on F(N): the objective of (20) at E = UTW' and B = UTV', where U = N/k.

    T may be any matrix, and here comes from H's pseudo-inverse. Both E and B lie in the range of N,
    and the `matrix_frac` of E is <W'W, T'UT>, with no inverse in it.
    """
    H, W, V = point
    U = Ball(N) / problem.k
    T = np.linalg.pinv(H, rtol=_NULL).T
    own = np.diag_indices(problem.t)
    codes = U @ T
    responses = problem.data.responses(W)
    M = responses @ codes.T - U
    leads = (M - M[own][:, None]).upper
    leads[own] = 0.0
    first = ((1.0 - U[own] + leads.max(axis=1)) * problem.f).sum()
    if problem.affinity is not None:
        A = dense(problem.affinity)
        first = first + ((1.0 * (A > 0) - U) * A).sum()
    losses = problem.second_loss.above(codes[problem.labelled] @ V.T, problem.Y)
    squares = Ball(W.T) @ (responses if problem.X is None else W) * problem.alpha
    squares = squares + Ball(V.T) @ V * problem.beta * problem.gamma
    weights = (squares * (Ball(T.T) @ codes)).sum() / (2 * problem.k)
    return float((first + (Ball(losses) * problem.w).sum() * problem.gamma + weights).upper)
