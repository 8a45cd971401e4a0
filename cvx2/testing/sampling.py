"""Random small problems, degenerate ones included, built from a sequence of integer choices.

Hypothesis makes the choices for the strategies, and a seeded generator for the conformance
suite. The least choice is always the simplest.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem

Pick: TypeAlias = Callable[[int, int], int]  # an integer between the two, inclusive

# Repeats set the odds.
_POINTS = ("round", "generic", "generic", "generic", "duplicates", "collinear", "zero")
_SCALES = ("unit", "unit", "unit", "unit", "all", "columns")
_INPUTS = ("features", "features", "features", "linear kernel", "rbf kernel")
_LABELS = ("mixed", "mixed", "mixed", "mixed", "every point", "one class", "one point")


def random_problem(
    pick: Pick,
    *,
    points: tuple[int, int] = (1, 12),
    features: tuple[int, int] = (1, 5),
    classes: tuple[int, int] = (2, 4),
    active: tuple[int, int] = (1, 3),
    kernels: bool = True,
) -> Problem:
    """A problem whose t, n, m and k lie in the given ranges, with weights from 1e-2 to 1e2."""
    t, m, k = pick(*points), pick(*classes), pick(*active)
    X, y = _points(pick, t, pick(*features)), _labels(pick, t, m)
    alpha, beta, gamma = (10.0 ** (pick(-8, 8) / 4) for _ in range(3))
    kind = _choose(pick, _INPUTS) if kernels else "features"
    if kind == "features":
        return Problem(X, y, alpha=alpha, beta=beta, gamma=gamma, k=k, n_classes=m)
    K = X @ X.T if kind == "linear kernel" else np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 2)
    return Problem.from_kernel(K, y, alpha=alpha, beta=beta, gamma=gamma, k=k, n_classes=m)


def seeded_problems(seed: int, *, max_points: int = 12, kernels: bool = True) -> Iterator[Problem]:
    """An endless stream of such problems, the same for the same seed."""
    generator = np.random.default_rng(seed)

    def pick(least: int, most: int) -> int:
        return int(generator.integers(least, most + 1))

    while True:
        yield random_problem(pick, points=(1, max_points), kernels=kernels)


def _choose(pick: Pick, options: tuple[str, ...]) -> str:
    return options[pick(0, len(options) - 1)]


def _points(pick: Pick, t: int, n: int) -> Array:
    kind = _choose(pick, _POINTS)
    if kind == "zero":
        return np.zeros((t, n))
    if kind == "round":
        X = np.reshape([pick(-4, 4) / 2 for _ in range(t * n)], (t, n))
    else:
        X = np.random.default_rng(pick(0, 2**32 - 1)).standard_normal((t, n))
    if kind == "duplicates":
        X = X[[pick(0, (t - 1) // 2) for _ in range(t)]]
    elif kind == "collinear":
        X = np.outer(X[:, 0], X[0])
    scale = _choose(pick, _SCALES)
    if scale == "unit":
        return X
    return X * [10.0 ** pick(-3, 3) for _ in range(n if scale == "columns" else 1)]


def _labels(pick: Pick, t: int, m: int) -> Array:
    kind = _choose(pick, _LABELS)
    anchor, label = pick(0, t - 1), pick(0, m - 1)  # one point is always labelled
    others = {
        "mixed": [*range(m), *[-1] * (m - 1)],
        "every point": list(range(m)),
        "one class": [label, -1],
        "one point": [-1],
    }[kind]
    return np.array([label if j == anchor else others[pick(0, len(others) - 1)] for j in range(t)])
