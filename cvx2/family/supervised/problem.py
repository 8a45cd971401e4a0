"""The SVM, and the multi-class SVM and logistic regression that clustering is built on."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.problem import KernelProblem
from cvx2.core.validation import require_entries, shape_of, signs, targets, weight
from cvx2.numerics import margins
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball, total_above
from cvx2.numerics.data import Kernel
from cvx2.two_layer.losses import Hinge, Loss, Softmax


class SignedProblem(KernelProblem[Array, Array]):
    """Maximise <C, D> - tr(D'KDQ)/(2 alpha), where C holds -1, 0 and 1, D has C's signs, and
    in each row of D the entries of either sign have a mass of at most 1.

    `dual` is D. `primal` is a matrix A of weights, whose scores are XAQ or KAQ.
    """

    signs: Array  # C
    outputs_kernel: Kernel | None = None  # Q, where None stands for the identity

    def trivial(self) -> tuple[Array, Array]:
        return self.no_weights(self.signs.shape[1]), np.zeros(self.signs.shape)

    def objective(self, A: Array) -> float:
        """Return the primal objective at these weights, rounded up.

        Parameters
        ----------
        A : array
            The weights, in the form of a solution's `primal`.
        """
        shortfalls, cost = self._terms(A)
        return float((cost + total_above(self._losses(shortfalls.upper))).upper)

    def objective_below(self, A: Array) -> float:
        """Return the primal objective at these weights, rounded down.

        Parameters
        ----------
        A : array
            The weights, in the form of a solution's `primal`.
        """
        shortfalls, cost = self._terms(A)
        return float((cost + Ball(self._losses(shortfalls.lower)).sum()).lower)

    def _terms(self, A: Array) -> tuple[Ball, Ball]:
        Q = self.outputs_kernel
        responses = self.data.responses(A)
        scores = responses if Q is None else Q.responses(responses.T).T
        return 1.0 - scores * self.signs, self.data.weight_norm(A, responses, Q) * self.alpha / 2

    def _losses(self, shortfalls: Array) -> Array:
        C = self.signs
        return np.array([shortfalls.max(axis=1, where=sign == C, initial=0.0) for sign in (1, -1)])

    def bound(self, D: Array) -> float:
        """Return the lower bound that these multipliers prove, once they are made feasible.

        Parameters
        ----------
        D : array
            The multipliers, in the form of a solution's `dual`.
        """
        C = self.signs
        up, down = (margins.within_unit_mass((D * s).clip(0) * (s == C)) for s in (1, -1))
        size = self.data.dual_norm(up - down, self.outputs_kernel)
        return float((Ball(up + down).sum() - size / (2 * self.alpha)).lower)


class SVMProblem(SignedProblem, model="svm"):
    """The SVM with no offset, for y of -1 and 1::

        min sum (1 - y o Xw)+ + alpha |w|^2/2  =  max 1'b - (y o b)'K(y o b)/(2 alpha), 0 <= b <= 1

    `primal` is w and `dual` is y o b, each as a column. At the optimum w = X'(y o b)/alpha; the
    slide drops y and alpha.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    y : (t,) array
        The label of each point, which is -1 or 1.
    alpha : float
        The penalty on the weights, which multiplies |w|^2/2.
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
        if len(shape_of(y)) > 1:
            raise InputError(meaning)
        y = targets(y, self.t)
        if (y != np.round(y)).any():
            raise InputError(meaning)
        classes = np.unique(y)
        if len(classes) < 2:
            raise InputError(f"y has only one class ({classes[0]:g}); it needs at least two")
        shape = (10, self.t, len(classes))
        require_entries("the solver's ten matrices of points by classes", shape, "use fewer")
        Y = (y[:, None] == classes).astype(float)
        self.set_fields(y=y, classes=classes, Y=Y, alpha=weight("alpha", alpha))

    def output_form(self, dual: Array) -> Array:
        """Return the stochastic t x t matrix O of the output-kernel form, with OY = Y - dual.

        Parameters
        ----------
        dual : array
            A solution's `dual`, which has a column for each of `classes`.
        """
        require_entries("O", (self.t, self.t), "work with OY, which is Y - dual")
        return (self.Y - dual) / self.Y.sum(axis=0) @ self.Y.T

    def trivial(self) -> tuple[Array, Array]:
        return self.no_weights(len(self.classes)), np.zeros(self.Y.shape)

    def objective(self, W: Array) -> float:
        """Return the objective at these weights, rounded up.

        Parameters
        ----------
        W : array
            The weights, with a column for each of `classes`.
        """
        return float(self._value(W, self.loss.above).upper)

    def objective_below(self, W: Array) -> float:
        """Return the objective at these weights, rounded down.

        Parameters
        ----------
        W : array
            The weights, with a column for each of `classes`.
        """
        return float(self._value(W, self.loss.below).lower)

    def _value(self, W: Array, losses: Callable[[Ball, Array], Array]) -> Ball:
        scores = self.data.responses(W)
        return (
            self.data.weight_norm(W, scores) * self.alpha / 2 + Ball(losses(scores, self.Y)).sum()
        )

    def bound(self, D: Array) -> float:
        """Return the lower bound that these multipliers prove, once they are made feasible.

        Parameters
        ----------
        D : array
            The multipliers Y - P, with a column for each of `classes`.
        """
        wrong = margins.within_unit_mass((-D).clip(0) * (1 - self.Y))
        size = self.data.dual_norm(margins.residual_ball(wrong, self.Y))
        return float(
            (self.loss.negative_conjugate(wrong, self.Y).sum() - size / (2 * self.alpha)).lower
        )


class MulticlassProblem(ClassProblem, model="multiclass"):
    """The multi-class SVM. With Z = XW and q(P) = tr((Y - P)'K(Y - P))/(2 alpha)::

        min alpha |W|^2/2 + sum_i [max_c (1 - Y_ic + Z_ic) - Z_i.Y_i]  =  max t - <P, Y> - q(P)

    over stochastic P. `primal` is W and `dual` is Y - P, with a column for each of `classes`.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    y : (t,) array
        The class of each point, as a whole number. There must be at least two classes.
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.
    """

    loss = Hinge()


class LogisticProblem(ClassProblem, model="logistic"):
    """Multi-class logistic regression. With Z and q as for `MulticlassProblem`::

        min alpha |W|^2/2 + sum_i [log sum_c exp Z_ic - Z_i.Y_i]  =  max entropy(P) - q(P)

    over stochastic P. `primal` is W and `dual` is Y - P, with a column for each of `classes`.

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    y : (t,) array
        The class of each point, as a whole number. There must be at least two classes.
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.
    """

    loss = Softmax()
