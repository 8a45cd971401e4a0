"""Random small problems, degenerate ones included, built from a sequence of integer choices.

Hypothesis makes the choices for the strategies, and a seeded generator for the conformance
suite. The least choice is always the simplest.
"""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from cvx2 import family
from cvx2.core import models
from cvx2.core.validation import choice
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem

Pick: TypeAlias = Callable[[int, int], int]  # an integer between the two, inclusive

MODELS = tuple(models.BUILT_IN)  # the first is problem (20)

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
    K = X @ X.T if kind == "linear kernel" else _rbf(X)
    return Problem.from_kernel(K, y, alpha=alpha, beta=beta, gamma=gamma, k=k, n_classes=m)


def with_real_targets(pick: Pick, problem: Problem) -> Problem:
    """The problem under the squared loss, with up to as many columns of targets as classes."""
    Y = _points(pick, problem.t, pick(1, problem.n_classes), _SCALES[:1]) * 10 ** (pick(-2, 2) / 2)
    Y[problem.y < 0] = np.nan
    return problem.replace(y=Y, loss="squared", n_classes=None)


def with_options(pick: Pick, problem: Problem, options: Collection[str]) -> Problem:
    """The problem with each of these options set, or now and then left alone.

    Weights are whole or spread over four orders, and some are 0. One label always keeps its own.
    """
    t, anchor, changes = problem.t, problem.labelled[0], dict[str, Any]()

    def weights(count: int, kept: int) -> Array:
        whole = not pick(0, 1)
        found = np.array([pick(0, 3) if whole else 10 ** (pick(-4, 4) / 2) for _ in range(count)])
        found[kept] = found[kept] or 1
        return found

    wanted = [name for name in Problem.OPTIONS if name in options and pick(0, 3)]
    if problem.loss == "squared":
        wanted = [name for name in wanted if name not in ("loss", "class_weight")]
    if "loss" in wanted:
        changes["loss"] = "softmax"
    if "sample_weight" in wanted:
        changes["sample_weight"] = weights(t, anchor)
    if "class_weight" in wanted:
        changes["class_weight"] = weights(problem.n_classes, problem.y[anchor])
    if "affinity" in wanted:
        rng = np.random.default_rng(pick(0, 2**32 - 1))
        A = rng.random((t, t)) * (rng.random((t, t)) < pick(1, 4) / 4) * 10.0 ** pick(-2, 1) / t
        changes["affinity"] = A + A.T
    return problem.replace(**changes)


def random_sibling(
    pick: Pick,
    model: str,
    *,
    points: tuple[int, int] = (2, 12),
    features: tuple[int, int] = (1, 5),
    classes: tuple[int, int] = (2, 4),
    kernels: bool = True,
) -> Any:
    """A sibling's problem on such points, of which there are at least two."""
    t, m = pick(*(max(2, end) for end in points)), pick(*classes)
    X = _points(pick, t, pick(*features), _SCALES[:1])
    y = np.array([0, 1] + [pick(0, m - 1) for _ in range(t - 2)])
    problem = sibling(model, X, y, 10.0 ** (pick(-6, 4) / 4))
    if kernels and hasattr(problem, "X") and _choose(pick, _INPUTS) != "features":
        return problem.replace(K=X @ X.T)
    return problem


def sibling(model: str, X: Array, y: Array, weight: float) -> Any:
    """That model's problem on X, with targets of its own kind made from the classes y."""
    signs, values = 2 * (y % 2) - 1, y - 0.5 + X[:, 0] / 4
    label_sets = np.column_stack([y % 2, y == 0, y > 1]).astype(int)
    if choice("model", model, MODELS[1:]) == "multiple-kernels":
        return family.MultipleKernelProblem([X @ X.T, _rbf(X)], values, beta=weight, gamma=0.1)
    if model == "manifold":  # a complete graph is connected, and too much reward stretches it
        return family.ManifoldProblem(X, n_neighbors=len(X), alpha=weight / 10)
    kind, *targets = {
        "robust": (family.RobustProblem, values),
        "multilabel": (family.MultilabelProblem, label_sets),
        "least-squares": (family.LeastSquaresProblem, label_sets),
        "svm": (family.SVMProblem, signs),
        "multiclass": (family.MulticlassProblem, y),
        "logistic": (family.LogisticProblem, y),
        "clustering": (family.ClusteringProblem,),
    }[model]
    return kind(X, *targets, alpha=weight)  # type: ignore[operator]


def seeded_problems(
    seed: int, *, max_points: int = 12, kernels: bool = True, model: str = MODELS[0]
) -> Iterator[Any]:
    """An endless stream of such problems, the same for the same seed."""
    generator = np.random.default_rng(seed)

    def pick(least: int, most: int) -> int:
        return int(generator.integers(least, most + 1))

    draw = random_problem if model == MODELS[0] else partial(random_sibling, model=model)
    while True:
        yield draw(pick, points=(1, max_points), kernels=kernels)


def _rbf(X: Array) -> Array:
    return np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 2)


def _choose(pick: Pick, options: tuple[str, ...]) -> str:
    return options[pick(0, len(options) - 1)]


def _points(pick: Pick, t: int, n: int, scales: tuple[str, ...] = _SCALES) -> Array:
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
    scale = _choose(pick, scales)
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
