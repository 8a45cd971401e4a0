"""Convex clustering: the relaxation and its certificate."""

import math
from typing import Any, NamedTuple

import numpy as np

from cvx2.core.errors import InputError
from cvx2.core.problem import KernelProblem
from cvx2.core.validation import choice, positive_integer, positive_number, weight
from cvx2.numerics import margins
from cvx2.numerics.arrays import Array, row_dots, unit_rows
from cvx2.numerics.ball import UNIT, Ball, Bracket, total_above
from cvx2.numerics.definite import top_eigenvalue_above
from cvx2.numerics.separation import best_separation, long_points

_ROUNDING = 1e-13  # a constraint broken by less than this, relative to its scale, is not repaired


class Factors(NamedTuple):
    """A primal point of `ClusteringProblem`."""

    V: Array  #: A factor of the output kernel, with N = VV'.
    W: Array  #: The weights, with Z = XWV', or KWV' for a kernel.


class ClusteringDual(NamedTuple):
    """The multipliers of `ClusteringProblem`."""

    O: Array  #: The t x t stochastic matrix of the losses' multipliers.
    E: Array  #: The multipliers of N >= 0.
    w: Array  #: The multipliers of the limits on the row sums of N.
    y: Array  #: The multipliers of diag N = 1.


class ClusteringProblem(KernelProblem[Factors, ClusteringDual], model="clustering"):
    """The multi-class SVM's or logistic regression's value, minimised over the output kernel N::

        hinge     alpha |W|^2/2 - tr Z + t + sum_i max_j (Z_ij - N_ij)
        logistic  alpha |W|^2/2 - tr Z + sum_i log sum_j exp(Z_ij - log (N1)_j)

    with N = VV' and Z = XWV', over N >= 0, diag N = 1 and lo <= N1 <= hi, where lo and hi are
    (1 -+ balance) t/n_clusters. The first is large-margin clustering, the second Viterbi
    conditional EM. `primal` is (V, W) and `dual` is (O, E, w, y).

    Parameters
    ----------
    X : (t, n) array
        The data, with a row for each point. It is used as given. To give a kernel in its place, use
        `from_kernel`.
    n_clusters : int
        The number of clusters, from 2 to t.
    loss : "hinge" or "logistic"
        Which of the two objectives to minimise.
    alpha : float
        The penalty on the weights, which multiplies |W|^2/2.
    balance : float
        The share by which a cluster's size may differ from t/n_clusters, above 0 and below 1.
    """

    factored = True
    n_clusters: int
    loss: str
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
        balance = positive_number("balance", balance)
        if not balance < 1:
            raise InputError(f"balance must be a number above 0 and below 1, got {balance!r}")
        self.set_fields(n_clusters=k, loss=choice("loss", loss, ("hinge", "logistic")))
        self.set_fields(alpha=weight("alpha", alpha), balance=balance)
        if loss == "logistic":  # its optimum can be negative, or 0
            self.set_fields(floor=1.0, least=-math.inf)
        self.set_fields(lo=max(1.0, (1 - balance) * self.t / k), hi=(1 + balance) * self.t / k)

    def trivial(self) -> tuple[Factors, ClusteringDual]:
        t = self.t
        dual = ClusteringDual(np.eye(t), np.zeros((t, t)), np.zeros(t), np.zeros(t))
        if self.loss == "hinge":
            dual = dual._replace(y=-np.ones(t))  # which proves 0
        return Factors(np.ones((t, 1)), self.no_weights(1)), dual

    def _mixture(self, negative: float, over: float, under: float) -> tuple[float, float]:
        """Return the least x and y for which (N + x11' + yI)/(1 + x + y) is feasible.

        N's entries go `negative` below 0. Its row sums go `over` above hi, and `under` below lo.
        """
        t = self.t
        lo = self.lo
        hi = self.hi
        both = (under * (hi - 1) + over * (lo - 1)) / ((t - 1) * (hi - lo))
        x = max(0.0, negative, under / (t - lo), both)
        return x, max(0.0, (over + x * (t - hi)) / (hi - 1))

    def feasible(self, primal: Factors) -> Factors:
        V, W = primal
        rounding = (V.shape[1] + 4) * UNIT
        if not np.abs(row_dots(V, V) - 1).max() <= rounding:
            V = unit_rows(V)
        N = V @ V.T
        negative = -N.min()
        sums = N.sum(axis=1)
        over = sums.max() - self.hi
        under = self.lo - sums.min()
        if max(negative, over / self.t, under / self.t) <= max(_ROUNDING, 2 * rounding):
            return Factors(V, W)
        x, y = self._mixture(negative, over, under)
        added = []
        if x > 0:
            added.append(np.full((self.t, 1), math.sqrt(x)))
        if y > 0:
            added.append(math.sqrt(y) * np.eye(self.t))
        V = np.hstack([V, *added])
        shrink = (1 + x + y) ** -0.5
        return Factors(shrink * V, np.pad(shrink * W, ((0, 0), (0, V.shape[1] - W.shape[1]))))

    def separated(self, primal: Factors) -> Factors:
        """Give each row of large norm a direction of its own, if that lowers the objective.

        The result may be infeasible.

        Parameters
        ----------
        primal : Factors
            The point (V, W) to improve.
        """

        def evaluate(V: Array, W: Array) -> tuple[float, Factors, Array]:
            leads = margins.code_margins_above(self.data.responses(W) - V, V)
            return self.upper_bound(Factors(V, W))[0], Factors(V, W), leads.clip(0)

        if not long_points(self.data, self.alpha).size:
            return primal
        return best_separation(self.data, self.alpha, *primal, evaluate)[1]

    def objective(self, primal: Factors) -> float:
        """Return the objective at a feasible point, rounded up.

        The point is feasible only to within rounding error. An exactly feasible N, with the same Z,
        is at least theta VV' with 1 - theta <= delta. So each loss is larger there by at most 2
        delta, and |W|^2 by that share.

        Parameters
        ----------
        primal : Factors
            The point (V, W), as `feasible` returns it.
        """
        V, W = primal
        t = self.t
        p = V.shape[1]
        N = V @ V.T
        responses = self.data.responses(W)
        nu = float(np.abs(row_dots(V, V) - 1).max()) + (p + 1) * UNIT
        sums = Ball(N, np.broadcast_to(2 * p * UNIT, N.shape)).sum(axis=1)
        over = sums.upper.max() - self.hi
        under = self.lo - sums.lower.min()
        blur = 2 * nu * (self.hi + 1)  # of a row sum, by setting the diagonal to 1
        broken = (2 * p * UNIT - N.min(), over + blur, under + blur)
        delta = 2 * nu + 1.01 * sum(self._mixture(*np.maximum(broken, 0)))
        if not delta < 0.1:
            return math.inf
        if self.loss == "hinge":
            losses = margins.code_margins_above(responses - V, V).clip(0)
        else:
            Z = responses @ V.T
            logs = _log(sums.lower)
            leads = Z - Z[np.diag_indices(t)][:, None] - logs
            exponents = leads.upper
            np.fill_diagonal(exponents, -logs.lower)
            losses = margins.log_sum_exp(exponents).upper
        size = self.data.weight_norm(W, responses) * (1 + 2 * delta)
        return float((size * self.alpha / 2 + total_above(losses) + 2 * t * delta).upper)

    def objective_below(self, primal: Factors) -> float:
        """Return the objective at a feasible point, rounded down.

        Parameters
        ----------
        primal : Factors
            The point (V, W), as `feasible` returns it.
        """
        V, W = primal
        responses = self.data.responses(W)
        N = Ball(V) @ V.T
        Z = responses @ V.T - (N if self.loss == "hinge" else 0.0)
        leads = Z - Z[np.diag_indices(self.t)][:, None]
        if self.loss == "hinge":
            losses = Ball(leads.lower.max(axis=1))
        else:
            losses = margins.log_sum_exp((leads - _log(N.sum(axis=1).upper)).lower)
        return float((self.data.weight_norm(W, responses) * self.alpha / 2 + losses.sum()).lower)

    def unrepaired(self, primal: Factors, point: Factors) -> Bracket:
        return Bracket(self.objective_below(primal), self.objective(primal))

    def slope(self, O: Array, E: Array, w: Array) -> tuple[Array, float]:
        """Return J, the coefficient of N in the Lagrangian, and its error in the 2-norm.

        Parameters
        ----------
        O : (t, t) array
            The stochastic matrix of the losses' multipliers.
        E : (t, t) array
            The multipliers of N >= 0.
        w : (t,) array
            The multipliers of the limits on the row sums of N.
        """
        t = self.t
        identity = np.eye(self.t)
        L = margins.residual(margins.elsewhere(O, identity), identity)
        gram, error = self.data.dual_gram(L)
        gram /= 2 * self.alpha
        J = w[:, None] - E + (L - identity if self.loss == "hinge" else 0)
        # Each term takes at most five roundings, and L's diagonal is a sum of t entries.
        sizes = np.abs(gram.diagonal()).sum() + t * (np.abs(w).max() + np.abs(E).max() + 2)
        return (J + J.T) / 2 - gram, error / (2 * self.alpha) + UNIT * float(6 * sizes + t)

    def bound(self, dual: ClusteringDual) -> float:
        O, E, w, y = dual
        t = self.t
        J, error = self.slope(O, E.clip(0), w)
        excess = np.diag(y) - J
        top = top_eigenvalue_above(excess, error + UNIT * np.abs(excess.diagonal()).max())
        if self.loss == "hinge":
            gain = Ball(float(t))
            price = Ball(w)
        else:
            # -c log n is above its tangent at m, which is taken where -c log n - w n is least.
            moved = margins.elsewhere(O, np.eye(t))
            c = 1.0 + Ball(moved).sum(axis=0) - Ball(moved).sum(axis=1)
            m = np.divide(c.mid, -w, out=np.full(t, self.hi), where=c.mid < -w * self.hi)
            m = m.clip(self.lo)
            gain = margins.entropy(moved).sum() + (c * (1.0 - _log(m))).sum()
            price = c * Ball(1 / m, UNIT / m) + w
        paid = np.maximum((price * self.lo).upper, (price * self.hi).upper)
        return float((gain - total_above(paid) + Ball(y).sum() - Ball(top) * t).lower)


def _log(x: Array) -> Ball:
    logs = np.log(x)
    return Ball(logs, 8 * UNIT * np.abs(logs))
