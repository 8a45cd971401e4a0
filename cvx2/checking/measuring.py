"""A solver's point, measured: how far it is from feasible, and bounds on its objective.

An exactly feasible point is measured as it is. Any other is measured once repaired, but its lower
bound holds for the point as given too, so that the repair is never held against it.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cvx2.checking import as_given
from cvx2.checking.verdict import Standards
from cvx2.core.problem import BaseProblem
from cvx2.core.scaling import scaling_fault
from cvx2.core.witness import named_parts
from cvx2.numerics.arrays import EPS, Array
from cvx2.numerics.ball import Ball
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.rows import row_dots
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.bounds import best_upper_bound, feasible_point
from cvx2.two_layer.evaluation import Evaluation, evaluate
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import shortfall
from cvx2.two_layer.witness import Primal

_LONG_POINT_REPAIR = 1e-7  # the most by which separating long points may move an entry of N/k
_FINEST = 1e-10  # no evaluation of F is asked for more
_QUICKLY_EXACT = 32  # points up to which exact feasibility is always settled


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
    i, j = np.sort(np.argsort(-np.abs(least))[:2])[[0, -1]]  # the heaviest in the eigenvector
    depth = -float((Ball(least) @ N @ least).upper)  # what rounding cannot explain
    sizes["psd"], places["psd"] = max(0.0, depth), (int(i), int(j))
    return {name: sizes[name] for name in ("symmetric", "psd", "nonnegative", "diagonal")}, places


def repaired(problem: Problem, N: Array, tol: float) -> Array:
    """H for a feasible k HH' near N."""
    H = psd_factor((N + N.T) / 2)
    if scaling_fault(problem.data, problem.a, tol):
        # Large data can use an eigenvalue that doubles cannot show in N, so N is given them all.
        H = np.hstack([H, math.sqrt(problem.k * problem.t * EPS) * np.eye(problem.t)])
    if problem.relaxed:  # a diagonal entry below k is allowed, and has its price in F
        return H / np.sqrt(np.maximum(row_dots(H, H), problem.k))[:, None]
    return feasible_point(Primal(H, H[:0], H[:0])).H


def measure_kernel(
    problem: Problem,
    N: Array,
    standards: Standards,
    out_of_time: Callable[[], bool],
    far_from: float,
) -> tuple[dict[str, Any], Primal]:
    """The fields of a verdict that depend on N alone, and the point behind its objective."""
    (sizes, places), k = violations(problem, N), problem.k
    symmetric, accuracy = (N + N.T) / 2, max(standards.accuracy, _FINEST)

    def evaluated(H: Array) -> Evaluation:
        return evaluate(problem, H, accuracy, out_of_time, far_from)

    def distance_to(H: Array) -> float:
        return float(np.abs(k * H @ H.T - N).max())

    at = evaluated(repaired(problem, N, standards.tol))
    upper, point = at.bracket.upper, at.point
    if not problem.relaxed:
        most = min(_LONG_POINT_REPAIR, standards.feas_tol / 2)
        upper, point = best_upper_bound(problem, at.point, most)
    near, given = (
        Bracket(at.slack.value_at(point.H), upper),
        as_given.bounds(problem, symmetric, at),
    )
    distance = moved = distance_to(point.H)

    # Where N and its repair agree, the verdict holds whichever of them is the feasible one.
    room = min(30 * accuracy, standards.tol / 30) * abs(upper)
    agree = given.upper <= near.upper + room and given.lower >= near.lower - room
    feasible = None if as_given.meets_entrywise_rules(problem, N) else False
    if not agree or problem.t <= _QUICKLY_EXACT:
        feasible = as_given.is_feasible(problem, N)
    if feasible is not False and not agree:
        at = evaluated(psd_factor(N / k))
        given = _common(given, as_given.bounds(problem, N, at))
        if feasible and given.upper - given.lower > room:
            given = _common(given, Bracket(as_given.exact_lower(problem, N, at.slack), math.inf))
        point = at.point if feasible else point
    elif max(sizes.values()) <= standards.feas_tol * k < moved:
        # The repair went past the tolerance, so the nearest PSD matrix has to be as good.
        at = evaluated(psd_factor(symmetric / k))
        near, distance = Bracket(near.lower, max(upper, at.bracket.upper)), distance_to(at.point.H)

    fields = {"violations": sizes, "places": places, "k": k, "relaxed": problem.relaxed}
    return fields | _bounds(given, near, feasible, moved, distance), point


def measure_primal(problem: BaseProblem[Any, Any], primal: Any) -> dict[str, Any]:
    """The same for any other model, through its certificate. Its repair measures the violation."""
    upper, point = problem.upper_bound(primal)
    near = Bracket(problem.objective_below(point), upper)
    pairs = list(zip(*(named_parts("", each).values() for each in (primal, point)), strict=True))
    feasible: bool | None = True
    given, moved = near, 0.0
    if not all(np.array_equal(*pair) for pair in pairs):
        given, feasible = problem.unrepaired(primal, point) or near, problem.is_feasible(primal)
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
    """From the bounds at the point as given and at its repair. NaN, from overflow, is no bound."""
    if feasible:
        near, moved, distance = given, 0.0, 0.0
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
    (H, W, V), data = point, problem.data
    responses = data.responses(W)
    Z = (responses.mid - H) @ H.T
    losses = problem.f @ (Z.max(axis=1) - Z.diagonal()) + abs(shortfall(problem, H).mid)
    hinges = problem.w * problem.second_loss.values(H[problem.labelled] @ V.T, problem.Y)
    prior = {} if problem.prior is None else {"prior": problem.prior.value(H).mid}
    return {
        "first-layer loss": float(losses),
        "first-layer weights": float(problem.a / 2 * data.weight_norm(W, responses).mid),
        "second-layer loss": float(problem.gamma * hinges.sum()),
        "second-layer weights": float(problem.gamma * problem.b / 2 * np.vdot(V, V)),
    } | prior
