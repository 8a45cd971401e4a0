"""Multiple kernel learning: the problem and its certificate."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.problem import BaseProblem
from cvx2.core.validation import (
    choice,
    require_entries,
    scaling_fault,
    shape_of,
    signs,
    targets,
    validated_kernel,
    weight,
)
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Ball, Bracket, total_above
from cvx2.numerics.data import Kernel


class Combination(NamedTuple):
    """A primal point of `MultipleKernelProblem`."""

    mu: Array  #: The weight of each kernel.
    c: Array  #: The coefficients of the fitted function, which is sum_j mu_j k_j(x)'c.


class MultipleKernelProblem(BaseProblem[Combination, Array], model="multiple-kernels"):
    """For t x t kernels K_j = F_j F_j', minimise over v_j and 0 <= mu <= 1::

        L(sum_j F_j v_j) + (beta/2) sum_j |v_j|^2/mu_j + gamma 1'mu

    L is half the squared error, or the hinge loss for y of -1 and 1. The talk leaves the penalty
    on mu open; with gamma = 0, mu = 1 is always optimal. `primal` is (mu, c), for which
    v_j = mu_j F_j'c, and `dual` is a vector that equals beta c at the optimum.

    Parameters
    ----------
    kernels : sequence of (t, t) arrays
        The kernels K_j between the training points. Each must be PSD.
    y : (t,) array
        The target of each point. For the hinge loss it is -1 or 1.
    loss : "squared" or "hinge"
        The loss L.
    beta : float
        The penalty on half the squared norm of the fitted function.
    gamma : float
        The price of a unit of kernel weight. It may be 0.
    """

    kernels: Array
    y: Array
    loss: str
    beta: float
    gamma: float

    def __init__(
        self, kernels: Any, y: Any, *, loss: str = "squared", beta: float = 1.0, gamma: float = 1.0
    ) -> None:
        shapes = [shape_of(K) for K in kernels] if shape_of(kernels) else []
        if not shapes or not all(shapes) or len({shape[0] for shape in shapes}) > 1:
            raise InputError("kernels must be a list of one or more t x t matrices of one size")
        t = shapes[0][0]
        self.require_kernels(len(shapes), t)
        self.set_fields(
            t=t, loss=choice("loss", loss, ("squared", "hinge")), beta=weight("beta", beta)
        )
        self.set_fields(gamma=0.0 if np.ndim(gamma) == 0 and gamma == 0 else weight("gamma", gamma))
        self.set_fields(y=signs(y, t) if loss == "hinge" else targets(y, t))
        checked = [validated_kernel(f"kernels[{j}]", K) for j, K in enumerate(kernels)]
        self.set_fields(kernels=np.array(checked))

    @classmethod
    def require_kernels(cls, count: int, t: int) -> None:
        """Raise `SizeError` if this many kernels of this size are past the limits.

        Parameters
        ----------
        count : int
            The number of kernels.
        t : int
            The number of points.
        """
        cls.require_size(t)
        require_entries("the stack of kernels", (count, t, t), "use fewer points or kernels")

    @cached_property
    def each(self) -> list[Kernel]:
        """The kernels, with the products that bounds need."""
        return [Kernel(K) for K in self.kernels]

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        j = int(self.kernels.diagonal(axis1=1, axis2=2).max(axis=1).argmax())
        fault = scaling_fault(self.each[j], self.beta, tol, "beta")
        return fault and f"in kernels[{j}], {fault}"

    def _responses(self, c: Array) -> Ball:
        """K_j c in row j."""
        rows = [K.responses(c) for K in self.each]
        return Ball(np.array([row.mid for row in rows]), np.array([row.rad for row in rows]))

    def trivial(self) -> tuple[Combination, Array]:
        return Combination(np.zeros(len(self.kernels)), np.zeros(self.t)), np.zeros(self.t)

    def feasible(self, primal: Combination) -> Combination:
        return Combination(np.clip(primal.mu, 0, 1), primal.c)

    def objective(self, primal: Combination) -> float:
        """Return the objective at a feasible point, rounded up.

        Parameters
        ----------
        primal : Combination
            The point (mu, c), as `feasible` returns it.
        """
        return float(self._value(primal, up=True).upper)

    def objective_below(self, primal: Combination) -> float:
        """Return the objective at a feasible point, rounded down.

        Parameters
        ----------
        primal : Combination
            The point (mu, c), as `feasible` returns it.
        """
        return float(self._value(primal, up=False).lower)

    def unrepaired(self, primal: Combination, point: Combination) -> Bracket:
        return Bracket(self.objective_below(primal), self.objective(primal))

    def _value(self, primal: Combination, *, up: bool) -> Ball:
        mu, c = primal
        y = self.y
        f = (self._responses(c) * mu[:, None]).sum(axis=0)
        if self.loss == "hinge":
            shortfalls = 1.0 - f * y
            loss = Ball((shortfalls.upper if up else shortfalls.lower).clip(0)).sum()
        else:
            loss = ((f - y) * (f - y)).sum() / 2
        return loss + (f * c).sum() * self.beta / 2 + Ball(mu).sum() * self.gamma

    def bound(self, c: Array) -> float:
        """Return the lower bound that these multipliers prove.

        Parameters
        ----------
        c : (t,) array
            A multiplier for each point.
        """
        if self.loss == "hinge":
            c = self.y * np.clip(self.y * c, 0, 1)
        excess = (self._responses(c) * c).sum(axis=1) / (2 * self.beta) - self.gamma
        gain = (self.y - Ball(c) * (0.5 * (self.loss == "squared"))) * c
        return float((gain.sum() - total_above(excess.upper.clip(0))).lower)
