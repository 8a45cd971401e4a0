"""The label cut: a variant of (20) whose optimum is a tighter bound on every network.

Two points with one code and different labels have hinge losses that sum to at least 2. So every
network, of any width, meets

    the cut       eta_i + eta_j >= 2 (N_ij - k + 1)      for labelled i and j of different classes
    a triangle    N_iu + N_ju - N_ij <= k                for any three points

With a price on each of these, (20) keeps its form: it gains a signed affinity, and its
hinges get smaller weights.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from cvx2.core import limits
from cvx2.numerics.arrays import Array, row_dots, scaled_rows
from cvx2.numerics.ball import Ball
from cvx2.two_layer.problem import Problem

_SHARE = 0.8  # of each hinge, which is traded for the cut
_TINY = 1e-30
_PAIR_STEP = 3.0  # these three are the step sizes of the prices' ascent
_CORNER_STEP = 8.0
_MASS_STEP = 0.3


class LabelCut(Problem):
    """A problem in which only the share `kept` of each point's hinge counts.

    It is for `fast` alone.
    """

    OPTIONS = ("affinity", "kept")
    ROWS = ("X", "y", "kept")
    kept: Array

    def __init__(self, X: Any, y: Any, *, kept: Array, **settings: Any) -> None:
        self.set_fields(kept=kept)
        super().__init__(X, y, **settings)

    def arguments(self) -> dict[str, Any]:
        return {"X": self.X, "K": self.K, "y": self.y} | self.settings

    @cached_property
    def w(self) -> Array:
        return self.kept[self.labelled]


class Prices(NamedTuple):
    """T_ij is on the cut of i and j. The triangle of u, i and j has mass_u near_ui far_uj.

    All are nonnegative. T is symmetric, 0 on other pairs, and has row sums below gamma.
    """

    T: Array
    mass: Array
    near: Array
    far: Array

    @classmethod
    def even(cls, problem: Problem) -> Self:
        """Return prices that are equal for every pair's cut, and 0 for every triangle."""
        limits.require(problem.t, "points for the label cut", limits.CUT_POINTS, "use a sample")
        y = problem.y
        none = np.zeros((problem.t, problem.t))
        pairs = (y[:, None] != y) & (y[:, None] >= 0) & (y >= 0)
        return cls(_balanced(problem, 1.0 * pairs), none[0], none, none)

    def priced(self, problem: Problem) -> tuple[LabelCut, float]:
        """Return a problem and a constant, such that no network is below its optimum less that.

        The prices add <Q, N/k> to the cost. For the affinity A = -Q off the diagonal, that is the
        prior's cost, less 1'A+ 1, plus tr Q. Each rounding is towards a lower cost.
        """
        T = Ball(self.T)
        k = problem.k
        mass = self.mass
        near = Ball(self.near) * mass[:, None]
        far = Ball(self.far)
        to_near = near.sum(axis=1)
        to_far = far.sum(axis=1)
        sides = near * to_far[:, None] + far * to_near[:, None] - near.T @ far
        Q = (T * k + (sides + sides.T) * 0.5).lower
        constant = T.sum() * (k - 1) + (to_near * to_far).sum()
        kept = (1.0 - T.sum(axis=1) / problem.gamma).lower
        Q = np.minimum(Q, Q.T)
        A = np.diag(Q.diagonal()) - Q
        constant = constant + Ball(A.clip(0)).sum() - Ball(Q.diagonal()).sum()
        A[(A > 0) & (A < _TINY)] = 0.0  # the constant has paid for these, which rounding made
        cut = LabelCut(problem.data, problem.y, affinity=A, kept=kept, **problem.settings)
        return cut, float(constant.upper)

    def raised(self, problem: Problem, U: Array, step: int) -> Self:
        """Raise the prices of the constraints that U = N/k violates most. Steps count from 1.

        An unlabelled u is tried between the class that is nearest to it and the other classes.
        """
        T = self.T * np.exp(_PAIR_STEP * U / max(0.05, U[self.T > 0].max()))
        y = problem.y
        near = self.near
        far = self.far
        if step == 1:
            nearest = y[np.where(y >= 0, U, -1).argmax(axis=1)][:, None]
            near = 1.0 * (y == nearest)
            far = 1.0 * ((y != nearest) & (y >= 0))
        near = _shares(near)
        far = _shares(far)
        near, far = (
            _shares(one * np.exp(_CORNER_STEP * (U - other @ U)))
            for one, other in ((near, far), (far, near))
        )
        excess = row_dots(near + far, U) - row_dots(near @ U, far) - 1
        mass = np.maximum(self.mass + _MASS_STEP * excess / step**0.5, 0) * (y < 0)
        return type(self)(_balanced(problem, T), mass, near, far)


def _shares(M: Array) -> Array:
    return scaled_rows(M, 1 / M.sum(axis=1))


def _balanced(problem: Problem, T: Array) -> Array:
    """T, scaled symmetrically until its row sums are at their limit, or as near as they can be."""
    most = _SHARE * problem.gamma / problem.k**2  # for k > 1, a large T gives up more than it gains
    for _ in range(30):
        sums = T.sum(axis=1)
        scale = np.sqrt(most / np.where(sums > 0, sums, most))
        T = T * np.outer(scale, scale)
    excess = np.maximum(T.sum(axis=1) / most, 1)
    return T / np.maximum.outer(excess, excess)
