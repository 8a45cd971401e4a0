"""Actual networks with a softmax hidden layer: rounded from the relaxation, or trained locally."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.vq import kmeans, vq
from scipy.special import log_softmax
from sklearn.cluster import kmeans_plusplus

from cvx2.core.solution import Solution
from cvx2.family.softmax_network.problem import NetworkDual, SoftmaxNetworkProblem
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Bracket
from cvx2.numerics.factors import factor
from cvx2.numerics.logistic import Regression
from cvx2.numerics.threads import one_thread
from cvx2.two_layer.terms import Primal

_WEIGHTS_GAP = 1e-6  # to which each layer's weights are optimal for the units
_ALTERNATIONS = 50  # at most. Each lowers the objective, and a handful is usual
_PATIENCE = 3  # widths that are tried past the best so far


@dataclass(frozen=True, eq=False)
class SoftmaxNetwork:
    """A trained network, and the bound that no network of any width can get below."""

    units: Array  #: for each of the t points, the number of its hidden unit
    W: Array  #: n x h on X's columns, or t x h on K's: the responses are XW or KW
    V: Array  #: m x h: each unit's scores for the classes
    objective: float  #: the network's own, in plain floating point
    lower_bound: float = 0.0  #: proved, for the same problem

    @property
    def gap(self) -> float:
        """The most by which it can be above the best network, as a share of its objective."""
        return Bracket(self.lower_bound, self.objective).gap


def local_search(problem: SoftmaxNetworkProblem, units: Array) -> SoftmaxNetwork:
    """Start from these units. In turn, fit the weights and give each point its best unit."""
    terms = problem.terms
    made = factor(problem.data, problem.alpha)
    with one_thread():
        for _ in range(_ALTERNATIONS):
            units = np.unique(units, return_inverse=True)[1]  # a unit with no point goes
            Phi = np.eye(units.max() + 1)[units]
            W, first = _fitted(made.R, Phi, problem.alpha)
            V, second = _fitted(Phi[terms.labelled], terms.Y, problem.beta)
            network = SoftmaxNetwork(units, made.to_public(W), V.T, first + problem.gamma * second)
            gains = made.R @ W
            gains[terms.labelled] += problem.gamma * terms.Y @ log_softmax(V.T, axis=0)
            units = gains.argmax(axis=1)
            if np.array_equal(units, network.units):
                break
    return network


def rounded(
    solution: Solution[SoftmaxNetworkProblem, Primal, NetworkDual],
    n_units: int | None,
    rng: np.random.Generator,
) -> SoftmaxNetwork:
    """The best network that local search finds from clusters of the relaxed codes.

    With no `n_units`, ever more clusters are tried, until several in a row gain nothing.
    """
    problem = solution.problem
    H = solution.primal.H
    best = local_search(problem, solution.labels if n_units is None else _clusters(H, n_units, rng))
    if n_units is None:
        waited = 0
        for width in range(len(np.unique(solution.labels)), problem.t + 1):
            network = local_search(problem, _clusters(H, width, rng))
            waited += 1
            if network.objective < (1 - _WEIGHTS_GAP) * best.objective:
                best = network
                waited = 0
            if waited > _PATIENCE:
                break
    return replace(best, lower_bound=solution.lower_bound)


def _fitted(R: Array, Y: Array, weight: float) -> tuple[Array, float]:
    """Softmax regression of Y on R: the weights, and their loss with its penalty."""
    regression = Regression(R, Y, weight, np.ones(len(Y)))
    bracket = regression.solve(lambda bracket: bracket.gap <= _WEIGHTS_GAP)
    return regression.W, bracket.upper


def _clusters(H: Array, count: int, rng: np.random.Generator) -> Array:
    """Each row's cluster under k-means. Some may be empty, as many codes can be equal."""
    centres = kmeans_plusplus(H, min(count, len(H)), random_state=int(rng.integers(2**31)))[0]
    return np.asarray(vq(H, kmeans(H, centres)[0])[0])
