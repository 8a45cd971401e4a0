"""A primal-dual interior point of the lifted SDP, and its predictor-corrector step.

The direction is Nesterov and Todd's, in product form: T is kept with G = T Diag(lam) T' and
dual slack T^-T Diag(lam) T^-1, and is updated by multiplication, so that the small eigenvalues
of both keep their relative accuracy.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dgeqrf, dpotrf

from cvx2.fast.interior.lifted import Lifted, Operator, Rows
from cvx2.numerics.arrays import Array, row_blocks
from cvx2.numerics.definite import ridged_factors
from cvx2.numerics.spectral import spectrum_ends
from cvx2.numerics.threads import in_parallel

_RIDGES = (0.0, 4e-15, 1e-13, 1e-11, 1e-9, 1e-6)  # near the optimum, 0 seldom does

_QR_ENTRIES = 1_500_000  # the largest explicit constraint matrix worth factoring by QR
_SHARED_FROM = 1100  # constraints, from which threads repay their start
_CAREFUL_BELOW = 1e-10  # mu, from which the Schur matrix is built without cancellation
_REFINEMENTS = 25  # at most; until the last few steps, none is needed
_CENTRING = 0.3  # the largest share of mu that a step aims at, unless it is held up


class Schur:
    """M = AA' + Diag(own) + one block of `shared[g]` for each group g of constraints."""

    def __init__(self, A: Operator, own: Array, shared: Array, careful: bool) -> None:
        self.A, self.own, self.shared = A, own, np.append(shared, 0.0)
        self.precise, self._careful = False, careful
        for factor in ridged_factors(self._lower_triangle, _RIDGES[careful:]):
            if factor is not None:
                self._upper = factor
            if factor is not None or self.sharpen():
                return
        raise np.linalg.LinAlgError("the Schur matrix is not positive definite")

    def _lower_triangle(self) -> Array:
        """Entry (k, l) of AA' is half of (c_k.c_l)(d_k.d_l) + (c_k.d_l)(d_k.c_l)."""
        c, plus, minus, group, _ = self.A.rows
        n = len(c)
        base = self.A.base
        gram = base @ base.T
        with_c = (gram / 2).take(c, axis=1)
        M, D = np.empty((n, n)), self.A.D
        with_d = base @ D.T if self._careful else gram.take(plus, 1) - gram.take(minus, 1)

        def fill(block: slice) -> None:
            before = slice(block.stop)
            if self._careful:
                first = D[block] @ D[before].T
                second = with_d.T[block].take(c[before], axis=1) / 2
            else:  # differences are cheaper than products, but cancel where h_i is close to h_j
                first, second = with_d[plus[block], before], with_c[plus[block], before]
                first -= with_d[minus[block], before]
                second -= with_c[minus[block], before]
            first *= with_c[c[block], before]
            second *= with_d[c[block], before]
            np.add(first, second, out=(part := M[block, before]))
            same = group[block, None] == group[before]
            np.add(part, self.shared[group[block], None], out=part, where=same)

        blocks = row_blocks(n, n, entries=64 * n)
        list((in_parallel if n > _SHARED_FROM else map)(fill, blocks))
        M.flat[:: n + 1] += self.own
        return M

    def sharpen(self) -> bool:
        """Refactor by QR, which does not square the condition number, if that is affordable."""
        A = self.A
        n, order = A.D.shape
        if self.precise or n * (order * order // 2 + n) > _QR_ENTRIES:
            return False
        i, j = np.triu_indices(order)
        C = A.base[A.rows.c]
        entries = (C[:, i] * A.D[:, j] + C[:, j] * A.D[:, i]) * np.where(i == j, 0.5, 0.5**0.5)
        groups = (A.rows.group[:, None] == np.arange(len(self.shared))) * np.sqrt(self.shared)
        root = np.hstack([entries, groups, np.diag(np.sqrt(self.own))])
        self._upper = np.asfortranarray(dgeqrf(root.T, lwork=64 * n, overwrite_a=True)[0][:n])
        self.precise = True
        return True

    def solve(self, rhs: Array) -> Array:
        half = dtrsv(self._upper, rhs, trans=1)
        return dtrsv(self._upper, half, overwrite_x=True)


@dataclass
class Point:
    """The equalities are the first rows. x holds the losses, then each inequality's slack."""

    rows: Rows
    T: Array
    lam: Array
    x: Array
    z: Array  # the dual slacks of x
    y: Array  # one multiplier for each row
    taken: float = 1.0  # the length of the step that led here

    @property
    def complementarity(self) -> float:
        return float(self.lam @ self.lam + self.x @ self.z)

    @property
    def mu(self) -> float:
        return self.complementarity / (len(self.lam) + len(self.x))

    def in_rows(self, lifted: Lifted) -> Array:
        """What stands for x in the constraints."""
        (places, costs), x = lifted.softened(self.rows), self.x.copy()
        x[places] -= lifted.problem.second_loss.softening(self.z[places] / costs)[0]
        return x

    @property
    def factor(self) -> Array:
        """F with G = FF'."""
        return self.T * np.sqrt(self.lam)


class Direction(NamedTuple):
    G: Array  # in the scaled space, as is S
    S: Array
    x: Array
    z: Array
    y: Array


class NewtonSystem:
    """The linearised optimality conditions at a point, for the scaled cost matrix T'CT."""

    def __init__(self, lifted: Lifted, point: Point, cost: Array) -> None:
        self.point, self.equalities, self.groups = point, lifted.equalities, lifted.groups
        self._give = np.pad(lifted.give, (0, len(point.y) - self.equalities))
        self.A = A = Operator(lifted.base(point.T), point.rows)
        # x - phi(z) moves as dx - phi' dz, so a smooth loss has x/z + phi' in place of x/z.
        self.ratio, (self._soft, costs) = point.x / point.z, lifted.softened(point.rows)
        self._slopes = lifted.problem.second_loss.softening(point.z[self._soft] / costs)[1] / costs
        self.ratio[self._soft] += self._slopes
        own = np.concatenate([lifted.give, self.ratio[self.groups :]])
        self.schur = Schur(A, own, self.ratio[: self.groups], point.mu < _CAREFUL_BELOW)
        linear = self._B(point.in_rows(lifted)) + self._give * point.y
        self.primal_residual = point.rows.rhs - A.at_diagonal(point.lam) - linear
        self.S_residual = (cost + cost.T) / 2 - A.adjoint(point.y) - np.diag(point.lam)
        self.z_residual = -self._Bt(point.y) - point.z
        self.z_residual[: self.groups] += lifted.loss_cost

    def _B(self, x: Array) -> Array:
        """What the losses and the slacks add to each row."""
        out = -np.append(x[: self.groups], 0.0)[self.point.rows.group]
        out[self.equalities :] += x[self.groups :]
        return out

    def _Bt(self, y: Array) -> Array:
        sums = np.bincount(self.point.rows.group, y, self.groups + 1)
        return np.concatenate([-sums[:-1], y[self.equalities :]])

    def solve(self, G_target: Array, x_target: Array, refinements: int) -> Direction:
        """The direction with dG + dS = G_target and dx + (x/z) dz = x_target.

        The Schur matrix loses digits near the optimum. So its factor is only the preconditioner
        of a conjugate-residual iteration on the constraint operator itself.
        """
        dG, dz = G_target - self.S_residual, self.z_residual
        dx, dy = x_target - self.ratio * dz, np.zeros_like(self.point.y)
        error = self.primal_residual - self.A(dG) - self._B(dx)
        earlier: list[tuple[Array, Array, Array]] = []
        for attempt in range(refinements + 1):
            change = self.schur.solve(error)
            G_change = self.A.adjoint(change)
            if refinements:
                image = self.A(G_change) + self._B(self.ratio * self._Bt(change))
                image += self._give * change
                for old_image, old_change, old_G_change in earlier:
                    overlap = (image @ old_image) / (old_image @ old_image)
                    image = image - overlap * old_image
                    change = change - overlap * old_change
                    G_change -= overlap * old_G_change
                if not image @ image > 0:
                    break
                earlier.append((image, change, G_change))
                length = (error @ image) / (image @ image)
                error, change, G_change = error - length * image, length * change, length * G_change
            dG, dy = dG + G_change, dy + change
            enough = 0.1 * self.point.mu + 1e-3 * np.abs(self.primal_residual).max()
            if np.abs(error).max() <= enough:
                break
            if attempt == 2:
                self.schur.sharpen()
        linear = self._Bt(dy)
        dx, dz = dx + self.ratio * linear, dz - linear
        dx[self._soft] += dz[self._soft] * self._slopes
        return Direction(dG, G_target - dG, dx, dz, dy)


def _ends(lam: Array, dX: Array) -> tuple[float, float]:
    """About the least and the largest eigenvalue of dX against Diag(lam)."""
    root = lam**-0.5
    scaled = dX * root
    scaled *= root[:, None]
    if not np.isfinite(scaled).all():
        raise np.linalg.LinAlgError("the direction overflowed")
    return spectrum_ends(scaled)


def _reach(least: float, x: Array, dx: Array) -> float:
    """The longest step in the cones, given the least of those eigenvalues."""
    return 1 / float(max(-least, -(dx / x).min(), 1e-3))


def _moved(lam: Array, dX: Array, length: float) -> tuple[Array, float]:
    """The Cholesky factor of Diag(lam) + length dX, for that length or, failing it, a shorter."""
    for _ in range(4):
        X = length * dX
        X.flat[:: len(X) + 1] += lam
        factor, failed = dpotrf(X.T, lower=True, overwrite_a=True)
        if not failed:
            return factor, length
        length *= 0.7
    raise np.linalg.LinAlgError("the step left the cone")


def step(
    lifted: Lifted, point: Point, cost: Array, least: float, shares: tuple[float, float]
) -> Point:
    """One step of Mehrotra's method, aiming at no less than `least` times the present mu.

    `cost` is T'CT. `shares` are of the way to the boundary, for a short step and for a full one.
    Raises LinAlgError once rounding makes a step impossible.
    """
    lam, x, z = point.lam, point.x, point.z
    system, Lam = NewtonSystem(lifted, point, cost), np.diag(lam)

    d = system.solve(-Lam, -x, refinements=0)
    low, high = _ends(lam, d.G)  # dS = -Lam - dG
    primal, dual = min(1.0, _reach(low, x, d.x)), min(1.0, _reach(-1 - high, z, d.z))
    reached = np.vdot(Lam + primal * d.G, Lam + dual * d.S) + (x + primal * d.x) @ (z + dual * d.z)
    fall = min(1.0, max(0.0, reached / point.complementarity))
    target = point.mu * max(least, min(_CENTRING, fall ** max(1.0, 3 * min(primal, dual) ** 2)))

    second = d.G @ d.S
    G_target = np.diag(target / lam - lam) - (second + second.T) / (lam + lam[:, None])
    d = system.solve(G_target, (target - d.x * d.z) / z - x, refinements=_REFINEMENTS)
    primal, dual = _reach(_ends(lam, d.G)[0], x, d.x), _reach(_ends(lam, d.S)[0], z, d.z)
    share = shares[0] + (shares[1] - shares[0]) * min(1.0, primal, dual)
    primal, dual = min(1.0, share * primal), min(1.0, share * dual)

    # With new G = LL' and new S = MM', the scaling comes from the eigenvectors of L'MM'L.
    (L, primal), (M, dual) = _moved(lam, d.G, primal), _moved(lam, d.S, dual)
    product = M.T @ L
    squares, vectors = np.linalg.eigh(product.T @ product)
    if not squares[0] > 0:
        raise np.linalg.LinAlgError("the step left the cone")
    lam = np.sqrt(squares)
    T = point.T @ (L @ (vectors / np.sqrt(lam)))
    x, z, y = x + primal * d.x, z + dual * d.z, point.y + dual * d.y
    return Point(point.rows, T, lam, x, z, y, min(primal, dual))
