"""Right and wrong answers for each model, built to be exactly feasible as doubles."""

import math

import numpy as np

from cvx2.family.softmax_network.network import local_search

GRID = 2.0**22  # products of entries on this grid, and their sums, are exact


def on_grid(V):
    return np.trunc(V * GRID) / GRID


def blocks(groups):
    return (groups[:, None] == groups) * 1.0


def two_layer(solution, rng):
    problem = solution.problem
    t, k, H = problem.t, problem.k, solution.primal.H
    identity, classes = np.eye(t), blocks(problem.y)
    H = on_grid(np.column_stack([H * (1 - 2e-6), np.full(t, 1.9e-3)]))
    best = np.where(identity, 1.0, H @ H.T)
    yield solution.N
    for N in (best, classes, identity, np.ones((t, t)), blocks(rng.integers(3, size=t))):
        yield k * N
    yield k * np.where(identity, 1.0, 1e-30)
    for N in (best, classes, np.ones((t, t))):
        yield k * np.where(identity, 1.0, N * (1 - 2.0 ** -rng.integers(1, 52)))
    yield k * np.where(identity, 1.0, np.where(classes, 0.5, 1e-30))


def unconstrained(solution, rng):
    W = solution.primal
    yield from (W * factor for factor in (1, 0, -1, 1 + 10 ** rng.uniform(-8, 0)))
    yield from (W + 1e-30, np.ones(W.shape), np.eye(*W.shape), np.full(W.shape, 1e-30))


def multiple_kernels(solution, rng):
    mu, c = solution.primal
    for weights in (mu, np.maximum(mu, 1e-30), 0 * mu, 0 * mu + 1, 0 * mu + 1e-30):
        yield weights, c
    yield from ((mu, c * factor) for factor in (0, 1 + 10 ** rng.uniform(-8, 0)))


def robust(solution, rng):
    M, t = solution.primal, solution.problem.t
    others = np.arange(t) != np.abs(solution.problem.y).argmax()
    without = M * np.outer(others, others)
    yield from (M, without, without + np.diag(1e-30 * ~others), M * (1 - 10 ** rng.uniform(-8, 0)))
    yield from (0 * M, np.eye(t) / 8, np.ones((t, t)) / 8, np.full((t, t), 1e-30))
    yield np.outer(others, others) * np.floor(GRID / (t - 1)) / GRID
    yield blocks(rng.integers(2, size=t)) / 8


def manifold(solution, rng):
    t = solution.problem.t
    values, vectors = np.linalg.eigh(solution.primal)
    V = vectors * np.sqrt(values.clip(0))
    unit = 2.0 ** math.ceil(math.log2(np.abs(V).max() + 1e-30))
    for each in (V, V[:, -1:], V * (1 + 10 ** rng.uniform(-6, 0))):
        each = on_grid(each / unit)
        each[-1] = -each[:-1].sum(axis=0)
        yield each @ each.T * unit**2
    yield from ((t * np.eye(t) - 1) * size for size in (0, 1, 2.0**-3, 2.0**-100))


def clustering(solution, rng):
    (V, W), t = solution.primal, solution.problem.t
    halves = np.eye(2)[np.argsort(np.argsort(V @ V[0])) * 2 // t]
    for each in (halves, rng.permutation(halves)):
        yield each, np.zeros((len(W), 2))
        yield each, W @ V.T @ each * 2 / t
    # A little of a strictly feasible matrix, and columns of each row's own to make its length 1.
    share = 10 ** rng.uniform(-4.5, -1)
    constant = np.full(t, (share * (t / 2 - 1) / (t - 1)) ** 0.5)
    V = on_grid(np.column_stack([V * (1 - share) ** 0.5, constant]))
    own = np.zeros((t, t, 9))
    for j, rest in enumerate(np.round((1 - (V * V).sum(axis=1)) * GRID**2).astype(int)):
        for place in range(9):
            own[j, j, place] = (root := math.isqrt(rest)) / GRID
            rest -= root**2
    V = np.hstack([V, own.reshape(t, -1)])
    yield from ((V, np.pad(W * s, ((0, 0), (0, V.shape[1] - W.shape[1])))) for s in (1, 0.9))


def softmax_network(solution, rng):
    """Actual networks, whose codes are exactly feasible, and codes of four halves."""
    t = solution.problem.t
    for width in (1, 2, 3):
        network = local_search(solution.problem, rng.integers(width, size=t))
        H = np.eye(network.V.shape[1])[network.units]
        yield from ((H, network.W * factor, network.V) for factor in (1, 0.9, 0))
    _, W, V = solution.primal
    H = np.full((t, 4), 0.5)
    H[:, 0] *= rng.choice([-1, 1], t)
    yield H, rng.standard_normal((len(W), 4)) * np.abs(W).mean(), rng.standard_normal((len(V), 4))


def answers(solution, rng):
    special = (two_layer, multiple_kernels, robust, manifold, clustering, softmax_network)
    makers = {maker.__name__.replace("_", "-"): maker for maker in special}
    return makers.get(solution.problem.model, unconstrained)(solution, rng)
