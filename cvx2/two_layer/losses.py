"""Losses on class scores B, for one-hot labels Y. Each is a maximum over stochastic Lambda_j:

loss(B_j) = max (Lambda_j - Y_j) . B_j + g(Lambda_j)
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from scipy.special import entr

from cvx2.numerics import logistic, margins
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball
from cvx2.numerics.rows import row_dots
from cvx2.numerics.simplex import project_rows


class Loss(ABC):
    """Every method gives a number for each point. The first three are the certificate's."""

    name: ClassVar[str]  # as `reference` knows it
    margin: ClassVar[float]  # by which the true class should lead: the right side of a class row
    entropic: ClassVar[bool]  # whether g is the entropy, so that no Lambda_jc and no loss is 0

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


class Softmax(Loss):
    """log sum_c exp B_jc - Y_j . B_j, for which g is the entropy."""

    name, margin, entropic = "logistic", 0.0, True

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


class Hinge(Loss):
    """max_c (1 - Y_jc + B_jc) - Y_j . B_j, for which g is 1 - Lambda_j . Y_j.

    `values` and `averaged` are plain formulas, and so are exact on fractions.
    """

    name, margin, entropic = "hinge", 1.0, False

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

    @staticmethod
    def _margins(B: Array, Y: Array) -> Array:
        return (B - (Y * B).sum(axis=-1, keepdims=True)) + (1 - Y)


LOSSES: dict[str, Loss] = {"hinge": Hinge(), "softmax": Softmax()}
