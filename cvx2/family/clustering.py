"""Convex clustering: the relaxation and its certificate."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr, logsumexp

from cvx2.arrays import Array
from cvx2.errors import InputError
from cvx2.family.base import KernelProblem, choice, weight
from cvx2.numerics.rows import unit_rows
from cvx2.numerics.simplex import project_rows
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.validation import positive_integer

_ROUNDING = 1e-13  # a constraint broken by less than this, relative to its scale, holds


class Factors(NamedTuple):
    V: Array  # N = VV'
    W: Array  # Z = XWV', or KWV'


class ClusteringDual(NamedTuple):
    O: Array  # stochastic, t x t
    E: Array  # for N >= 0
    w: Array  # for the row sums of N
    y: Array  # for diag N = 1


class ClusteringProblem(KernelProblem):
    """The multi-class SVM's or logistic regression's value, minimised over the output kernel N:

        hinge     alpha |W|^2/2 - tr Z + t + sum_i max_j (Z_ij - N_ij)
        logistic  alpha |W|^2/2 - tr Z + sum_i log sum_j exp(Z_ij - log (N1)_j)

    with N = VV' and Z = XWV', over N >= 0, diag N = 1 and lo <= N1 <= hi, where lo and hi are
    (1 -+ balance) t/n_clusters. The first is large-margin clustering, the second Viterbi
    conditional EM. `primal` is (V, W) and `dual` is (O, E, w, y).
    """

    MAX_POINTS = 1000
    n_clusters: int
    loss: str
    alpha: float
    lo: float
    hi: float

    def __init__(
        self,
        X: Any,
        *,
        n_clusters: int = 2,
        loss: str = "hinge",
        alpha: float = 1.0,
        balance: float = 0.1,
    ) -> None:
        super().__init__(X)
        k = positive_integer("n_clusters", n_clusters)
        if not 2 <= k <= self.t:
            raise InputError(f"n_clusters must be from 2 to n_samples={self.t}, got {k}")
        if not (isinstance(balance, Real) and 0 < float(balance) < 1):
            raise InputError(f"balance must be a number above 0 and below 1, got {balance!r}")
        self._set(n_clusters=k, loss=choice("loss", loss, ("hinge", "logistic")))
        self._set(alpha=weight("alpha", alpha), floor=1.0 if loss == "logistic" else 0.0)
        self._set(lo=max(1.0, (1 - balance) * self.t / k), hi=(1 + balance) * self.t / k)

    def _trivial(self) -> tuple[Factors, ClusteringDual]:
        t = self.t
        dual = ClusteringDual(np.eye(t), np.zeros((t, t)), np.zeros(t), np.zeros(t))
        if self.loss == "hinge":
            dual = dual._replace(y=-np.ones(t))  # which proves 0
        return Factors(np.ones((t, 1)), self._no_weights(1)), dual

    def _mixture(self, N: Array) -> tuple[float, float]:
        """The least x and y for which (N + x11' + yI)/(1 + x + y) is feasible."""
        t, lo, hi, sums = self.t, self.lo, self.hi, N.sum(axis=1)
        over, under, ratio = sums.max() - hi, lo - sums.min(), (lo - 1) / (hi - 1)
        if max(-N.min(), over / t, under / t) <= _ROUNDING:
            return 0.0, 0.0
        both = (under + ratio * over) / (t - lo - ratio * (t - hi))
        x = max(0.0, -N.min(), under / (t - lo), both)
        return x, max(0.0, (over + x * (t - hi)) / (hi - 1))

    def _feasible(self, primal: Factors) -> Factors:
        V, W = primal
        V = unit_rows(V)
        x, y = self._mixture(V @ V.T)
        added = [math.sqrt(x) * np.ones((self.t, int(x > 0)))]
        added += [math.sqrt(y) * np.eye(self.t)] * bool(y > 0)
        V, shrink = np.hstack([V, *added]), (1 + x + y) ** -0.5
        return Factors(shrink * V, np.pad(shrink * W, ((0, 0), (0, V.shape[1] - W.shape[1]))))

    def _objective(self, primal: Factors) -> float:
        V, W = primal.V, self._features.to_private(primal.W)
        N, Z = V @ V.T, self._features.R @ W @ V.T
        Z -= Z.diagonal().copy()[:, None]
        if self.loss == "hinge":
            losses = (Z + (N.diagonal()[:, None] - N)).max(axis=1)
        else:
            losses = logsumexp(Z - np.log(N.sum(axis=1)), axis=1)
        return float(self.alpha * np.vdot(W, W) / 2 + losses.sum())

    def _slope(self, O: Array, E: Array, w: Array) -> Array:
        """J, the coefficient of N in the Lagrangian."""
        A = self._features.R - O.T @ self._features.R
        J = w[:, None] - E - (O if self.loss == "hinge" else 0)
        return (J + J.T) / 2 - A @ A.T / (2 * self.alpha)

    def _bound(self, dual: ClusteringDual) -> float:
        O, w, y = project_rows(dual.O), dual.w, dual.y
        least = -top_eigenpairs(np.diag(y) - self._slope(O, dual.E.clip(0), w), 1)[0][0]
        if self.loss == "hinge":
            rest = self.t - np.maximum(self.lo * w, self.hi * w).sum()
        else:  # n minimises -c log n - w n between lo and hi
            c = O.sum(axis=0)
            n = np.divide(c, -w, out=np.full(self.t, self.hi), where=c < -w * self.hi).clip(self.lo)
            rest = entr(O).sum() - c @ np.log(n) - w @ n
        return float(rest + y.sum() + self.t * least)
