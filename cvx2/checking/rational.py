"""The two bounds of the certificate in rational arithmetic.

Arrays here hold Fractions. Floating point only proposes a shift, and every
inequality holds whatever it proposes.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from cvx2.core import limits
from cvx2.numerics.arrays import EPS, Array, Matrix, dense, without_empty_columns
from cvx2.numerics.margins import exactly_stochastic
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Dual, Primal

# Entries of a witness that are this many bits below its largest are set to 0, to keep the integers
# short.
_BITS = 400
_PLACES = 120  # binary places in the test of definiteness


def fits(problem: Problem) -> bool:
    """Whether the problem is within the limits of an exact proof."""
    width = problem.t if problem.X is None else len(without_empty_columns(problem.X)[1])
    return problem.t <= limits.PROVED_POINTS and problem.t * width <= limits.PROVED_ENTRIES


def exact(A: Matrix) -> Array:
    """The exact values of an array of doubles."""
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(dense(A)))


def product(A: Array, B: Array) -> Array:
    """AB, computed in integers over one denominator."""
    A, p = _integers(A)
    B, q = _integers(B)
    return np.frompyfunc(lambda entry: Fraction(entry, p * q), 1, 1)(A @ B)


def is_clearly_psd(Z: Array) -> bool:
    """Try to prove that the symmetric Z is PSD, by elimination in fixed point.

    The proof fails if Z, without its rows of zeros, is singular to about 100 bits.

    Z is scaled to a diagonal near 2^`_PLACES` and truncated to integers. That truncation, and each
    step of the elimination, moves an entry by less than 1. So positive pivots show that a matrix
    within t^2 of the scaled Z is definite, and t^2 is taken off the diagonal beforehand.
    """
    used = np.flatnonzero((Z != 0).any(axis=1))
    Z = Z[np.ix_(used, used)]
    t = len(used)
    sizes = [
        entry.numerator.bit_length() - entry.denominator.bit_length() for entry in Z.diagonal()
    ]
    scale = np.array([Fraction(2) ** ((_PLACES - size) // 2) for size in sizes], dtype=object)
    B = np.frompyfunc(math.floor, 1, 1)(Z * np.outer(scale, scale))
    B[np.diag_indices(t)] -= t * t
    for j in range(t):
        if B[j, j] <= 0:
            return False
        for i in range(j + 1, t):
            B[i, i:] -= B[j, i] * B[j, i:] // B[j, j]
    return True


def psd_shift(Z: Array) -> Fraction:
    """An s for which Z + sI is PSD: nearly the least, and at most 0 if Z is clearly PSD."""
    size = np.abs(Z).max()
    if not size:
        return Fraction(0)
    least = np.linalg.eigvalsh((Z / size).astype(float))[0]
    margin = len(Z) * EPS
    while True:
        shift = Fraction(margin - least) * size
        if shift > 0 and least > -margin and is_clearly_psd(Z):
            return Fraction(0)
        if is_clearly_psd(Z + np.diag([shift] * len(Z))):
            return shift
        margin *= 4


class ExactProblem:
    """A problem's data as rationals.

    A stored kernel that is singular is seldom exactly PSD, and (20) has no meaning for an
    indefinite one. So K's diagonal is multiplied by 1 + s, where s is the first of 0, u, 2u, 4u,
    ... that provably makes K PSD, and u is the unit roundoff. `shift` is the largest amount that
    this adds to an entry. For features, K = XX' exactly.
    """

    def __init__(self, problem: Problem) -> None:
        self.t = problem.t
        self.labelled = problem.labelled
        self.loss = problem.second_loss
        self.a = Fraction(problem.alpha) / problem.k
        self.b = Fraction(problem.beta) / problem.k
        self.gamma = Fraction(problem.gamma)
        self.Y = exact(problem.Y)
        self.f = exact(problem.f)
        self.w = exact(problem.w)
        self.A = None if problem.affinity is None else exact(problem.affinity)
        self._together = 0 if self.A is None else self.A[self.A > 0].sum()  # 1'A+ 1
        self.shift = Fraction(0)
        if problem.X is None:
            self.X = None
            self.K = exact(problem.K)
            diagonal = self.K.diagonal().copy()
            share = Fraction(EPS) / 2
            while not is_clearly_psd(self.K):
                np.fill_diagonal(self.K, diagonal * (1 + share))
                self.shift = share * diagonal.max()
                share = 2 * share
        else:
            X, self.used = without_empty_columns(problem.X)
            self.X = exact(X)
            self.K = product(self.X, self.X.T)

    def upper_bound(self, primal: Primal, *, relaxed: bool) -> Fraction:
        """The objective at an exactly feasible point within rounding of `primal`."""
        UH, B, weights = self.scores(primal, relaxed=relaxed)
        second = self.loss.exact_above(B, self.Y)
        return self.f @ (UH.max(axis=1) - UH.diagonal()) + self.gamma * (self.w @ second) + weights

    def scores(self, primal: Primal, *, relaxed: bool) -> tuple[Array, Array, Fraction]:
        """Evaluate an exactly feasible point within rounding error of `primal`.

        Return the first layer's scores u_j . h_i, the labelled rows of B, and the cost of the
        weights and the prior.

        Let d be the depth of HH' below 0, and c = d + max |h_j|^2. The point has N/k = (HH' + d
        11')/c with its diagonal raised to 1, which adds a PSD matrix. Its factors are H/sqrt(c),
        W/sqrt(c) and V sqrt(c), with further columns in H alone.
        """
        H, W, V = map(_witness, primal)
        gram = product(H, H.T)
        depth = Fraction(0) if relaxed else max(Fraction(0), -gram.min())
        c = depth + gram.diagonal().max() or Fraction(1)
        N = (gram + depth) / c
        N[np.diag_indices(self.t)] = Fraction(1)

        if self.X is None:
            responses = product(self.K, W)
            size = (W * responses).sum()
        else:
            responses = product(self.X, W[self.used])
            size = (W * W).sum()
        Z = product(responses, H.T) / c  # Z_ji = point j's responses times code i
        weights = self.a / 2 * size / c + self.gamma * self.b / 2 * (V * V).sum() * c
        if self.A is not None:
            weights += self._together - (self.A * N).sum()
        return Z - N, product(H[self.labelled], V.T), weights

    def lagrangian(self, Omega: Matrix, Lambda: Array) -> tuple[Fraction, Array]:
        """Return c = 1'f + 1'A+ 1 + gamma w'g, and a matrix S for which F(N) >= c - <N/k, S>."""
        Omega = exactly_stochastic(_witness(Omega), np.arange(self.t))
        Lambda = self.loss.exact_multipliers(_witness(Lambda), self.Y)
        Omega = self.f[:, None] * Omega
        moved = np.diag(self.f) - Omega
        S = (Omega + Omega.T) / 2 + product(moved.T, product(self.K, moved)) / (2 * self.a)
        C = self.w[:, None] * (self.Y - Lambda)
        S[np.ix_(self.labelled, self.labelled)] += product(C, C.T) * self.gamma / (2 * self.b)
        constant = self.f.sum() + self.gamma * (
            self.w @ self.loss.exact_negative_conjugate(Lambda, self.Y)
        )
        return (constant, S) if self.A is None else (constant + self._together, S + self.A)

    def lower_bound(self, dual: Dual, *, relaxed: bool) -> Fraction:
        """The constant of `lagrangian` less 1'y, for a y that makes Diag y - S - P exactly PSD."""
        constant, S = self.lagrangian(dual.Omega, dual.Lambda)
        if not relaxed:
            P = _witness(np.maximum(dense(dual.P), 0))
            S += (P + P.T) / 2
        y = _witness(dual.y)
        y += psd_shift(np.diag(y) - S)
        return max(Fraction(0), constant - y.sum())


def _witness(A: Matrix) -> Array:
    A = dense(A)
    return exact(np.where(np.abs(A) < 2.0**-_BITS * np.abs(A).max(initial=0.0), 0.0, A))


def _integers(A: Array) -> tuple[Any, int]:
    denominator = math.lcm(*{entry.denominator for entry in A.flat})
    scaled = np.frompyfunc(lambda entry: entry.numerator * (denominator // entry.denominator), 1, 1)
    return scaled(A), denominator
