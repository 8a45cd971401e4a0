"""The dual slack of problem (20), and the lower bound that it proves.

For any multipliers Omega and Lambda, F(N) is at least a constant less <N/k, S>, for the S that
`Slack` gives. So if the slack Diag y - S - P is PSD, that constant less 1'y is below the optimum.
Here y is the multiplier of diag N = k, and not the labels. docs/learn/certificate.md has the proof.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from cvx2.numerics import margins
from cvx2.numerics.arrays import (
    EPS,
    Array,
    Matrix,
    identity_like,
    is_sparse,
    row_blocks,
    scaled_rows,
)
from cvx2.numerics.ball import UNDERFLOW, UNIT, Ball, row_norms
from cvx2.numerics.data import Features
from cvx2.numerics.definite import cholesky_room, proves_psd, top_eigenvalue_above
from cvx2.numerics.spectral import lobpcg
from cvx2.two_layer.dominance import proves_dominance
from cvx2.two_layer.terms import Dual, Terms

DENSE_ORDER = 700  # up to this many points, a dense eigensolver is quick enough for every bound
_TALL = 2  # points for each feature, past which the sparse confirmation is the quicker
_FILLED = 8  # times DENSE_ORDER: up to it, Cholesky is the quicker if the sparse factors fill in
_SETTLED = 16  # y is left alone if it could fall by no more than this many times the allowance


def confirms_sparsely(problem: Terms, filled: bool = False) -> bool:
    """Whether a bound is proved through a matrix of the order of X's columns.

    `filled` says that the sparse factors fill in, as they can under a large alpha. A prior's graph
    always fills them. A negative affinity breaks the pattern of signs that the proof needs.
    """
    if problem.prior.apart is not None:
        return False
    least = DENSE_ORDER * (_FILLED if filled or np.any(problem.prior.joined) else 1)
    return problem.X is not None and problem.t > max(least, _TALL * problem.data.width)


def shortfall(problem: Terms, H: Array) -> Ball:
    """t - tr HH', weighted: the part of F that the other terms leave out. It is 0 if feasible."""
    return (problem.level * (1.0 - (Ball(H) * H).sum(axis=1))).sum()


class Slack:
    """Multipliers, moved onto their sets. Omega and P are both dense or both sparse.

    With L = I - Omega, and C = Y - Lambda on labelled rows and 0 elsewhere,

        S + P - I  =  L'KL/(2a) + gamma CC'/(2b) - sym(L) + P

    is called M, and is the attribute `matrix`. The identity is kept out of it, and so out of the
    rounding: y goes with it as z = y - 1.
    -S is the gradient in HH' of the Lagrangian t + `constant` - <HH', S>.

    Weights multiply the rows of L and C. The rounded products are taken as the multipliers: the
    room that `within_unit_mass` leaves keeps them on their sets. A prior takes its Laplacian off
    M, and `problem.level` is kept out in place of the identity.
    """

    def __init__(self, problem: Terms, Omega: Matrix, Lambda: Array, P: Matrix) -> None:
        self.problem = problem
        self._identity = identity_like(Omega)
        self._moved = margins.elsewhere(Omega, self._identity)
        self._loss = problem.second_loss
        self._wrong = self._loss.moved(Lambda, problem.Y)
        self._masses = self._moved, self._wrong
        terms = self._loss.negative_conjugate(self._wrong, problem.Y)
        if problem.is_weighted:
            self._masses = scaled_rows(self._moved, problem.f), scaled_rows(self._wrong, problem.w)
            terms = Ball(terms.mid, terms.rad + UNIT * np.abs(terms.mid)) * problem.w
        self.L = margins.residual(self._masses[0], self._identity)
        self.C = np.zeros((problem.t, problem.n_classes))
        self.C[problem.labelled] = self._loss.residual(self._masses[1], problem.Y).mid
        P = (P + P.T) / 2
        self.P = P.maximum(0) if is_sparse(P) else np.maximum(P, 0)
        self.linear, self._prior_error = problem.prior.taken_from(self.P - (self.L + self.L.T) / 2)
        self.constant = terms.sum() * problem.gamma

    def dual(self, y: Array) -> Dual:
        """The multipliers as they were used, with this y."""
        Omega = margins.completed(self._moved, self._identity)
        return Dual(Omega, self._loss.completed(self._wrong, self.problem.Y), self.P, y)

    def scaled(self, share: float) -> "Slack":
        """Return multipliers that differ from the trivial ones by this share of what these do."""
        if share == 1:
            return self
        Omega = margins.completed(share * self._moved, self._identity)
        Lambda = self._loss.completed(share * self._wrong, self.problem.Y)
        return Slack(self.problem, Omega, Lambda, share * self.P)

    def formed(self) -> tuple[Array, float]:
        """M, from the data as given, and a bound on its error in the 2-norm."""
        problem = self.problem
        t = self.problem.t
        M, error = problem.data.dual_gram(self.L)
        M /= 2 * problem.a
        C = self.C * math.sqrt(problem.gamma / (2 * problem.b))
        # Each term is PSD or has small entries, so its trace or its row sums bound its roundings:
        # those of the weights, the sums in C and in L's diagonal, and the additions.
        error = error / problem.a / 2 + 6 * UNIT * float(np.abs(M.diagonal()).sum())
        error += (3 * problem.n_classes + 12) * UNIT * float(np.vdot(C, C))
        error += 4 * UNIT * float(abs(self.linear).sum(axis=1).max())
        error += t * UNIT * float(self.L.diagonal().max()) + float(np.max(self._prior_error))
        for rows in row_blocks(t, t):
            M[rows] += C[rows] @ C.T
        if is_sparse(self.linear):
            entries = self.linear.tocoo()
            M[entries.row, entries.col] += entries.data
        else:
            M += self.linear
        return M, error

    @cached_property
    def _kept(self) -> tuple[Array, float]:
        return self.formed()

    @property
    def matrix(self) -> Array:
        """M, formed once."""
        return self._kept[0]

    def value_at(self, H: Array) -> float:
        """A lower bound on F(k HH'), for rows of any length: the Lagrangian, with P left out."""
        problem = self.problem
        residuals = margins.residual_ball(self._masses[0], self._identity) @ H
        classes = self._loss.residual(self._masses[1], problem.Y).T @ H[problem.labelled]
        first = (residuals * H).sum() - problem.data.dual_norm(
            residuals
        ) * problem.k / problem.alpha / 2
        second = (classes * classes).sum() * problem.gamma * problem.k / problem.beta / 2
        first = first + problem.prior.value(H)
        return float((shortfall(problem, H) + first + self.constant - second).lower)

    def value_near(self, N: Array) -> float:
        """Like `value_at`, for any symmetric N. It allows for M's error times N's nuclear norm."""
        M, error = self._kept
        unit = Ball(N) / self.problem.k
        diagonal = unit[np.diag_indices(len(M))]
        nuclear = math.sqrt(len(M)) * float(np.linalg.norm(unit.mid))
        linear = self.constant + (self.problem.level * (1.0 - diagonal)).sum() - (unit * M).sum()
        return float((linear + Ball(0.0, error * nuclear)).lower)

    def value(self, y: Array) -> float:
        """constant - 1'(y - 1), rounded down: the bound, once Diag y - S - P is known to be PSD."""
        return float((self.constant - (Ball(y) - self.problem.level.mid).sum()).lower)

    def bound(self, y: Array, top: float | None = None) -> tuple[float, Array]:
        """The bound, and y shifted by the least amount at which the slack is proved PSD.

        `top` estimates the largest eigenvalue of S + P - Diag y. A y that came from here is
        returned as it is, so that a recheck repeats the bound.
        """
        excess, error = self._less_y(self.matrix.copy(), self._kept[1], y)
        if not np.isfinite(excess).all():
            return -math.inf, y
        top = float(np.linalg.eigvalsh(excess)[-1]) if top is None else top
        last_place = EPS * float(np.abs(y).max() + abs(top))
        near = -_SETTLED * (cholesky_room(excess.diagonal(), error) + last_place) <= top < 0
        if near and proves_psd(-excess, error):
            return self.value(y), y
        shift = top_eigenvalue_above(excess, error, top)
        if shift == math.inf:
            return -math.inf, y
        y = np.nextafter(y + shift, np.inf)
        return self.value(y), y

    def confirm(self, y: Array) -> float | None:
        """Try to prove the bound at y, with no shift. Where it can, it forms no t x t array."""
        problem = self.problem
        data = self.problem.data
        if not (isinstance(data, Features) and confirms_sparsely(problem) and is_sparse(self.L)):
            return self.confirm_densely(y)
        A, A_error = data.dual_factor(self.L)
        first = 1 / math.sqrt(2 * problem.a)
        second = math.sqrt(problem.gamma / (2 * problem.b))
        B = np.hstack([A, self.C])
        del A
        B *= np.repeat([first, second], [data.width, problem.n_classes])
        # The roundings are those that `formed` pays for, but row by row.
        B_error = first * A_error + (problem.n_classes + 8) * UNIT * row_norms(B)
        z = self.z(y)
        own = (self._moved != 0).sum(axis=1) * self.L.diagonal()
        D_error = UNIT * (2 * np.abs(z) + 4 * abs(self.linear).sum(axis=1) + 2 * own) + UNDERFLOW
        D_error += self._prior_error
        D = sparse.diags_array(z) - self.linear
        instead = None if confirms_sparsely(problem, filled=True) else partial(self._cholesky, y)
        return self.value(y) if proves_dominance(D, D_error, B, B_error, instead) else None

    def confirm_densely(self, y: Array) -> float | None:
        """Like `confirm`, but by Cholesky, which needs a smaller margin and one t x t array."""
        return self.value(y) if self._cholesky(y) else None

    def _cholesky(self, y: Array) -> bool:
        excess, error = self._less_y(*self.formed(), y)
        return proves_psd(np.negative(excess, out=excess), error)

    def z(self, y: Array) -> Array:
        """Return y less `problem.level`, which is the multiplier that goes with M."""
        return y - self.problem.level.mid

    def _less_y(self, M: Array, error: float, y: Array) -> tuple[Array, float]:
        """Form M - Diag z in place, and return it with a bound on its error."""
        z = self.z(y)
        M.flat[:: len(M) + 1] -= z
        return M, error + UNIT * float((np.abs(z) + np.abs(M.diagonal())).max())

    def times(self, Z: Array, kernel_times: Callable[[Array], Array]) -> Array:
        """MZ with no t x t matrix, given some way to multiply by K. For estimates only."""
        problem = self.problem
        first = self.L.T @ kernel_times(self.L @ Z / (2 * problem.a))
        return self.linear @ Z + first + self.C @ (self.C.T @ Z) * (problem.gamma / (2 * problem.b))

    def ritz_pairs(
        self, y: Array, start: Array, steps: int, kernel_times: Callable[[Array], Array]
    ) -> tuple[Array, Array]:
        """Estimates of the top eigenpairs of S + P - Diag y, by LOBPCG from the block `start`.

        The values lie below the true ones, so they prove nothing until `confirm` agrees.
        """
        z = self.z(y)
        scale = 1 / np.maximum(z - self.linear.diagonal(), 1e-3 * np.abs(y).mean() + EPS)
        return lobpcg(lambda Z: self.times(Z, kernel_times) - z[:, None] * Z, start, scale, steps)
