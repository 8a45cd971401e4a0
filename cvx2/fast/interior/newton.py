"""A primal-dual interior point of the lifted SDP, and the Newton system at it.

The direction is Nesterov and Todd's, in product form. The matrix T is kept with G = T Diag(lam) T'
and dual slack S = T^-T Diag(lam) T^-1. It is updated by multiplication, so that the small
eigenvalues of both keep their relative accuracy.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dsyevd, dsyevr, ssyevd, ssyevr

from cvx2.fast import settings
from cvx2.fast.interior.lifted import Lifted
from cvx2.fast.interior.operator import Operator
from cvx2.fast.interior.schur import Schur
from cvx2.numerics.arrays import Array

_ZERO = np.zeros(1)


class Point(NamedTuple):
    """An iterate. x holds the losses, and then the slack of each inequality in the working set."""

    working: Array  # places in `Lifted.rows`; the equalities come first
    T: Array
    lam: Array
    x: Array
    z: Array  # the dual slacks of x, and so the multipliers of the inequalities
    y: Array  # the multipliers of the equalities

    @property
    def complementarity(self) -> float:
        """The duality gap, if the point were feasible."""
        return float(self.lam @ self.lam + self.x @ self.z)


class Direction(NamedTuple):
    """A change of the point. G and S are in the coordinates in which both are Diag(lam)."""

    G: Array
    S: Array
    x: Array
    z: Array
    y: Array


def in_rows(lifted: Lifted, x: Array, z: Array) -> Array:
    """What stands for x in the constraints: for a softmax, x less a logarithm."""
    places = lifted.entropic
    if not len(places):
        return x
    x = x.copy()
    x[places] -= lifted.problem.second_loss.conjugate_derivatives(z[places] / lifted.entropic_cost)[
        0
    ]
    return x


def objective(lifted: Lifted, point: Point) -> float:
    """The primal objective, if the point met every constraint."""
    t = lifted.t
    losses = in_rows(lifted, point.x, point.z)[: lifted.groups]
    value = lifted.loss_cost @ losses + lifted.weight_cost @ (point.T[t:] ** 2 @ point.lam)
    value += lifted.dual_regularisation @ point.y[t:] ** 2 / 2
    if lifted.has_prior:
        value += lifted.problem.prior.gram(point.T[:t]).diagonal() @ point.lam / lifted.unit
    return float(value)


class NewtonSystem:
    """The linearised optimality conditions at a point. Rows may join it after it is factored."""

    def __init__(self, lifted: Lifted, point: Point, single: bool) -> None:
        working, T, lam, x, z, y = point
        self.lifted = lifted
        self.point = point
        self.is_single = single  # the precision of the Schur matrix
        self.struggled = False  # whether a solve has needed many refinements
        self.complementarity = point.complementarity
        self.mu = self.complementarity / (settings.MATRIX_WEIGHT * lifted.order + len(x))
        self.Lam = np.diag(lam)
        self.A = Operator(lifted.base @ T, lifted.rows.take(working))
        is_large = lifted.order >= settings.SINGLE_SPECTRA_FROM
        self.syevd = ssyevd if is_large else dsyevd
        self._syevr = ssyevr if is_large else dsyevr
        self._sums = lam[:, None] + lam
        self._whitening = (lam[:, None] * lam) ** -0.5
        self._no_slack = np.zeros(lifted.equalities)

        self.ratio = x / z
        places = lifted.entropic
        if len(places):
            # x - phi(z) moves as dx - phi' dz, so a softmax has x/z + phi' in place of x/z.
            shares = z[places] / lifted.entropic_cost
            self._slopes = (
                lifted.problem.second_loss.conjugate_derivatives(shares)[1] / lifted.entropic_cost
            )
            self.ratio[places] += self._slopes
        shared = np.concatenate([self.ratio[: lifted.groups], _ZERO])
        careful = self.mu < settings.CAREFUL_BELOW
        self.schur = Schur(self.A, self._own(), shared, careful=careful, single=single)

        w = np.concatenate([y, z[lifted.groups :]])
        self._S_residual = lifted.scaled_cost(T) + self.A.adjoint(w) - self.Lam
        self._z_residual = self._in_slacks(w) - z
        self._z_residual[: lifted.groups] += lifted.loss_cost
        reached = self.A.at_diagonal(lam) + self._in_rows(in_rows(lifted, x, z), -w)
        self._row_residual = self.A.rows.rhs - reached

    def _own(self) -> Array:
        """The diagonal term of the Schur matrix."""
        lifted = self.lifted
        return np.concatenate(
            [np.zeros(lifted.t), lifted.dual_regularisation, self.ratio[lifted.groups :]]
        )

    def _in_rows(self, x: Array, w: Array | None = None) -> Array:
        """What the losses and the slacks add to each row, and the fits' residuals at w."""
        lifted = self.lifted
        out = np.concatenate([self._no_slack, x[lifted.groups :]])
        out -= np.concatenate([x[: lifted.groups], _ZERO]).take(self.A.rows.group)
        if w is not None and lifted.equalities > lifted.t:
            fits = slice(lifted.t, lifted.equalities)
            out[fits] = lifted.dual_regularisation * w[fits]
        return out

    def _in_slacks(self, w: Array) -> Array:
        """The transpose: what the rows' multipliers add to each dual slack."""
        sums = np.bincount(self.A.rows.group, w, self.lifted.groups + 1)
        return np.concatenate([-sums[:-1], w[self.lifted.equalities :]])

    def add_rows(self, new: Array) -> Array:
        """Let these rows join, each centred, and return their slacks.

        A slack is the row's true one in size, but no less than a share of what the row's variance
        would let it move in a step. What that leaves of the constraint is a residual.
        """
        lifted = self.lifted
        working, T, lam, x, z, y = self.point
        old = len(working)
        working = np.concatenate([working, new])
        self.A = Operator(self.A.base, lifted.rows.take(working))
        losses = np.concatenate([x[: lifted.groups], _ZERO]).take(self.A.rows.group[old:])
        true = losses + self.A.rows.rhs[old:] - self.A.at_diagonal(lam, old)
        least = true**2 / self.mu
        ratio = self.schur.border(self.A, lambda v: np.maximum(least, settings.LEAST_SLACK**2 * v))
        slacks = np.sqrt(self.mu * ratio)
        duals = self.mu / slacks
        self.point = Point(
            working, T, lam, np.concatenate([x, slacks]), np.concatenate([z, duals]), y
        )
        self.ratio = np.concatenate([self.ratio, ratio])
        self._row_residual = np.concatenate([self._row_residual, true - slacks])
        # The new multipliers count as 0 so far. In S, their residual would be large, and cancel.
        self._z_residual = np.concatenate([self._z_residual, -duals])
        return slacks

    def as_target(self, product: Array) -> Array:
        """The dG + dS that changes sym(GS) by sym(product), to first order."""
        return (product + product.T) / self._sums

    def solve(self, G_target: Array, x_target: Array, refine: bool) -> Direction:
        """The direction with dG + dS = G_target and dx + (x/z) dz = x_target."""
        dG = G_target - self._S_residual
        dx = x_target - self.ratio * self._z_residual
        dw = self.schur.solve(self.A(dG) + self._in_rows(dx) - self._row_residual)
        dG -= self.A.adjoint(dw)
        dx -= self.ratio * self._in_slacks(dw)
        if refine:
            self._refine(dG, dx, dw)
        dz = self._z_residual + self._in_slacks(dw)
        places = self.lifted.entropic
        if len(places):
            dx[places] += dz[places] * self._slopes
        return Direction(dG, G_target - dG, dx, dz, dw[: self.lifted.equalities])

    def _refine(self, dG: Array, dx: Array, dw: Array) -> None:
        """Correct the direction in place, until it meets the rows.

        The Schur matrix loses digits near the optimum. So its factor is only the preconditioner
        of a conjugate-residual iteration on the constraint operator itself. The error is taken
        afresh from the direction, since the first solve cancels terms that are far larger.
        """
        of_mu, of_residual = settings.REFINED_TO
        enough = of_mu * self.mu + of_residual * np.abs(self._row_residual).max()
        earlier: list[tuple[Array, Array, Array]] = []
        for attempt in range(settings.REFINEMENTS):
            error = self.A(dG) + self._in_rows(dx, -dw) - self._row_residual
            if np.abs(error).max() <= enough:
                return
            if attempt == settings.MANY_REFINEMENTS:
                self.struggled = True
                self.schur.refactor_by_qr(self.A, self._own())
            w = self.schur.solve(error)
            S = self.A.adjoint(w)
            image = self.A(S) + self._in_rows(self.ratio * self._in_slacks(w), w)
            for old_image, old_w, old_S in earlier:
                overlap = (image @ old_image) / (old_image @ old_image)
                image -= overlap * old_image
                w -= overlap * old_w
                S -= overlap * old_S
            square = image @ image
            if not square > 0:
                return
            earlier.append((image, w, S))
            length = (error @ image) / square
            dG -= length * S
            dx -= length * self.ratio * self._in_slacks(w)
            dw += length * w

    def reach(self, d: Direction) -> tuple[float, float]:
        """How far the primal and the dual can go along d within their cones."""
        return self._reach(d.G, d.x / self.point.x), self._reach(d.S, d.z / self.point.z)

    def _reach(self, dX: Array, relative: Array) -> float:
        length = 1 / max(-float(relative.min()), 1 / settings.FURTHEST)
        # An eigenvalue is computed only if Cholesky shows that it matters.
        if not dpotrf((self.Lam + length * dX).T, clean=False, overwrite_a=True)[1]:
            return length
        least = self._syevr(dX * self._whitening, compute_v=False, range="I", il=1, iu=1)[0][0]
        return 1 / max(-float(least), 1 / length)

    def moved(self, d: Direction, primal: float, dual: float) -> Point:
        """The point after steps of these lengths. Raises LinAlgError if rounding forbids them."""
        point = self.point
        # With the new G = LL', the new scaling comes from the eigenvectors of L'SL.
        L, failed = dpotrf(self.Lam + primal * d.G, lower=True)
        squares, vectors, _ = dsyevd(L.T @ (self.Lam + dual * d.S) @ L)
        if failed or not squares[0] > 0:
            raise np.linalg.LinAlgError("the step left the cone")
        lam = np.sqrt(squares)
        T = point.T @ (L @ (vectors / np.sqrt(lam)))
        x = point.x + primal * d.x
        z = point.z + dual * d.z
        return Point(point.working, T, lam, x, z, point.y + dual * d.y)
