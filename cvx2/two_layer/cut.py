"""The label cut: a variant of (20) whose optimum is a tighter bound on every network.

Two points with one code and different labels have hinge losses that sum to at least 2. So in a
network, eta_i + eta_j >= 2 (N_ij - k + 1) for such pairs. With a multiplier T_ij for each, the
share (T1)_j/gamma of point j's hinge is traded for the cost <T, N - (k - 1) 11'>.
"""

from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.validation import real_array
from cvx2.numerics.arrays import Array, frozen
from cvx2.numerics.ball import Ball
from cvx2.two_layer.prior import Prior, Repulsion
from cvx2.two_layer.problem import Problem


class LabelCut(Problem):
    """Problem (20) with the cost <T, N>, and the weights 1 - T1/gamma on its hinges.

    Make one with `LabelCut.of`, solve it as any problem, and read `bound_on_networks`.
    """

    OPTIONS = ("T",)
    SQUARES = ("K", "T")
    T: Array

    def __init__(self, X: Any, y: Any, *, T: Any, **settings: Any) -> None:
        self.set_fields(T=real_array("T", T))
        super().__init__(X, y, **settings)

    @classmethod
    def of(cls, problem: Problem, T: Any) -> Self:
        """T is t x t, symmetric and nonnegative, with row sums below gamma. It is 0 except on
        pairs of labelled points of different classes."""
        pairs, T = cut_pairs(problem), real_array("T", T)
        if T.shape != pairs.shape or (T != T.T).any() or T.min() < 0 or T[~pairs].any():
            raise InputError(
                f"T must be a symmetric nonnegative matrix of shape {pairs.shape}, which is 0 "
                "except on pairs of labelled points of different classes"
            )
        return cls(problem.data, problem.y, T=T, **problem.settings)

    def arguments(self) -> dict[str, Any]:
        return {"X": self.X, "K": self.K, "y": self.y} | self.settings

    def file_fields(self) -> NoReturn:
        raise InputError("a label cut has no file format; save the plain problem, and T beside it")

    @cached_property
    def w(self) -> Array:
        """Rounded down, so that no hinge is spent twice."""
        w = (1.0 - Ball(self.T[self.labelled]).sum(axis=1) / self.gamma).lower
        if not w.min() > 0:
            raise InputError(f"each row of T must sum to less than gamma = {self.gamma:g}")
        return frozen(w)

    @cached_property
    def prior(self) -> Prior:
        """kT is rounded down too, which can only lower the cost of an N >= 0."""
        return Repulsion(np.nextafter(self.k * self.T, 0))

    def bound_on_networks(self, lower_bound: float) -> float:
        """What a lower bound on this problem proves of (2), for every number of units."""
        return max(0.0, float((lower_bound - Ball(self.T).sum() * (self.k - 1)).lower))


def cut_pairs(problem: Problem) -> Array:
    """The t x t mask of the pairs of labelled points of different classes."""
    problem.require_plain("the label cut")
    limits.require(problem.t, "points for the label cut", limits.CUT_POINTS, "use a sample of them")
    y = problem.y
    return (y[:, None] != y) & (y[:, None] >= 0) & (y >= 0)
