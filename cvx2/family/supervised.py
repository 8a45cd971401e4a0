"""The SVM, and the multi-class SVM and logistic regression that clustering is built on."""

import math
from typing import Any

import numpy as np
from scipy.special import entr, logsumexp, softmax

from cvx2.arrays import Array
from cvx2.errors import InputError
from cvx2.family.base import (
    Candidates,
    KernelProblem,
    require_entries,
    shape_of,
    signs,
    targets,
    weight,
)
from cvx2.family.quadratic import QuadraticProblem
from cvx2.numerics.lbfgs import minimise
from cvx2.numerics.simplex import project_rows
from cvx2.numerics.simplex_qp import Block, Simplices
from cvx2.status import Status

_MAX_ROUNDS = 200


class SVMProblem(QuadraticProblem):
    """The SVM with no offset, for y of -1 and 1:

        min sum (1 - y o Xw)+ + alpha |w|^2/2  =  max 1'b - (y o b)'K(y o b)/(2 alpha), 0 <= b <= 1

    `primal` is w and `dual` is y o b, each as a column. At the optimum w = X'(y o b)/alpha; the
    slide drops y and alpha.
    """

    MAX_POINTS = 100_000
    y: Array

    def __init__(self, X: Any, y: Any, *, alpha: float = 1.0) -> None:
        super().__init__(X)
        C = signs(y, self.t)[:, None]
        blocks = Block(C > 0, at_most=True), Block(C < 0, -1, at_most=True)
        self._set(y=C[:, 0], alpha=weight("alpha", alpha), _C=C, _simplices=Simplices(blocks))


class _Classes(KernelProblem):
    """A problem with a class for each point. Y is one-hot, with a column per class present."""

    MAX_POINTS = 100_000
    classes: Array
    Y: Array
    alpha: float

    def __init__(self, X: Any, y: Any, *, alpha: float = 1.0) -> None:
        super().__init__(X)
        meaning = "y must hold one whole class number per point, not soft or one-hot labels"
        if len(shape_of(y)) > 1 or ((y := targets(y, self.t)) != np.round(y)).any():
            raise InputError(meaning)
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"y has only one class ({classes[0]:g}); it needs at least two")
        shape = (10, self.t, len(classes))
        require_entries("the solver's ten matrices of points by classes", shape, "use fewer")
        Y = (y[:, None] == classes).astype(float)
        self._set(classes=classes, Y=Y, alpha=weight("alpha", alpha))

    def output_form(self, dual: Array) -> Array:
        """The stochastic t x t matrix O of the output-kernel form, for which OY = Y - dual."""
        require_entries("O", (self.t, self.t), "work with OY, which is Y - dual")
        return (self.Y - dual) / self.Y.sum(axis=0) @ self.Y.T


class MulticlassProblem(_Classes, QuadraticProblem):
    """The multi-class SVM. With Z = XW and q(P) = tr((Y - P)'K(Y - P))/(2 alpha):

        min alpha |W|^2/2 + sum_i [max_c (1 - Y_ic + Z_ic) - Z_i.Y_i]  =  max t - <P, Y> - q(P)

    over stochastic P. `primal` is W and `dual` is Y - P, with a column for each of `classes`.
    """

    def __init__(self, X: Any, y: Any, *, alpha: float = 1.0) -> None:
        super().__init__(X, y, alpha=alpha)
        self._set(_C=self.Y, _simplices=Simplices((Block(sign=-1),), offset=self.Y))


class LogisticProblem(_Classes):
    """Multi-class logistic regression. With Z and q as for `MulticlassProblem`:

        min alpha |W|^2/2 + sum_i [log sum_c exp Z_ic - Z_i.Y_i]  =  max entropy(P) - q(P)

    over stochastic P. `primal` is W and `dual` is Y - P, with a column for each of `classes`.
    """

    def _trivial(self) -> tuple[Array, Array]:
        return self._no_weights(len(self.classes)), np.zeros(self.Y.shape)

    def _objective(self, W: Array) -> float:
        W = self._features.to_private(W)
        Z = self._features.R @ W
        Z -= (Z * self.Y).sum(axis=1, keepdims=True)
        return float(self.alpha * np.vdot(W, W) / 2 + logsumexp(Z, axis=1).sum())

    def _bound(self, D: Array) -> float:
        P = project_rows(self.Y - D)
        E = self._features.R.T @ (self.Y - P)
        return float(entr(P).sum() - np.vdot(E, E) / (2 * self.alpha))


def logistic_candidates(problem: LogisticProblem, tol: float) -> Candidates:
    """Rounds of L-BFGS on W in K's eigenbasis, where a diagonal preconditioner is a good one."""
    features, Y, a = problem._features, problem.Y, problem.alpha
    R, W = features.R, np.zeros((features.R.shape[1], Y.shape[1]))

    def function(x: Array) -> tuple[float, Array]:
        Z = R @ x.reshape(W.shape)
        Z -= Z.max(axis=1, keepdims=True)
        P = np.exp(Z)
        sums = P.sum(axis=1, keepdims=True)
        value = np.log(sums).sum() - np.vdot(Z, Y) + a * (x @ x) / 2
        return float(value), (R.T @ (P / sums - Y)).ravel() + a * x

    P, value = np.full(Y.shape, 1 / Y.shape[1]), math.inf
    yield None, Y - P  # the optimum if K = 0
    for count in range(_MAX_ROUNDS if W.size else 0):
        bend = (P * (1 - P)).mean(axis=1) @ R**2
        scale = np.repeat(1 / (a + bend), Y.shape[1])
        x = minimise(function, W.ravel(), steps=min(8 + 4 * count, 100), precondition=scale.__mul__)
        W, previous, value = x.reshape(W.shape), value, function(x)[0]
        P = softmax(R @ W, axis=1)
        yield features.to_public(W), Y - P
        if not value < previous:
            return None
    return Status.ITERATION_LIMIT if W.size else None
