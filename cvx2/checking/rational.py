"""The two bounds of the certificate in rational arithmetic.

Arrays here hold Fractions. Floating point only proposes things (a factor, a shift), and every
inequality holds whatever it proposes.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from cvx2.arrays import EPS, Array, Matrix
from cvx2.problem import Problem
from cvx2.witness import Dual, Primal

_BITS = 200  # a witness is cut this far below its largest entry, to keep the integers short


def exact(A: Matrix) -> Array:
    """The exact values of an array of doubles."""
    return np.frompyfunc(Fraction, 1, 1)(A.toarray() if sparse.issparse(A) else np.asarray(A))


def product(A: Array, B: Array) -> Array:
    """AB, computed in integers over one denominator."""
    (A, p), (B, q) = _integers(A), _integers(B)
    return np.frompyfunc(lambda entry: Fraction(entry, p * q), 1, 1)(A @ B)


def diagonal_deficit(Z: Array, margin: float = 0.0) -> Array:
    """A vector d for which the symmetric Z + Diag d is PSD, and nearly singular.

    For any L, the matrix Z + Diag d is LL' plus a remainder. d is chosen so that each diagonal
    entry of the remainder is the sum of its row's other magnitudes, which makes it PSD. With
    `margin`, L comes from Z less that share of its norm, so d < 0 if Z is clearly definite.
    """
    values, vectors = np.linalg.eigh(Z.astype(float))
    values -= min(values[0], margin * abs(values[-1]))
    L = _witness(vectors * np.sqrt(values))
    rest = Z - product(L, L.T)
    return np.abs(rest).sum(axis=1) - np.abs(rest.diagonal()) - rest.diagonal()


class ExactProblem:
    """A problem's data as rationals.

    A stored kernel that is singular is seldom exactly PSD, and (20) has no meaning for an
    indefinite one. So K is replaced by K + `shift` I, which is proved PSD. `shift` is 0 for a
    clearly definite K, and for features, where K = XX' exactly.
    """

    def __init__(self, problem: Problem) -> None:
        self.t, self.labelled = problem.t, problem.labelled
        self.a, self.b = Fraction(problem.alpha) / problem.k, Fraction(problem.beta) / problem.k
        self.gamma, self.Y = Fraction(problem.gamma), exact(problem.Y)
        self.shift = Fraction(0)
        if problem.X is None:
            self.X, self.K = None, exact(problem.K)
            if diagonal_deficit(self.K, margin=100 * self.t**2 * EPS).max() > 0:
                self.shift = max(self.shift, diagonal_deficit(self.K).max())
                self.K[np.diag_indices(self.t)] += self.shift
        else:
            self.used = used_columns(problem.X)
            self.X = exact(problem.X[:, self.used])
            self.K = product(self.X, self.X.T)

    def upper_bound(self, primal: Primal, *, relaxed: bool) -> Fraction:
        """The objective at an exactly feasible point within rounding of `primal`.

        With d the depth of HH' below 0 and c = d + max |h_j|^2, that point has N/k =
        (HH' + d 11')/c with its diagonal raised to 1, which adds a PSD matrix. Its factors are
        H/sqrt(c), W/sqrt(c) and V sqrt(c), with further columns in H alone.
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
            responses, size = product(self.X, W[self.used]), (W * W).sum()
        Z = product(responses, H.T) / c  # Z_ji = point j's responses times code i
        first = (Z - N).max(axis=1).sum() + self.t - Z.trace() + self.a / 2 * size / c

        B = product(H[self.labelled], V.T)
        margins = 1 - self.Y + B - (self.Y * B).sum(axis=1, keepdims=True)
        second = margins.max(axis=1).sum() + self.b / 2 * (V * V).sum() * c
        return first + self.gamma * second

    def lower_bound(self, dual: Dual, *, relaxed: bool) -> Fraction:
        """t + gamma (l - <Lambda, Y>) - 1'y, for a y that makes Diag y - S - P exactly PSD."""
        Omega, Lambda = _stochastic(_witness(dual.Omega)), _stochastic(_witness(dual.Lambda))
        moved = exact(np.eye(self.t)) - Omega
        S = (Omega + Omega.T) / 2 + product(moved.T, product(self.K, moved)) / (2 * self.a)
        C = self.Y - Lambda
        S[np.ix_(self.labelled, self.labelled)] += product(C, C.T) * self.gamma / (2 * self.b)
        if not relaxed:
            P = _clipped(_witness(dual.P))
            S += (P + P.T) / 2
        y = _witness(dual.y)
        y += diagonal_deficit(np.diag(y) - S)
        value = self.t + self.gamma * (Lambda * (1 - self.Y)).sum() - y.sum()
        return max(Fraction(0), value)


def used_columns(X: Matrix) -> Array:
    """The columns of X that are not all zero."""
    return np.unique(X.indices) if sparse.issparse(X) else np.flatnonzero(X.any(axis=0))


def _witness(A: Matrix) -> Array:
    A = A.toarray() if sparse.issparse(A) else A
    return exact(np.where(np.abs(A) < 2.0**-_BITS * np.abs(A).max(initial=0.0), 0.0, A))


def _clipped(A: Array) -> Array:
    """The positive part, still in Fractions."""
    return (A + np.abs(A)) / 2


def _stochastic(A: Array) -> Array:
    """Nonnegative rows that sum to exactly 1. The largest entry of each takes up the rounding."""
    A = _clipped(A)
    for row in A:
        top = row.argmax()
        if row.sum() - row[top] > 1:
            row[:] = Fraction(0)
        row[top] += 1 - row.sum()
    return A


def _integers(A: Array) -> tuple[Any, int]:
    denominator = math.lcm(*{entry.denominator for entry in A.flat})
    scaled = np.frompyfunc(lambda entry: entry.numerator * (denominator // entry.denominator), 1, 1)
    return scaled(A), denominator
