"""Robust regression (CvxBndL2): the convex relaxation and its certificate."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dposv

from cvx2.core.problem import KernelProblem
from cvx2.core.validation import targets, weight
from cvx2.numerics.arrays import EPS, Array
from cvx2.numerics.ball import UNIT, Ball, Bracket, total_above
from cvx2.numerics.definite import (
    is_exactly_psd,
    is_positive_definite,
    proves_psd,
    top_eigenvalue_above,
)
from cvx2.numerics.spectral import psd_factor


class RobustDual(NamedTuple):
    """The multipliers of `RobustProblem`."""

    v: Array  #: A multiplier for each point. At the optimum it is minus twice the residual.
    w: Array  #: The multipliers of p = M1.


class RobustProblem(KernelProblem[Array, RobustDual], model="robust"):
    """The relaxation of minimising J(u) = sum_i min(1, (x_i'u - y_i)^2 + alpha |u|^2/2)::

        minimise  t - 1'p + (p o y)'(D(p) + (2/alpha) K o M)^+ (p o y)
        over      M PSD,  tr M <= 1,  p = M1,  0 <= p <= 1

    X and y are used as given, so divide both by the largest residual that an inlier may have.
    `primal` is M, whose row sums are the relaxed inlier weights, and `dual` is (v, w).

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    y : (t,) array
        The target of each point.
    alpha : float
        The penalty on |u|^2/2, which is part of every inlier's term.
    """

    floor = 0.01  # an outlier costs 1, and the optimum is 0 for y = 0
    y: Array

    def __init__(self, X: Any, y: Any, *, alpha: float = 0.02) -> None:
        super().__init__(X)
        self.set_fields(y=targets(y, self.t), alpha=weight("alpha", alpha))

    @cached_property
    def kernel(self) -> Ball:
        """The input kernel K, with a bound on the rounding error of each entry."""
        return self.data.kernel()

    def trivial(self) -> tuple[Array, RobustDual]:
        return np.zeros((self.t, self.t)), RobustDual(np.zeros(self.t), np.zeros(self.t))

    @property
    def _margin(self) -> float:
        """A result of `feasible` has no eigenvalue below this, apart from its rows of zeros."""
        return self.t * EPS

    def _is_inside(self, M: Array) -> bool:
        """Whether M is proved feasible with that margin. A row of zeros is a plain outlier."""
        used = M.any(axis=1)
        block = M[np.ix_(used, used)]
        if not used.any() or not np.array_equal(M, M.T):
            return not used.any()
        p = Ball(block).sum(axis=1)
        within = p.lower.min() > 0 and max(p.upper.max(), total_above(block.diagonal())) <= 1
        return bool(within) and proves_psd(block, self._margin)

    def feasible(self, M: Array) -> Array:
        """Return M if it is proved feasible, and otherwise a feasible matrix near it.

        Parameters
        ----------
        M : (t, t) array
            The relaxation's variable, whose row sums are the inlier weights.
        """
        if self._is_inside(M):
            return M
        used = np.ix_(*2 * [M.diagonal() > 0])
        block = (M + M.T)[used] / 2
        M = np.zeros(M.shape)
        if not block.size:
            return M
        if not is_positive_definite(block.copy()):
            V = psd_factor(block)
            block = V @ V.T
        block /= max(1.0, block.trace())
        block += np.diag(np.maximum(-block.sum(axis=1), 0))
        # The room covers the rounding of the row sums, of the factor's product and of Cholesky.
        room = 8 * self._margin + 4 * Ball(block).sum(axis=1).rad.max()
        block /= max(1.0, block.trace(), block.sum(axis=1).max())
        M[used] = (block + room * np.eye(len(block))) / (1 + 2 * (len(block) + 1) * room)
        return M

    def objective(self, M: Array) -> float:
        """Return the objective at M, rounded up, or infinity unless M is proved feasible.

        Parameters
        ----------
        M : (t, t) array
            The relaxation's variable, whose row sums are the inlier weights.
        """
        return self._value(M, self._z(M), self._margin).upper if self._is_inside(M) else math.inf

    def objective_below(self, M: Array) -> float:
        """Return the objective at a feasible M, rounded down.

        Parameters
        ----------
        M : (t, t) array
            The relaxation's variable, whose row sums are the inlier weights.
        """
        return self._value(M, self._z(M), 0.0).lower

    def is_feasible(self, M: Array) -> bool | None:
        """Return whether M meets the constraints exactly, or None if that takes too long to tell.

        The sums are taken with `math.fsum`, which rounds only once, so their signs are exact.

        Parameters
        ----------
        M : (t, t) array
            The relaxation's variable, whose row sums are the inlier weights.
        """
        excess = max(math.fsum([*row, -1.0]) for row in (*M, M.diagonal()))
        return excess <= 0 <= min(map(math.fsum, M)) and is_exactly_psd(M)

    def unrepaired(self, M: Array, point: Array) -> Bracket:
        """Return bounds on the objective's formula at M, before any repair.

        The bounds need an estimate of z = B^-1 (p o y), where B = D(p) + (2/alpha) K o M. If B is
        singular or indefinite, only the repaired point gives a good estimate, so both are tried.

        Parameters
        ----------
        M : (t, t) array
            The relaxation's variable, whose row sums are the inlier weights.
        point : (t, t) array
            The result of `feasible` for M.
        """
        one, other = (self._value(M, self._z(each), 0.0) for each in (M, point))
        return Bracket(np.fmax(one.lower, other.lower), np.fmin(one.upper, other.upper))

    def _z(self, M: Array) -> Array:
        """B^-1 b on the rows that are not zero, or 0 if B is not definite there."""
        p = M.sum(axis=1)
        used = M.any(axis=1)
        z = np.zeros(self.t)
        B = np.diag(p) + self.kernel.mid / (self.alpha / 2) * M
        if used.any():
            _, solved, failed = dposv(B[np.ix_(used, used)], (p * self.y)[used])
            z[used] = 0.0 if failed else solved
        return z

    def _value(self, M: Array, z: Array, margin: float) -> Bracket:
        """For any z, with b = p o y and r = b - Bz:  b'B^-1 b = (b + r)'z + r'B^-1 r.

        B = D(p) + (2/alpha) K o M is at least D(p) + (2/alpha) margin D(diag K), if no eigenvalue
        of M is below `margin`, apart from its rows of zeros.
        """
        used = np.flatnonzero(M.any(axis=1))
        if not used.size:
            return Bracket(float(self.t), float(self.t))
        K = self.kernel[np.ix_(used, used)] / (self.alpha / 2)
        M = M[np.ix_(used, used)]
        p = Ball(M).sum(axis=1)
        z = z[used]
        b = p * self.y[used]
        r = b - p * z - (K * M) @ z
        least = (p + K[np.diag_indices(len(M))] * margin).lower
        rest = (r * r).upper / least * (1 + EPS)
        value = self.t - p.sum() + ((b + r) * z).sum()
        upper = (value + total_above(rest)).upper if least.min() > 0 else math.inf
        return Bracket(float(value.lower), float(upper))

    def bound(self, dual: RobustDual) -> float:
        """Return the lower bound t - rho - sum (q)+ that these multipliers prove.

        Here q = 1 + w + v o y + v o v/4, and rho >= 0 is the least number for which rho I +
        sym(w1') - D(v)KD(v)/(2 alpha) is proved PSD.

        Parameters
        ----------
        dual : RobustDual
            The multipliers (v, w).
        """
        v, w = dual
        S, error = self.data.dual_gram(sparse.diags_array(v, format="csr"))
        S /= 2 * self.alpha
        error = error / (2 * self.alpha) + 3 * UNIT * (S.trace() + self.t * np.abs(w).max())
        rho = max(0.0, top_eigenvalue_above(S - np.add.outer(w / 2, w / 2), error))
        q = (Ball(v) / 4 + self.y) * v + w + 1.0
        return float((Ball(float(self.t)) - rho - total_above(q.upper.clip(0))).lower)
