"""One fold's solves along a path of weights, each started from the last, and their scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from cvx2.core.solving import run
from cvx2.core.status import Monitor
from cvx2.estimators.base import decisions
from cvx2.estimators.two_layer import Training
from cvx2.numerics.arrays import Array, Sparse
from cvx2.two_layer.prediction import new_scores


class Step(NamedTuple):
    alpha: float
    beta: float
    gamma: float
    smoothness: float

    @property
    def weights(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "beta": self.beta, "gamma": self.gamma}


class Outcome(NamedTuple):
    score: float
    gap: float
    predicted: Array  # class numbers


class _HeldOut(ClassifierMixin, BaseEstimator):
    """What a scorer sees: a classifier that knows the scores of one fold's rows."""

    def __init__(self, classes: Array, scores: Array, loss: str) -> None:
        self.classes, self.scores, self.loss = classes, scores, loss
        self.classes_ = classes

    def predict(self, X: Any) -> Array:
        return self.classes[self.scores.argmax(axis=1)]

    def decision_function(self, X: Any) -> Array:
        return decisions(self.scores)

    @available_if(lambda self: self.loss == "softmax")
    def predict_proba(self, X: Any) -> Array:
        return softmax(self.scores, axis=1)


@dataclass(frozen=True, eq=False)
class Walk:
    """`graph` is the affinity of smoothness 1, if any step has a use for it."""

    training: Training
    path: list[Step]
    graph: Sparse | None
    scorer: Callable[..., float]
    tol: float
    time_limit: float | None

    def __call__(self, train: Array, test: Array) -> list[Outcome]:
        """How each step does on the points `test`, with only `train` labelled."""
        problem, classes = self.training.problem, self.training.labels.classes
        y = np.full(problem.t, -1)
        y[train] = problem.y[train]
        held_out = self.training.X[self.training.rows[test]], classes[problem.y[test]]
        weights = {} if problem.sample_weight is None else {"sample_weight": problem.f[test]}
        results, solution = [], None
        for step in self.path:
            monitor = Monitor(self.tol, self.time_limit, warning=None)  # the caller warns, once
            affinity = None if self.graph is None else step.smoothness * self.graph
            fold = problem.replace(y=y, affinity=affinity, **step.weights)
            solution = run(fold, monitor, warm_start=solution, seed=self.training.seed)
            scores = solution.scores[test]
            if self.graph is None:
                responses = problem.data.matrix[test] @ solution.primal.W
                scores = new_scores(solution.primal, responses, problem.loss)
            score = self.scorer(_HeldOut(classes, scores, problem.loss), *held_out, **weights)
            results.append(Outcome(float(score), solution.gap, scores.argmax(axis=1)))
        return results
