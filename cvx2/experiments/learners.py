"""The methods of the classification tables, and the parameters that each may choose from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cvx2 import baselines, fast
from cvx2.core.inputs import fit_inputs
from cvx2.core.solution import Solution
from cvx2.estimators.convex import TOL
from cvx2.estimators.graph import neighbour_graph
from cvx2.estimators.two_layer import suitable_gamma
from cvx2.experiments.protocol import Labeller, Learner
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem

_Search = tuple[dict[str, Any], list[Any]]  # the usual parameters, and the grids

# All for rows of mean squared norm 1.
_ALPHA = {"alpha": (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)}
_COST = {"C": (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)}
_WIDTH = {"kernel_gamma": (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)}
_SMOOTHNESS = {"smoothness": (0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)}
_NEIGHBOURS = {"n_neighbors": (2, 4, 7, 15, 30)}
_RBF = {"kernel": "rbf", "kernel_gamma": 1.0}


class _Relaxation:
    """`CVX2Classifier`'s transduction, with each solve started from the last on the same data.

    The multipliers of another kernel are a worse start than none.
    """

    def __init__(self) -> None:
        self.last: Solution | None = None
        self.data = np.empty(0)

    def __call__(
        self,
        X: Array,
        y: Array,
        *,
        alpha: float,
        tol: float,
        smoothness: float = 0.0,
        n_neighbors: int = 7,
        **kernel: Any,
    ) -> Array:
        inputs, Z = fit_inputs(X, center=True, scale=True, constant=True, **kernel)
        problem = (Problem if inputs.explicit else Problem.from_kernel)(
            Z, y, alpha=alpha, gamma=suitable_gamma(alpha, smoothness)
        )
        if smoothness:
            problem = problem.replace(affinity=smoothness * neighbour_graph(problem, n_neighbors))
        start, self.data = self.last if np.array_equal(Z, self.data) else None, Z
        self.last = fast.solve(problem, tol=tol, warm_start=start, threads=1)
        return self.last.labels


def _local(X: Array, y: Array, *, alpha: float, codes: int, k: int, **parameters: Any) -> Array:
    """`codes` is the number of disjoint codes that each class can have."""
    parameters |= {"alpha": alpha, "gamma": suitable_gamma(alpha), "k": k, "standardize": False}
    units = codes * k * int(y.max() + 1)
    return _transduce(baselines.LOC2Classifier, X, y, n_units=units, **parameters)


def _latent(X: Array, y: Array, *, codes: int, **parameters: Any) -> Array:
    units = codes * int(y.max() + 1)
    return _transduce(baselines.LatentClassClassifier, X, y, n_units=units, **parameters)


def _transduce(kind: type, X: Array, y: Array, **parameters: Any) -> Array:
    return kind(unlabelled=-1, **parameters).fit(X, y).transduction_


def _afresh(kind: type) -> Callable[[], Labeller]:
    return lambda: partial(_transduce, kind)


def learners(quick: bool) -> list[Learner]:
    """In the order of the tables' rows. With `quick`, each tries its usual parameters only."""
    linear, prior = {"alpha": 0.1, "tol": TOL}, {"smoothness": 0.3, "n_neighbors": 7}
    rbf = linear | _RBF | {"alpha": 0.3}
    transductive: _Search = (
        {"C": 1.0, "unlabelled_weight": 1.0},
        [
            {"C": (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)},
            {"unlabelled_weight": (0.01, 0.1, 1.0, 10.0)},
        ],
    )
    local: _Search = (
        {"alpha": 0.1, "codes": 2, "k": 1, "n_starts": 3, "init": "classes", "tol": 0.03},
        [{"codes": (1, 2, 4, 8, 16)}, _ALPHA, {"k": (1, 2, 3)}, {"n_starts": (1, 3, 10)}],
    )
    latent: _Search = (
        {"alpha": 0.1, "codes": 2},
        [{"alpha": (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)}, {"codes": (1, 2, 4, 8, 16)}],
    )
    spreading = (
        {"kernel_gamma": 10.0, "alpha": 0.5},
        [{"kernel_gamma": (1.0, 3.0, 10.0, 30.0, 100.0), "alpha": (0.01, 0.1, 0.5, 0.9, 0.99)}],
    )
    svm = _afresh(baselines.SupervisedSVM)
    rows = [
        Learner("CVX2", _Relaxation, linear, [_ALPHA], 1),
        Learner("SVM1", svm, {"C": 3.0}, [_COST]),
        Learner("LOC2", lambda: _local, *local, 1),
        Learner("TSS1", _afresh(baselines.MultiSwitchSVM), *transductive, 1),
        Learner("TSJ1", _afresh(baselines.LabelSwitchingSVM), *transductive, 1),
        Learner("TJB2", lambda: _latent, *latent, 3),
        Learner("Spreading", _afresh(baselines.LabelSpreadingClassifier), *spreading),
        Learner("SVM-RBF", svm, _RBF | {"C": 10.0}, [_WIDTH | _COST]),
        Learner("CVX2-RBF", _Relaxation, rbf, [_WIDTH, _ALPHA], 2),
        Learner("CVX2+prior", _Relaxation, linear | prior, [_NEIGHBOURS, _SMOOTHNESS, _ALPHA], 2),
        Learner("CVX2-RBF+prior", _Relaxation, rbf | prior, [_WIDTH, _SMOOTHNESS, _ALPHA], 2),
    ]
    return [replace(row, grids=[]) for row in rows] if quick else rows
