"""Losses on scores B, for targets Y. Each is a maximum over a row of multipliers Lambda_j:

loss(B_j) = max (Lambda_j - Y_j) . B_j + g(Lambda_j)

A `ClassLoss` has one-hot Y, and Lambda_j on the simplex unless it overrides `moved`,
`exact_multipliers` and `violation`. The squared loss has any Y and any Lambda.

Only this file knows what each name stands for. Other code asks the `Loss`, and never compares its
name. docs/contributing/solver.md says how to add one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import ClassVar, TypeAlias

import numpy as np
from scipy.special import entr

from cvx2.numerics import logistic, margins
from cvx2.numerics.arrays import Array, project_rows, row_dots, scaled_rows, squared_norms
from cvx2.numerics.ball import UNIT, Ball, Bracket
from cvx2.numerics.logistic import Regression
from cvx2.numerics.spectral import principal_axes
from cvx2.two_layer.margin_qp import MarginQP

_DIGITS = 90  # of a softmax's exact logarithms
_DECIMAL_ERROR = Fraction(1, 10**80)  # the most that those can be off in a row


class Ridge:
    """Weighted ridge regression, with the interface of the other layers' searches."""

    def __init__(self, F: Array, Y: Array, b: float, w: Array) -> None:
        self.W = np.linalg.solve(F.T * w @ F + b * np.eye(F.shape[1]), F.T * w @ Y)
        self.X = F @ self.W
        self._value = float(w @ squared_norms(self.X - Y) + b * np.vdot(self.W, self.W)) / 2

    def solve(self, done: Callable[[Bracket], bool]) -> Bracket:
        return Bracket(self._value, self._value)


Layer: TypeAlias = MarginQP | Regression | Ridge


class Loss(ABC):
    """A second layer's loss, as the certificate and the solvers need it.

    The bounds rest on the methods up to `negative_conjugate`. `moved` turns Lambda into its
    departure from Y, a form that loses no digits, and the three after it take that form. The exact
    proof rests on the methods named `exact_`, which get arrays of fractions. The rest only steer
    the solvers. The bounds also assume these things:

    - The loss is never negative.
    - The ball of `negative_conjugate` holds even if each entry of `moved` is off by one rounding,
      as it is once a weight has multiplied it.
    - Unless the `exact_` methods are overridden, `values` and `averaged` bring in no float.
    """

    statement: ClassVar[str]  # its key in `reference.losses.SECOND_LOSSES`
    takes_classes: ClassVar[bool] = False  # and not real targets
    gives_probabilities: ClassVar[bool] = False  # the softmax of its scores is one for each class
    has_linear_sdp: ClassVar[bool] = False  # so that the SDPA export can hold it
    # Whether `fast.interior.lifted` has rows for it. If not, the solver uses ADMM alone.
    has_lifted_rows: ClassVar[bool] = False
    # A new point takes the code of its best match. Otherwise it is projected on the codes' hull.
    uses_prototypes: ClassVar[bool] = False
    usual_sharpness: ClassVar[float] = 1.0  # the factor from its scores to log-probabilities
    margin: ClassVar[float] = 0.0  # the lead that the true class needs for no loss

    @abstractmethod
    def above(self, scores: Ball, Y: Array) -> Array:
        """Each point's loss, rounded up."""

    @abstractmethod
    def below(self, scores: Ball, Y: Array) -> Array:
        """Each point's loss, rounded down."""

    @abstractmethod
    def moved(self, Lambda: Array, Y: Array) -> Array:
        """Repair Lambda so that it is admissible, and return how it differs from Y."""

    @abstractmethod
    def completed(self, moved: Array, Y: Array) -> Array:
        """Return the repaired Lambda, given the result of `moved`."""

    @abstractmethod
    def residual(self, moved: Array, Y: Array) -> Ball:
        """Return Y - Lambda, given the result of `moved`."""

    @abstractmethod
    def negative_conjugate(self, moved: Array, Y: Array) -> Ball:
        """Each point's g, which is minus the loss's convex conjugate at Lambda - Y."""

    @abstractmethod
    def values(self, B: Array, Y: Array) -> Array:
        """The loss, in plain floating point."""

    @abstractmethod
    def averaged(self, B: Array, Y: Array, Lambda: Array) -> Array:
        """Return (Lambda_j - Y_j) . B_j + g(Lambda_j), whose maximum over Lambda_j is the loss."""

    @abstractmethod
    def smoothed(self, B: Array, Y: Array, centre: Array, sigma: float) -> tuple[Array, Array]:
        """Return the loss, smoothed about `centre` if it has kinks, and the maximising Lambda."""

    @abstractmethod
    def curvature(self, Lambda: Array, sigma: float) -> Array:
        """Estimate how fast the smoothed loss's gradient changes with the scores."""

    @abstractmethod
    def layer(self, H: Array, Y: Array, w: Array, b: float) -> tuple[Layer, Array]:
        """The search for the best V at the labelled codes H, and the basis that its W is in."""

    def exact_multipliers(self, Lambda: Array, Y: Array) -> Array:
        """The nearest admissible Lambda, in fractions."""
        return Lambda

    def violation(self, Lambda: Array) -> float:
        """How far Lambda is from admissible."""
        return 0.0

    def relevant(self, V: Array) -> Array:
        """The part of V on which the loss depends."""
        return V

    def exact_above(self, B: Array, Y: Array) -> Array:
        """The loss on fractions, or a fraction just above it."""
        return self.values(B, Y)

    def exact_negative_conjugate(self, Lambda: Array, Y: Array) -> Array:
        """g on fractions, or a fraction just below it."""
        return self.averaged(0 * Y, Y, Lambda)

    def always_active(self, Y: Array) -> Array:
        """The mask of the scores whose multipliers are never 0."""
        return np.zeros(Y.shape, bool)

    def fitted(self, Y: Array) -> Array:
        """The mask of the always active scores that the lifted SDP ties to Y by an equality."""
        return np.zeros(Y.shape, bool)

    def conjugate_derivatives(self, Lambda: Array) -> tuple[Array, Array]:
        """The conjugate's first derivative, up to a constant, and its second, entry by entry."""
        return Lambda, np.ones_like(Lambda)


class ClassLoss(Loss):
    """A loss on class labels. Its `moved` returns Lambda's entries at the wrong classes."""

    takes_classes = True

    @abstractmethod
    def _of(self, leads: Array) -> Ball:
        """The loss, from margin + B_jc - Y_j . B_j for the wrong classes, and 0 for the true.

        It must not fall as any of those rises, since it is given bounds on them.
        """

    def above(self, scores: Ball, Y: Array) -> Array:
        return self._of(margins.leads_above(scores, Y, self.margin)).upper

    def below(self, scores: Ball, Y: Array) -> Array:
        return self._of(-margins.leads_above(-scores, Y, -self.margin)).lower

    def moved(self, Lambda: Array, Y: Array) -> Array:
        return margins.elsewhere(Lambda, Y)

    def completed(self, moved: Array, Y: Array) -> Array:
        return margins.completed(moved, Y)

    def residual(self, moved: Array, Y: Array) -> Ball:
        return margins.residual_ball(moved, Y)

    def exact_multipliers(self, Lambda: Array, Y: Array) -> Array:
        return margins.exactly_stochastic(Lambda, Y.argmax(axis=1))

    def violation(self, Lambda: Array) -> float:
        return margins.from_stochastic(Lambda)

    def relevant(self, V: Array) -> Array:
        return V - V.mean(axis=0)


class Softmax(ClassLoss):
    """log sum_c exp B_jc - Y_j . B_j, for which g is the entropy."""

    statement = "softmax"
    has_lifted_rows = True
    gives_probabilities = True

    def _of(self, leads: Array) -> Ball:
        return margins.log_sum_exp(leads)

    def negative_conjugate(self, moved: Array, Y: Array) -> Ball:
        return margins.entropy(moved)

    def values(self, B: Array, Y: Array) -> Array:
        return logistic.losses(B, Y)[0]

    def averaged(self, B: Array, Y: Array, Lambda: Array) -> Array:
        return row_dots(Lambda - Y, B) + entr(Lambda).sum(axis=1)

    def smoothed(self, B: Array, Y: Array, centre: Array, sigma: float) -> tuple[Array, Array]:
        return logistic.losses(B.astype(float, copy=False), Y)

    def curvature(self, Lambda: Array, sigma: float) -> Array:
        return np.maximum(1 - row_dots(Lambda, Lambda), 0) / (Lambda.shape[1] - 1)

    def layer(self, H: Array, Y: Array, w: Array, b: float) -> tuple[Layer, Array]:
        axes = principal_axes(scaled_rows(H, w**0.5))
        return Regression(H @ axes, Y, b, w), axes

    def exact_above(self, B: Array, Y: Array) -> Array:
        """The decimal module rounds every operation correctly, exp and ln too."""
        top = B.max(axis=1)
        with localcontext(prec=_DIGITS):
            sums = [sum((_decimal(x).exp() for x in row), Decimal()) for row in B - top[:, None]]
            tails = np.array([Fraction(total.ln()) + _DECIMAL_ERROR for total in sums])
        return top - (B * Y).sum(axis=1) + tails

    def exact_negative_conjugate(self, Lambda: Array, Y: Array) -> Array:
        with localcontext(prec=_DIGITS):
            terms = [[-x * Fraction(_decimal(x).ln()) for x in row if x] for row in Lambda]
        return np.array([sum(row) - _DECIMAL_ERROR for row in terms])

    def always_active(self, Y: Array) -> Array:
        return Y == 0

    def conjugate_derivatives(self, Lambda: Array) -> tuple[Array, Array]:
        return np.log(Lambda), 1 / Lambda


class Hinge(ClassLoss):
    """max_c (1 - Y_jc + B_jc) - Y_j . B_j, for which g is 1 - Lambda_j . Y_j.

    `values` and `averaged` are plain formulas, and so are exact on fractions.
    """

    statement = "hinge"
    has_lifted_rows = True
    has_linear_sdp = True
    uses_prototypes = True
    usual_sharpness = 4.0
    margin = 1.0

    def _of(self, leads: Array) -> Ball:
        return Ball(leads.max(axis=1))

    def negative_conjugate(self, moved: Array, Y: Array) -> Ball:
        return Ball(moved).sum(axis=1)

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

    def layer(self, H: Array, Y: Array, w: Array, b: float) -> tuple[Layer, Array]:
        C = scaled_rows(1 - Y, w)
        F = scaled_rows(H, w)
        axes = principal_axes(F)
        return MarginQP(C, F @ axes, np.eye(Y.shape[1]), Y.argmax(axis=1), b), axes

    @staticmethod
    def _margins(B: Array, Y: Array) -> Array:
        return (B - (Y * B).sum(axis=-1, keepdims=True)) + (1 - Y)


class Squared(Loss):
    """|B_j - Y_j|^2/2. `moved` is D = Y - Lambda as it was rounded, and g is D . (Y - D/2)."""

    statement = "squared"
    has_lifted_rows = True

    def above(self, scores: Ball, Y: Array) -> Array:
        return self._of(scores - Y).upper

    def below(self, scores: Ball, Y: Array) -> Array:
        return self._of(scores - Y).lower

    @staticmethod
    def _of(residuals: Ball) -> Ball:
        return (residuals * residuals).sum(axis=1) * 0.5

    def moved(self, Lambda: Array, Y: Array) -> Array:
        return Y - Lambda

    def completed(self, moved: Array, Y: Array) -> Array:
        return Y - moved

    def residual(self, moved: Array, Y: Array) -> Ball:
        return Ball(moved)

    def negative_conjugate(self, moved: Array, Y: Array) -> Ball:
        D = Ball(moved, UNIT * np.abs(moved))  # a weight's product with it is rounded once more
        return (D * (Y - D * 0.5)).sum(axis=1)

    def values(self, B: Array, Y: Array) -> Array:
        return ((B - Y) ** 2).sum(axis=-1) / 2

    def averaged(self, B: Array, Y: Array, Lambda: Array) -> Array:
        D = Y - Lambda
        return (D * (Y - B - D / 2)).sum(axis=1)

    def smoothed(self, B: Array, Y: Array, centre: Array, sigma: float) -> tuple[Array, Array]:
        return self.values(B, Y), B.astype(float, copy=False)

    def curvature(self, Lambda: Array, sigma: float) -> Array:
        return np.ones(len(Lambda))

    def layer(self, H: Array, Y: Array, w: Array, b: float) -> tuple[Layer, Array]:
        axes = principal_axes(scaled_rows(H, w**0.5))
        return Ridge(H @ axes, Y, b, w), axes

    def always_active(self, Y: Array) -> Array:
        return np.ones(Y.shape, bool)

    fitted = always_active


HINGE = "hinge"  # the paper's, and the default
SOFTMAX = "softmax"
SQUARED = "squared"
LOSSES: dict[str, Loss] = {HINGE: Hinge(), SOFTMAX: Softmax(), SQUARED: Squared()}


def class_losses() -> list[str]:
    """The names of the losses that take classes."""
    return [name for name, loss in LOSSES.items() if loss.takes_classes]


def _decimal(x: Fraction) -> Decimal:
    return Decimal(x.numerator) / x.denominator
