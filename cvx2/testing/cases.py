"""The cases of the conformance suite: problems whose optimum is known by four different routes."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from cvx2.numerics.bracket import Bracket
from cvx2.testing import instances
from cvx2.testing.sampling import seeded_problems
from cvx2.two_layer.problem import Problem

_RANDOM_POINTS = 10
_ROUNDING = 1e-12  # of a closed form, or of the optimum when X is rotated


class Case(NamedTuple):
    name: str  # group/case
    problem: Problem
    optimum: Bracket | None = None  # None if it has to be solved for


def all_cases(*, max_points: int, random_cases: int, seed: int, kernels: bool) -> list[Case]:
    """Every case with at most `max_points` points. Only with `kernels` do some have no X."""
    library = map(instances.load, instances.names(max_points=max_points))
    stream = seeded_problems(seed, max_points=min(max_points, _RANDOM_POINTS), kernels=kernels)
    cases = [
        *closed_forms(),
        *(Case(f"library/{item.name}", item.problem, item.optimum) for item in library),
        *invariances(),
        *(Case(f"random/{i}", problem) for i, problem in enumerate(islice(stream, random_cases))),
    ]
    return [
        case
        for case in cases
        if case.problem.t <= max_points and (kernels or case.problem.X is not None)
    ]


def closed_forms() -> Iterator[Case]:
    """Problems whose optimum is a formula."""
    X = np.array([[1.0, 0], [0.5, -1], [-1, 2], [0, 0.5]])
    for name, problem in {
        "one-point": Problem(X[:1], [0], beta=0.5, gamma=2),
        "one-class": Problem(X, [0, -1, 0, 0], beta=3, gamma=0.5, k=2, n_classes=3),
        "one-class-large-beta": Problem(X, [-1, 1, 1, -1], beta=10, n_classes=2),
    }.items():
        # N = k 11' costs the first layer nothing, and leaves one margin to trade against |V|^2.
        l, c, b = len(problem.labelled), 1 - 1 / problem.n_classes, problem.b
        value = b * c / 2 if b <= l / c else l - l**2 / (2 * b * c)
        yield _known(f"closed-form/{name}", problem, problem.gamma * value)

    # Two classes of one point each, and X = 0. With s = |h_1 - h_2|^2 and both margins met, the
    # cost is s + gamma b/s. N >= 0 keeps s at most 2, and the margins are met while b <= s.
    for name, beta, gamma, k in (("two-points", 0.5, 4.0, 2), ("two-points-binding", 1.0, 16.0, 1)):
        problem = Problem(np.zeros((2, 1)), [0, 1], beta=beta, gamma=gamma, k=k)
        s = min(2.0, math.sqrt(gamma * problem.b))
        yield _known(f"closed-form/{name}", problem, s + gamma * problem.b / s)


def invariances() -> Iterator[Case]:
    """One instance under changes that must leave its optimum as it was."""
    instance = instances.load("three-classes-k2-12")
    base, X, y = instance.problem, instance.problem.data.matrix, instance.problem.y
    order = np.argsort(y, kind="stable")
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((X.shape[1],) * 2))[0]
    changed = {
        "points-reordered": Problem(X[order], y[order], **base.settings),
        "classes-renamed": base.replace(y=np.where(y < 0, -1, (y + 1) % base.n_classes)),
        "X-rotated": Problem(X @ rotation, y, **base.settings),
        "X-and-alpha-scaled": Problem(8 * X, y, **base.settings).replace(alpha=64 * base.alpha),
        "zero-feature-added": Problem(np.pad(X, ((0, 0), (1, 0))), y, **base.settings),
        "k-and-weights-doubled": base.replace(alpha=2 * base.alpha, beta=2 * base.beta, k=4),
        "kernel-for-X": Problem.from_kernel(X @ X.T, y, **base.settings),
    }
    for name, problem in changed.items():
        yield _known(f"invariance/{name}", problem, instance.optimum.lower, instance.optimum.upper)


def _known(name: str, problem: Problem, lower: float, upper: float | None = None) -> Case:
    upper = lower if upper is None else upper
    return Case(name, problem, Bracket(lower * (1 - _ROUNDING), upper * (1 + _ROUNDING)))
