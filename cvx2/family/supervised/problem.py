"""The SVM, and the multi-class SVM and logistic regression that clustering is built on."""

from typing import Any, ClassVar

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.problem import KernelProblem
from cvx2.core.validation import require_entries, shape_of, signs, targets, weight
from cvx2.family.quadratic.problem import SignedProblem
from cvx2.numerics import margins
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball, total_above
from cvx2.two_layer.losses import Hinge, Loss, Softmax


class SVMProblem(SignedProblem, model="svm"):
    """The SVM with no offset, for y of -1 and 1:

        min sum (1 - y o Xw)+ + alpha |w|^2/2  =  max 1'b - (y o b)'K(y o b)/(2 alpha), 0 <= b <= 1

    `primal` is w and `dual` is y o b, each as a column. At the optimum w = X'(y o b)/alpha; the
    slide drops y and alpha.
    """

    y: Array

    def __init__(self, X: Any, y: Any, *, alpha: float = 1.0) -> None:
        super().__init__(X)
        C = signs(y, self.t)[:, None]
        self.set_fields(y=C[:, 0], alpha=weight("alpha", alpha), signs=C)


class ClassProblem(KernelProblem[Array, Array]):
    """A problem with a class for each point. Y is one-hot, with a column per class present."""

    loss: ClassVar[Loss]
    y: Array
    classes: Array
    Y: Array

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
        self.set_fields(y=y, classes=classes, Y=Y, alpha=weight("alpha", alpha))

    def output_form(self, dual: Array) -> Array:
        """The stochastic t x t matrix O of the output-kernel form, for which OY = Y - dual."""
        require_entries("O", (self.t, self.t), "work with OY, which is Y - dual")
        return (self.Y - dual) / self.Y.sum(axis=0) @ self.Y.T

    def trivial(self) -> tuple[Array, Array]:
        return self.no_weights(len(self.classes)), np.zeros(self.Y.shape)

    def objective(self, W: Array) -> float:
        scores = self.data.responses(W)
        size = self.data.weight_norm(W, scores)
        return float((size * self.alpha / 2 + total_above(self.loss.above(scores, self.Y))).upper)

    def objective_below(self, W: Array) -> float:
        scores = self.data.responses(W)
        size = self.data.weight_norm(W, scores)
        return float((size * self.alpha / 2 + Ball(self.loss.below(scores, self.Y)).sum()).lower)

    def bound(self, D: Array) -> float:
        wrong = margins.within_unit_mass((-D).clip(0) * (1 - self.Y))
        size = self.data.dual_norm(margins.pull_ball(wrong, self.Y))
        return float((self.loss.gain(wrong).sum() - size / (2 * self.alpha)).lower)


class MulticlassProblem(ClassProblem, model="multiclass"):
    """The multi-class SVM. With Z = XW and q(P) = tr((Y - P)'K(Y - P))/(2 alpha):

        min alpha |W|^2/2 + sum_i [max_c (1 - Y_ic + Z_ic) - Z_i.Y_i]  =  max t - <P, Y> - q(P)

    over stochastic P. `primal` is W and `dual` is Y - P, with a column for each of `classes`.
    """

    loss = Hinge()


class LogisticProblem(ClassProblem, model="logistic"):
    """Multi-class logistic regression. With Z and q as for `MulticlassProblem`:

        min alpha |W|^2/2 + sum_i [log sum_c exp Z_ic - Z_i.Y_i]  =  max entropy(P) - q(P)

    over stochastic P. `primal` is W and `dual` is Y - P, with a column for each of `classes`.
    """

    loss = Softmax()
