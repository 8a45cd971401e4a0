"""Local search on (2), from codes that imitate a relaxed solution or from starts of its own."""

from collections.abc import Callable, Iterator
from operator import attrgetter

import numpy as np
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.decomposition import NMF

from cvx2.core.errors import InputError
from cvx2.core.solution import Solution
from cvx2.core.validation import choice, positive_integer, positive_number
from cvx2.numerics.arrays import Array
from cvx2.numerics.factors import dense_factor
from cvx2.numerics.threads import one_thread
from cvx2.rounding.network import (
    SEARCH_TOL,
    Alternation,
    Network,
    multiclass_svm,
    top_codes,
    validated_units,
)
from cvx2.two_layer.problem import Problem

# Once W has overfitted a point's poor code, that code never changes. So the network is retrained
# with alpha multiplied by each of these factors, and then with the original alpha.
_STIFFENING = (10.0, 3.0)


def _random(problem: Problem, F: Array, h: int, rng: np.random.Generator) -> Array:
    """Return the responses of a first layer with random weights.

    For Gaussian G, K^(1/2) G is distributed as X times Gaussian weights, and does not depend on the
    basis of F.
    """
    norms = np.maximum(np.linalg.norm(F, axis=0), np.finfo(float).tiny)
    return F @ ((F / norms).T @ rng.standard_normal((problem.t, h)))


def _by_class(problem: Problem, F: Array, h: int, rng: np.random.Generator) -> Array:
    """Return responses in which each class has its own units, at k-means centres of its points.

    A labelled point prefers its class's nearest units. An unlabelled point gets its responses from
    a first layer that is fitted to those codes.
    """
    rows = problem.labelled
    k = problem.k
    y = problem.y[rows]
    classes = np.unique(y)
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
    Phi = top_codes(nearness, k)
    known = dense_factor(F[rows])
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
    """Train a network by alternation on (2) from several starts, as the paper's LOC2 does.

    Parameters
    ----------
    problem : Problem
        The data and the penalties. It must have the hinge loss, and no sample weights, class
        weights or affinity.
    n_units : int, optional
        The number of hidden units, h. By default it is k max(8, 2m) for m classes.
    n_starts : int
        The number of starts. The network with the lowest objective is kept.
    tol : float
        The relative gap to which the final weights are optimal for the final codes.
    max_rounds : int
        The most rounds of alternation for one start.
    seed : int
        The seed of the random choices. The same seed gives the same result on the same machine.
    init : "random" or "classes"
        How each start is made. "random" draws the first layer's weights at random, and "classes"
        runs k-means within each class.
    callback : function, optional
        Called as `callback(start, objective)` after each start, which is counted from 0.

    Returns
    -------
    Network
        The best network found. Its `lower_bound` is 0 until `bounded_by` gives it a relaxation's.
    """
    h = validated_units(problem, n_units)
    tol = positive_number("tol", tol)
    max_rounds = positive_integer("max_rounds", max_rounds)
    rng = np.random.default_rng(seed)
    responses = INITS[choice("init", init, tuple(INITS))]
    with one_thread():
        steps = Alternation(problem)
        best = None
        for start in range(positive_integer("n_starts", n_starts)):
            Phi = top_codes(responses(problem, steps.F, h, rng), problem.k)
            state = steps.descend(Phi, max(tol, SEARCH_TOL), max_rounds)
            if callback is not None:
                callback(start, state.value)
            if best is None or state.value < best.value:
                best = state
        assert best is not None
        return steps.network(steps.descend(best, tol, max_rounds))


def round_solution(
    solution: Solution,
    *,
    n_units: int | None = None,
    tol: float = 1e-3,
    max_rounds: int = 100,
    seed: int = 0,
) -> Network:
    """Round a solution of the relaxation to a network, in which k units are on for each point.

    Several roundings of H are each improved by alternation on (2), and the best is kept. Some of
    its units may stay idle.

    Parameters
    ----------
    solution : Solution
        A solution of problem (20), with the hinge loss and no weights or affinity.
    n_units : int, optional
        The number of hidden units, h. By default it is k max(8, 2m) for m classes.
    tol : float
        The relative gap to which the final weights are optimal for the final codes.
    max_rounds : int
        The most rounds of alternation for one rounding.
    seed : int
        The seed of the random choices. The same seed gives the same result on the same machine.

    Returns
    -------
    Network
        The best network found, with the solution's lower bound.
    """
    problem = solution.problem
    h = validated_units(problem, n_units)
    tol = positive_number("tol", tol)
    max_rounds = positive_integer("max_rounds", max_rounds)
    return rounded(problem, solution, h, tol, max_rounds, seed).bounded_by(solution)


def rounded(
    problem: Problem, guide: Solution, h: int, tol: float, max_rounds: int, seed: int
) -> Network:
    """Round `guide`, a solution of any relaxation on these points, to a network with no bound."""
    with one_thread():
        starts = {Phi.tobytes(): Phi for Phi in _starts(guide, h, seed)}
        steps = Alternation(problem)
        rough = max(tol, SEARCH_TOL)
        states = (steps.descend(Phi, rough, max_rounds) for Phi in starts.values())
        best = min(states, key=attrgetter("value"))
        for factor in _STIFFENING:
            stiff = Alternation(problem.replace(alpha=factor * problem.alpha))
            moved = stiff.descend(best.Phi, rough, max_rounds).Phi
            best = min(best, steps.descend(moved, rough, max_rounds), key=attrgetter("value"))
        return steps.network(steps.descend(best, tol, max_rounds))


def _starts(solution: Solution, h: int, seed: int) -> Iterator[Array]:
    """Codes from clusters of H's rows and, for k > 1, from a nonnegative factorisation of N."""
    H = solution.primal.H
    k = solution.problem.k
    for groups in _clusterings(solution, h - k + 1, seed):
        groups = _by_first_appearance(groups)
        count = groups.max() + 1
        most = k if count == 1 else min(k, (h - k) // (count - 1))
        for own in {1, most}:
            yield _cluster_codes(groups, h, k, own)
    if k > 1:
        landmarks = np.random.default_rng(seed).permutation(len(H))[:500]
        factor = NMF(h, init="random", max_iter=100, tol=0, random_state=seed)
        loadings = factor.fit_transform(np.maximum(H @ H[landmarks].T, 0))
        yield top_codes(loadings * np.linalg.norm(factor.components_, axis=1), k)


def _clusterings(solution: Solution, most: int, seed: int) -> Iterator[Array]:
    """Partitions into at most `most` groups. Fewer is often better, as a unit may stay idle."""
    H = solution.primal.H
    labels = solution.labels
    most = min(most, len(H))
    yield np.zeros(len(H), dtype=int)
    if len(np.unique(labels)) <= most:
        yield labels
    if most < 2:
        return
    distinct = AgglomerativeClustering(None, distance_threshold=1e-5).fit(H).n_clusters_
    for count in np.unique(np.geomspace(2, most, 10).round().astype(int)):
        if count <= distinct:  # k-means cannot part equal rows
            yield KMeans(count, n_init=2, random_state=seed).fit_predict(H)
        yield AgglomerativeClustering(count).fit_predict(H)


def _by_first_appearance(groups: Array) -> Array:
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def _cluster_codes(groups: Array, h: int, k: int, own: int) -> Array:
    """Each group has `own` units to itself, and all share the first k - own."""
    Phi = np.zeros((len(groups), h))
    Phi[:, : k - own] = 1.0
    np.put_along_axis(Phi, k - own + own * groups[:, None] + np.arange(own), 1.0, axis=1)
    return Phi
