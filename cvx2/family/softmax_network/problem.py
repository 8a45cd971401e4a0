"""The relaxation of a network with a softmax hidden layer, and its certificate.

docs/learn/softmax-network.md derives both bounds, and their allowances for rounding.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cvx2.core.problem import KernelProblem
from cvx2.numerics import margins
from cvx2.numerics.arrays import EPS, Array, row_dots
from cvx2.numerics.ball import UNIT, Ball, Bracket
from cvx2.numerics.definite import top_eigenvalue_above
from cvx2.two_layer.bounds import feasible_point, separated
from cvx2.two_layer.losses import SOFTMAX
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Primal


class NetworkDual(NamedTuple):
    """Multipliers that prove a lower bound."""

    Omega: Array  #: t x t, stochastic: how much of point j's loss is taken against point i
    p: Array  #: t x t, from 0 to 1: the probability that i's unit then wins against j's own
    Lambda: Array  #: l x m, stochastic: the second layer's
    P: Array  #: t x t, symmetric and nonnegative: for N >= 0
    z: Array  #: t: for diag N = 1


class SoftmaxNetworkProblem(KernelProblem[Primal, NetworkDual], model="softmax-network"):
    """A convex relaxation whose optimum is below every network with a softmax hidden layer.

    Such a network gives each point one unit. It pays the softmax loss of that unit under the
    responses W'x, and gamma times the softmax loss of the label under that unit's column of V.
    The relaxation is cvx2's own, and is not in the paper. It minimises::

        sum_j max_i n_ji log(1 + exp(d_ji/n_ji)) + alpha |W|^2/2
        + gamma (the softmax loss of the scores HV' + beta |V|^2/2)

    over H with unit rows and HH' >= 0. Here d_ji is point j's response times h_i - h_j, and n_ji
    is 1 - h_i . h_j. `primal` is (H, W, V), and `dual` is (Omega, p, Lambda, P, z).

    Parameters
    ----------
    X : (t, n) array
        One point in each row, used as given. `from_kernel` takes a kernel in its place.
    y : (t,) integers
        A class from 0 to m - 1 for each point, or -1 if it is unlabelled.
    alpha : float
        The penalty on the first layer's weights, which multiplies |W|^2/2.
    beta : float
        The penalty on the second layer's weights, which multiplies |V|^2/2.
    gamma : float
        The weight of the second layer against the first.
    n_classes : int, optional
        The number m of classes. By default it is max(y) + 1, and at least 2.
    """

    factored = True
    y: Array
    beta: float
    gamma: float
    n_classes: int

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        alpha: float = 0.01,
        beta: float = 1.0,
        gamma: float = 1.0,
        n_classes: int | None = None,
    ) -> None:
        super().__init__(X)
        valid = Problem(self.data, y, alpha=alpha, beta=beta, gamma=gamma, n_classes=n_classes)
        self.set_fields(y=valid.y, n_classes=valid.n_classes)
        self.set_fields(alpha=valid.alpha, beta=valid.beta, gamma=valid.gamma)

    @cached_property
    def terms(self) -> Problem:
        """Problem (20) with a softmax output. It differs only in the loss of its first layer."""
        weights = {"alpha": self.alpha, "beta": self.beta, "gamma": self.gamma}
        return Problem(self.data, self.y, n_classes=self.n_classes, loss=SOFTMAX, **weights)  # type: ignore[arg-type]

    def trivial(self) -> tuple[Primal, NetworkDual]:
        t = self.t
        dual = NetworkDual(np.eye(t), np.zeros((t, t)), self.terms.Y, np.zeros((t, t)), np.zeros(t))
        return self.terms.trivial()[0], dual

    def feasible(self, primal: Primal) -> Primal:
        return feasible_point(primal)

    def separated(self, primal: Primal) -> tuple[float, Primal]:
        """Like `upper_bound`, but also try giving each row of large norm a coordinate of its own.

        Parameters
        ----------
        primal : Primal
            The factors (H, W, V). They need not be feasible.
        """
        return separated(self.terms, primal, self._objective_above)

    def objective(self, point: Primal) -> float:
        return self._objective_above(point)[0]

    def _objective_above(self, point: Primal) -> tuple[float, Array]:
        """Return the objective, rounded up, and each point's first-layer loss.

        Doubles are seldom exactly feasible, so this is the value of a point nearby that is. If each
        |h_j|^2 is within nu of 1, that point's n is larger by at most nu, and then all of its terms
        by a factor near 1.
        """
        H, W, V = point
        p = H.shape[1]
        nu = float(np.abs(row_dots(H, H) - 1).max()) + (p + 1) * UNIT
        responses = self.data.responses(W)
        n = (1.0 - Ball(H) @ H.T + nu).upper
        losses = margins.scaled_softplus(_leads(responses, H).upper, n.clip(0)).upper
        second = self.terms.second_loss.above(Ball(H[self.terms.labelled]) @ V.T, self.terms.Y)
        total = self._total(losses, second, point, responses).upper
        return float(total * (1 + 2 * nu + (2 * p + 16) * EPS)), losses.max(axis=1)

    def objective_below(self, point: Primal) -> float:
        H, W, V = point
        responses = self.data.responses(W)
        n = (1.0 - Ball(H) @ H.T).lower
        losses = margins.scaled_softplus(_leads(responses, H).lower, n.clip(0)).lower
        second = self.terms.second_loss.below(Ball(H[self.terms.labelled]) @ V.T, self.terms.Y)
        return float(self._total(losses, second, point, responses).lower)

    def _total(self, losses: Array, second: Array, point: Primal, responses: Ball) -> Ball:
        """The objective, from each point's loss against each other and its second loss."""
        np.fill_diagonal(losses, 0.0)
        first = self.data.weight_norm(point.W, responses) * self.alpha / 2
        first = first + Ball(losses.max(axis=1)).sum()
        V_cost = (Ball(point.V) * point.V).sum() * self.beta / 2
        return first + (Ball(second).sum() + V_cost) * self.gamma

    def unrepaired(self, primal: Primal, point: Primal) -> Bracket:
        return Bracket(self.objective_below(primal), self.objective(primal))

    def bound(self, dual: NetworkDual) -> float:
        # gamma sum_j entropy(Lambda_j) - 1'z - t lambda_max(S - Diag z)
        slack = NetworkSlack(self, dual)
        excess, error = slack.formed()
        excess.flat[:: self.t + 1] -= dual.z
        top = top_eigenvalue_above(excess, error + UNIT * np.abs(excess.diagonal()).max())
        return float((slack.constant - Ball(dual.z).sum() - Ball(top) * self.t).lower)

    def latent_kernel(self, primal: Primal) -> Array:
        """Return the latent kernel N = HH'.

        Parameters
        ----------
        primal : Primal
            The factors (H, W, V) of a feasible point.
        """
        return self.terms.latent_kernel(primal)

    def latent_rank(self, primal: Primal) -> int:
        """Return the number of eigenvalues of N that are above 1e-6 of the largest.

        Parameters
        ----------
        primal : Primal
            The factors (H, W, V) of a feasible point.
        """
        return self.terms.latent_rank(primal)

    def class_scores(self, primal: Primal) -> Array:
        """Return the scores HV', with a row for each point and a column for each class.

        Parameters
        ----------
        primal : Primal
            The factors (H, W, V) of a feasible point.
        """
        return self.terms.class_scores(primal)


def _leads(responses: Ball, H: Array) -> Ball:
    """The matrix d. H is centred first, which changes no entry and makes the errors smaller."""
    products = responses @ (Ball(H) - H.mean(axis=0)).T
    return products - products[np.diag_indices(len(H))][:, None]


class NetworkSlack:
    """Multipliers, moved onto their sets, and the matrix that they give:

        S = L'KL/(2 alpha) + gamma CC'/(2 beta) - (Diag(E1) - E) + P

    With Q = Omega o p, L is Diag(Q1) - Q and E is sym(Omega o Ent(p)). C is Y - Lambda on the
    labelled rows, and 0 on the others. The Lagrangian at N is `constant` - <N, S>.
    """

    def __init__(self, problem: SoftmaxNetworkProblem, dual: NetworkDual) -> None:
        terms = problem.terms
        identity = np.eye(problem.t)
        self._problem = problem
        moved = margins.elsewhere(dual.Omega, identity)
        p = dual.p.clip(0, 1)
        self.L = margins.residual(moved * p, identity)
        E = moved * margins.binary_entropy_below(p)  # any smaller E is valid too, as n >= 0
        E = (E + E.T) / 2
        self._degrees = E.sum(axis=1)
        self.linear = np.maximum((dual.P + dual.P.T) / 2, 0) + E - np.diag(self._degrees)
        wrong = terms.second_loss.moved(dual.Lambda, terms.Y)
        self.C = np.zeros((problem.t, problem.n_classes))
        self.C[terms.labelled] = terms.second_loss.residual(wrong, terms.Y).mid
        self.constant = terms.second_loss.negative_conjugate(wrong, terms.Y).sum() * problem.gamma

    def formed(self) -> tuple[Array, float]:
        """S, from the data as given, and a bound on its error in the 2-norm."""
        problem = self._problem
        gram, error = problem.data.dual_gram(self.L)
        gram /= 2 * problem.alpha
        C = self.C * math.sqrt(problem.gamma / (2 * problem.beta))
        # Each term is PSD or has small entries, so its trace or its row sums bound its roundings.
        error = error / problem.alpha / 2 + 6 * UNIT * float(np.abs(gram.diagonal()).sum())
        error += (3 * problem.n_classes + 12) * UNIT * float(np.vdot(C, C))
        error += 4 * UNIT * float(np.abs(self.linear).sum(axis=1).max())
        error += (problem.t + 2) * UNIT * float(self._degrees.max())
        return gram + C @ C.T + self.linear, error
