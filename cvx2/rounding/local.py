"""Local search on (2): where it starts, and the best of several starts."""

from collections.abc import Callable

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist

from cvx2.core.errors import InputError
from cvx2.core.validation import choice, positive_integer, positive_number
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import dense_factor
from cvx2.numerics.threads import one_thread
from cvx2.rounding.alternation import SEARCH_TOL, Alternation, multiclass_svm
from cvx2.rounding.network import Network, top_codes, validated_units
from cvx2.two_layer.problem import Problem


def _random(problem: Problem, F: Array, h: int, rng: np.random.Generator) -> Array:
    """K^(1/2) G is distributed as X times Gaussian weights, and is free of F's basis."""
    norms = np.maximum(np.linalg.norm(F, axis=0), np.finfo(float).tiny)
    return F @ ((F / norms).T @ rng.standard_normal((problem.t, h)))


def _by_class(problem: Problem, F: Array, h: int, rng: np.random.Generator) -> Array:
    """The classes share out the units, as k-means centres of their labelled points.

    A labelled point prefers its class's nearest units. The others follow a first layer fitted so.
    """
    rows, k = problem.labelled, problem.k
    classes = np.unique(y := problem.y[rows])
    if h < k * len(classes):
        raise InputError(
            f'init="classes" needs at least {k * len(classes)} units, k for each class'
        )
    nearness = np.full((len(rows), h), -np.finfo(float).max)
    for label, units in zip(classes, np.array_split(np.arange(h), len(classes)), strict=True):
        points = F[rows[y == label]]
        centres = kmeans(points, rng.permutation(points)[: len(units)])[0]
        centres = centres[np.arange(len(units)) % len(centres)]
        nearness[np.ix_(y == label, units)] = -cdist(points, centres)
    Phi, known = top_codes(nearness, k), dense_factor(F[rows])
    first = multiclass_svm(Phi, known.R, problem.alpha / k**2, Phi / k, tol=SEARCH_TOL)
    responses = F @ known.to_public(first.W)
    responses[rows] = Phi
    return responses


INITS = {"random": _random, "classes": _by_class}


def train_local(
    problem: Problem,
    *,
    n_units: int | None = None,
    n_starts: int = 10,
    tol: float = 1e-3,
    max_rounds: int = 100,
    seed: int = 0,
    init: str = "random",
    callback: Callable[[int, float], object] | None = None,
) -> Network:
    """LOC2: alternate on (2) from several starts, and keep the best.

    `init` is "random", for random first-layer weights, or "classes", which clusters each class.
    `tol` is the relative gap to which the final weights are optimal for the final codes.
    `callback(start, objective)` is called after each start. The result's `lower_bound` is 0
    until `bounded_by` gives it a relaxation's.
    """
    h, tol = validated_units(problem, n_units), positive_number("tol", tol)
    max_rounds = positive_integer("max_rounds", max_rounds)
    rng, responses = np.random.default_rng(seed), INITS[choice("init", init, tuple(INITS))]
    with one_thread():
        steps, best = Alternation(problem), None
        for start in range(positive_integer("n_starts", n_starts)):
            Phi = top_codes(responses(problem, steps.F, h, rng), problem.k)
            state = steps.descend(Phi, max(tol, SEARCH_TOL), max_rounds)
            if callback is not None:
                callback(start, state.value)
            if best is None or state.value < best.value:
                best = state
        assert best is not None
        return steps.network(steps.descend(best, tol, max_rounds))
