"""Seeded small problems whose data is scaled in the ways that have broken bounds.

The soak and the property tests draw from here. The labels and weights around the scaled data are
mostly informative ones, as `cvx2.testing.problems` draws them, so that the scaling matters.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from cvx2 import Problem, family
from cvx2.numerics.arrays import Array
from cvx2.testing.sampling import Sampler, informative_weights, picker

REGIMES = ("plain", "cell", "point", "column", "offset", "mixed", "weights", "float32")
ORDERS = 20  # a scale is between 1e-20 and 1e20


def points(rng: Generator, regime: str, t: int) -> Array:
    """t rows, tall or wide, dense or half empty, now and then with a row repeated."""
    n = int(rng.integers(1, 6) if rng.random() < 0.8 else rng.integers(t, 2 * t + 1))
    X = rng.standard_normal((t, n)) * (rng.random((t, n)) < rng.choice([0.5, 1.0]))
    if rng.random() < 0.2:
        X[-1] = X[0]
    j, k, large = rng.integers(t), rng.integers(n), 10 ** rng.uniform(0, ORDERS)
    if regime == "cell":
        if rng.random() < 0.3:
            X[:, k] = 0.0
        X[j, k] = large * rng.standard_normal()
    elif regime == "point":
        X[j] *= large
    elif regime == "column":
        X[:, k] *= large
    elif regime == "offset":
        X[:, k] += large**0.5
    elif regime == "mixed":
        for shape in ((t, 1), (1, n), (t, n)):
            X *= 10 ** (rng.uniform(-ORDERS, ORDERS, shape) * (rng.random(shape) < 0.2))
    elif regime == "float32":
        X *= 10 ** rng.uniform(-1, 3, n)
    return X


def weight(rng: Generator, regime: str) -> float:
    reach = 12 if regime == "weights" else 1.5
    return float(10 ** rng.uniform(-reach, reach))


def kernel(X: Array, regime: str) -> Array:
    return (X @ X.T).astype(np.float32 if regime == "float32" else np.float64)


def two_layer(rng: Generator, regime: str, t: int) -> dict[str, Problem]:
    """One problem in each storage form."""
    pick = picker(rng)
    sampler = Sampler(min_points=t, max_points=t, kernels=False)
    flaws = sampler.flaws(pick)
    drawn = sampler.problem(pick, flaws)
    y = drawn.y
    settings: dict[str, Any] = drawn.settings
    X = drawn.X if regime == "plain" else points(rng, regime, t)
    if regime == "weights" or (flaws and regime != "plain"):
        settings |= {name: weight(rng, regime) for name in ("alpha", "beta", "gamma")}
    elif regime != "plain":
        settings |= informative_weights(pick, X.shape[1], drawn.k)
    return {
        "dense": Problem(X, y, **settings),
        "sparse": Problem(sparse.csr_array(X), y, **settings),
        "kernel": Problem.from_kernel(kernel(X, regime), y, **settings),
    }


class Sibling(NamedTuple):
    """A model of the family, with its targets drawn from (rng, t), and its settings."""

    kind: Any
    targets: Callable[[Generator, int], Array] | None
    settings: dict[str, Any]

    def problem(self, X: Array, y: Array | None, alpha: float, form: str = "dense") -> Any:
        if self.kind is family.MultipleKernelProblem:  # a kernel for each column
            kernels = [np.outer(column, column) for column in X.T]
            return self.kind(kernels, y, beta=alpha, **self.settings)
        data = {"dense": X, "sparse": sparse.csr_array(X), "kernel": X @ X.T}[form]
        make = self.kind.from_kernel if form == "kernel" else self.kind
        return make(data, *([] if y is None else [y]), alpha=alpha, **self.settings)


def _reals(rng: Generator, t: int) -> Array:
    return rng.standard_normal(t)


def _signs(rng: Generator, t: int) -> Array:
    return rng.choice([-1, 1], t)


def _classes(rng: Generator, t: int) -> Array:
    return rng.permutation(np.arange(t) % 3)


def _label_sets(rng: Generator, t: int) -> Array:
    return rng.integers(2, size=(t, 3))


_SQUARE = {"output_kernel": (0.5, 0.5)}
SIBLINGS = {
    "SVM": Sibling(family.SVMProblem, _signs, {}),
    "multi-class SVM": Sibling(family.MulticlassProblem, _classes, {}),
    "logistic regression": Sibling(family.LogisticProblem, _classes, {}),
    "least squares": Sibling(family.LeastSquaresProblem, _reals, {}),
    "LS-K": Sibling(family.LeastSquaresProblem, _label_sets, _SQUARE),
    "CSRL": Sibling(family.MultilabelProblem, _label_sets, {}),
    "LM-K": Sibling(family.MultilabelProblem, _label_sets, _SQUARE),
    "robust regression": Sibling(family.RobustProblem, _reals, {}),
    "kernels, squared": Sibling(family.MultipleKernelProblem, _reals, {"gamma": 0.1}),
    "kernels, hinge": Sibling(family.MultipleKernelProblem, _signs, {"loss": "hinge"}),
    # The graph is complete, or ties between distances would make it depend on the form.
    "manifold": Sibling(family.ManifoldProblem, None, {"n_neighbors": 100}),
    "clustering, hinge": Sibling(family.ClusteringProblem, None, {}),
    "clustering, logistic": Sibling(family.ClusteringProblem, None, {"loss": "logistic"}),
    "softmax network": Sibling(family.SoftmaxNetworkProblem, _classes, {}),
}
