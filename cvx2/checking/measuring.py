"""A solver's point, measured: how far it is from feasible, and its objective once repaired."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cvx2.core.problem import BaseProblem
from cvx2.core.scaling import scaling_fault
from cvx2.core.witness import named_parts
from cvx2.numerics.arrays import EPS, Array
from cvx2.numerics.rows import row_dots
from cvx2.numerics.spectral import psd_factor
from cvx2.two_layer.bounds import best_upper_bound, feasible_point
from cvx2.two_layer.evaluation import evaluate
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.slack import shortfall
from cvx2.two_layer.witness import Primal

_LONG_POINT_REPAIR = 1e-7  # the most by which separating long points may move an entry of N/k
_FINEST = 1e-10  # no evaluation of F is asked for more


def violations(problem: Problem, N: Array) -> tuple[dict[str, float], dict[str, tuple[int, int]]]:
    """The worst violation of each constraint, and the entry where it is."""
    values, vectors = np.linalg.eigh((N + N.T) / 2)
    excess = np.diag(N.diagonal() - problem.k)
    faults = {
        "symmetric": np.abs(N - N.T),
        "nonnegative": 0 * N if problem.relaxed else -N,
        "diagonal": excess if problem.relaxed else np.abs(excess),
    }
    sizes = {name: max(0.0, float(fault.max())) for name, fault in faults.items()}
    places = {name: divmod(int(fault.argmax()), len(N)) for name, fault in faults.items()}
    heaviest = np.argsort(-np.abs(vectors[:, 0]))[:2]  # in the eigenvector
    sizes["psd"], places["psd"] = (
        max(0.0, -values[0].item()),
        (int(min(heaviest)), int(max(heaviest))),
    )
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
    tol: float,
    accuracy: float,
    out_of_time: Callable[[], bool],
    far_from: float,
) -> tuple[dict[str, Any], Primal]:
    """The fields of a verdict that depend on N alone, and the point behind its objective."""
    sizes, places = violations(problem, N)
    at = evaluate(problem, repaired(problem, N, tol), max(accuracy, _FINEST), out_of_time, far_from)
    with np.errstate(all="ignore"):  # whatever overflows gives no bound
        if problem.relaxed:
            upper, point = at.bracket.upper, at.point
        else:
            upper, point = best_upper_bound(problem, at.point, most=_LONG_POINT_REPAIR)
        # The repair is ours, so whatever it added to F is not held against the caller.
        lower = np.minimum(at.slack.value_at(point.H), at.slack.value_near((N + N.T) / 2))
    fields = {
        "violations": sizes,
        "places": places,
        "repair_distance": float(np.abs(problem.k * point.H @ point.H.T - N).max()),
        "objective": upper,
        "objective_lower": float(np.fmax(lower, -np.inf)),
    }
    return fields | {"k": problem.k, "relaxed": problem.relaxed}, point


def measure_primal(problem: BaseProblem[Any, Any], primal: Any) -> dict[str, Any]:
    """The same for any other model, through its certificate. Its repair measures the violation."""
    upper, point = problem.upper_bound(primal)
    pairs = list(zip(*(named_parts("", each).values() for each in (primal, point)), strict=True))
    if problem.factored:  # the repair may add columns, and only the first factor is constrained
        pairs = [tuple(V @ V.T for V in pairs[0])]
    distance = max(float(np.abs(a - b).max() / max(1, np.abs(b).max())) for a, b in pairs if a.size)
    with np.errstate(all="ignore"):
        lower = float(np.fmax(problem.objective_below(point), -np.inf))
    fields = {"violations": {"constraints": distance}, "repair_distance": distance, "k": 1}
    return fields | {"objective": upper, "objective_lower": lower, "floor": problem.floor}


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
