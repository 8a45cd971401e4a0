"""Losses on class scores B, for one-hot labels Y. Each is a maximum over stochastic Lambda_j:

loss(B_j) = max (Lambda_j - Y_j) . B_j + g(Lambda_j)
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from cvx2.numerics import margins
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball
from cvx2.numerics.simplex import project_rows


class Loss(ABC):
    """What the certificate needs of a loss."""

    name: ClassVar[str]  # as `reference` knows it

    @abstractmethod
    def above(self, scores: Ball, Y: Array) -> Array:
        """Each point's loss, rounded up."""

    @abstractmethod
    def below(self, scores: Ball, Y: Array) -> Array:
        """Each point's loss, rounded down."""

    @abstractmethod
    def gain(self, wrong: Array) -> Ball:
        """The sum of g, from Lambda's entries at the wrong classes."""


class Softmax(Loss):
    """log sum_c exp B_jc - Y_j . B_j, for which g is the entropy."""

    name = "logistic"

    def above(self, scores: Ball, Y: Array) -> Array:
        return margins.log_sum_exp(margins.leads_above(scores, Y, 0.0)).upper

    def below(self, scores: Ball, Y: Array) -> Array:
        return margins.log_sum_exp(-margins.leads_above(-scores, Y, 0.0)).lower

    def gain(self, wrong: Array) -> Ball:
        return margins.entropy(wrong)


class Hinge(Loss):
    """max_c (1 - Y_jc + B_jc) - Y_j . B_j, for which g is 1 - Lambda_j . Y_j.

    It is the second layer's loss in (20), so it also has what the solvers need. `values` and
    `averaged` are plain formulas, and so are exact on fractions.
    """

    name = "hinge"
    margin = 1.0  # by which the true class should lead: the right side of the SDP's class rows

    def above(self, scores: Ball, Y: Array) -> Array:
        return margins.leads_above(scores, Y, self.margin).max(axis=1)

    def below(self, scores: Ball, Y: Array) -> Array:
        return -margins.leads_above(-scores, Y, -self.margin).min(axis=1)

    def gain(self, wrong: Array) -> Ball:
        return Ball(wrong).sum()

    def values(self, B: Array, Y: Array) -> Array:
        """Each point's loss."""
        return self._margins(B, Y).max(axis=-1)

    def averaged(self, B: Array, Y: Array, Lambda: Array) -> Any:
        """The sum of the terms under the max, at Lambda."""
        return (Lambda * self._margins(B, Y)).sum()

    def smoothed(self, B: Array, Y: Array, centre: Array, sigma: float) -> tuple[float, Array]:
        """The sum of the maxima with |Lambda_j - centre_j|^2/(2 sigma) taken off, and Lambda."""
        M = self._margins(B, Y)
        Lambda = project_rows(centre + sigma * M)
        step = Lambda - centre
        return float(np.vdot(Lambda, M) - np.vdot(step, step) / (2 * sigma)), Lambda

    def curvature(self, Lambda: Array, sigma: float) -> Array:
        """For each point, about how fast the smoothed loss's gradient changes with its scores."""
        return sigma * ((Lambda > 0).sum(axis=1) > 1)

    @staticmethod
    def _margins(B: Array, Y: Array) -> Array:
        return (B - (Y * B).sum(axis=-1, keepdims=True)) + (1 - Y)
