"""Losses on class scores B, for one-hot labels Y. Each is a maximum over stochastic Lambda_j:

loss(B_j) = max (Lambda_j - Y_j) . B_j + g(Lambda_j)
"""

from abc import ABC, abstractmethod
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import ClassVar

import numpy as np
from scipy.special import entr

from cvx2.numerics import logistic, margins
from cvx2.numerics.arrays import Array, project_rows, row_dots, scaled_rows
from cvx2.numerics.ball import Ball
from cvx2.numerics.logistic import Regression
from cvx2.numerics.spectral import principal_axes
from cvx2.two_layer.margin_qp import MarginQP

_DIGITS, _DECIMAL_ERROR = 90, Fraction(1, 10**80)  # of a softmax's logarithms, and a row's error


class Loss(ABC):
    """Every method gives a number for each point. The first three are the certificate's."""

    name: ClassVar[str]  # as `reference` knows it
    margin: ClassVar[float]  # by which the true class should lead: the right side of a class row

    def above(self, scores: Ball, Y: Array) -> Array:
        """The loss, rounded up."""
        return self._of(margins.leads_above(scores, Y, self.margin)).upper

    def below(self, scores: Ball, Y: Array) -> Array:
        """The loss, rounded down."""
        return self._of(-margins.leads_above(-scores, Y, -self.margin)).lower

    @abstractmethod
    def _of(self, leads: Array) -> Ball:
        """The loss, from margin + B_jc - Y_j . B_j for the wrong classes, and 0 for the true."""

    @abstractmethod
    def gain(self, wrong: Array) -> Ball:
        """g, from Lambda's entries at the wrong classes."""

    @abstractmethod
    def values(self, B: Array, Y: Array) -> Array:
        """The loss, in plain floating point."""

    @abstractmethod
    def averaged(self, B: Array, Y: Array, Lambda: Array) -> Array:
        """The term under the max, at Lambda."""

    @abstractmethod
    def smoothed(self, B: Array, Y: Array, centre: Array, sigma: float) -> tuple[Array, Array]:
        """The loss, made smooth about `centre` unless it is so already, and its maximiser."""

    @abstractmethod
    def curvature(self, Lambda: Array, sigma: float) -> Array:
        """About how fast the smoothed loss's gradient changes with the scores."""

    @abstractmethod
    def layer(self, H: Array, Y: Array, w: Array, b: float) -> tuple[MarginQP | Regression, Array]:
        """The search for the best V at the labelled codes H, and the basis that its W is in."""

    def exact_above(self, B: Array, Y: Array) -> Array:
        """The loss on fractions, or a fraction just above it."""
        return self.values(B, Y)

    def exact_gain(self, Lambda: Array, Y: Array) -> Array:
        """g on fractions, or a fraction just below it."""
        return self.averaged(0 * Y, Y, Lambda)

    def lasting(self, Y: Array) -> Array:
        """The mask of the scores whose multipliers never vanish."""
        return np.zeros(Y.shape, bool)

    def softening(self, Lambda: Array) -> tuple[Array, Array]:
        """For those multipliers, minus g's slope up to a constant, and the slope of that."""
        return Lambda, np.ones_like(Lambda)


class Softmax(Loss):
    """log sum_c exp B_jc - Y_j . B_j, for which g is the entropy."""

    name, margin = "logistic", 0.0

    def _of(self, leads: Array) -> Ball:
        return margins.log_sum_exp(leads)

    def gain(self, wrong: Array) -> Ball:
        return margins.entropy(wrong)

    def values(self, B: Array, Y: Array) -> Array:
        return logistic.losses(B, Y)[0]

    def averaged(self, B: Array, Y: Array, Lambda: Array) -> Array:
        return row_dots(Lambda - Y, B) + entr(Lambda).sum(axis=1)

    def smoothed(self, B: Array, Y: Array, centre: Array, sigma: float) -> tuple[Array, Array]:
        return logistic.losses(B.astype(float, copy=False), Y)

    def curvature(self, Lambda: Array, sigma: float) -> Array:
        return np.maximum(1 - row_dots(Lambda, Lambda), 0) / (Lambda.shape[1] - 1)

    def layer(self, H: Array, Y: Array, w: Array, b: float) -> tuple[MarginQP | Regression, Array]:
        axes = principal_axes(scaled_rows(H, w**0.5))
        return Regression(H @ axes, Y, b, w), axes

    def exact_above(self, B: Array, Y: Array) -> Array:
        """The decimal module rounds every operation correctly, exp and ln too."""
        top = B.max(axis=1)
        with localcontext(prec=_DIGITS):
            sums = [sum((_decimal(x).exp() for x in row), Decimal()) for row in B - top[:, None]]
            tails = np.array([Fraction(total.ln()) + _DECIMAL_ERROR for total in sums])
        return top - (B * Y).sum(axis=1) + tails

    def exact_gain(self, Lambda: Array, Y: Array) -> Array:
        with localcontext(prec=_DIGITS):
            terms = [[-x * Fraction(_decimal(x).ln()) for x in row if x] for row in Lambda]
        return np.array([sum(row) - _DECIMAL_ERROR for row in terms])

    def lasting(self, Y: Array) -> Array:
        return Y == 0

    def softening(self, Lambda: Array) -> tuple[Array, Array]:
        return np.log(Lambda), 1 / Lambda


class Hinge(Loss):
    """max_c (1 - Y_jc + B_jc) - Y_j . B_j, for which g is 1 - Lambda_j . Y_j.

    `values` and `averaged` are plain formulas, and so are exact on fractions.
    """

    name, margin = "hinge", 1.0

    def _of(self, leads: Array) -> Ball:
        return Ball(leads.max(axis=1))

    def gain(self, wrong: Array) -> Ball:
        return Ball(wrong).sum(axis=1)

    def values(self, B: Array, Y: Array) -> Array:
        return self._margins(B, Y).max(axis=-1)

    def averaged(self, B: Array, Y: Array, Lambda: Array) -> Array:
        return (Lambda * self._margins(B, Y)).sum(axis=1)

    def smoothed(self, B: Array, Y: Array, centre: Array, sigma: float) -> tuple[Array, Array]:
        """|Lambda_j - centre_j|^2/(2 sigma) is taken off under the max."""
        M = self._margins(B, Y)
        Lambda = project_rows(centre + sigma * M)
        step = Lambda - centre
        return row_dots(Lambda, M) - row_dots(step, step) / (2 * sigma), Lambda

    def curvature(self, Lambda: Array, sigma: float) -> Array:
        return sigma * ((Lambda > 0).sum(axis=1) > 1)

    def layer(self, H: Array, Y: Array, w: Array, b: float) -> tuple[MarginQP | Regression, Array]:
        C, F = scaled_rows(1 - Y, w), scaled_rows(H, w)
        axes = principal_axes(F)
        return MarginQP(C, F @ axes, np.eye(Y.shape[1]), Y.argmax(axis=1), b), axes

    @staticmethod
    def _margins(B: Array, Y: Array) -> Array:
        return (B - (Y * B).sum(axis=-1, keepdims=True)) + (1 - Y)


LOSSES: dict[str, Loss] = {"hinge": Hinge(), "softmax": Softmax()}


def _decimal(x: Fraction) -> Decimal:
    return Decimal(x.numerator) / x.denominator
