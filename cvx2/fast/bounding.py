"""Lower bounds and boosting directions from a first-order iterate."""

import math
import time

import numpy as np

from cvx2 import certificate
from cvx2.arrays import Array, Matrix
from cvx2.fast.incumbent import Incumbent
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.slack import DENSE_ORDER, Slack
from cvx2.witness import Dual
from cvx2.fast.knobs import KN


class DenseBounder:
    """Forms the slack, so that every bound is proved at once."""

    def __init__(self, best: Incumbent) -> None:
        self.best = best
        self.directions = np.empty((best.problem.t, 0))

    def examine(self, H: Array, Omega: Matrix, Lambda: Array, P: Matrix) -> float:
        """The bound that these multipliers give. Leaves the ascent directions of the slack."""
        dense = self.best.problem.t <= 250
        slack = Slack(self.best.problem, Omega.toarray() if dense else Omega, Lambda, P.toarray() if dense else P)
        S = slack.matrix()
        y = np.einsum("jp,jp->j", S @ H, H)
        if not np.isfinite(y).all():
            return -math.inf
        values, vectors = top_eigenpairs(S - np.diag(y), KN.add)
        self.directions = vectors[:, values > 0]
        value, y = certificate.dense_bound(slack, S, y, values[0])
        self.best.offer_bound(value, Dual(Omega, Lambda, P, y))
        return value

    def settle(self) -> None:
        """Nothing is left to prove."""


class IterativeBounder:
    def __init__(self, best: Incumbent, rng: np.random.Generator) -> None:
        self.best = best
        self.directions = np.empty((best.problem.t, 0))
        self.block = rng.standard_normal((best.problem.t, 2 * KN.add))

    def examine(self, H: Array, Omega: Matrix, Lambda: Array, P: Matrix) -> float:
        slack = Slack(self.best.problem, Omega, Lambda, P)
        y = np.einsum("jp,jp->j", slack @ H, H)
        values, vectors = slack.ritz_pairs(y, np.hstack([self.block, H]), KN.lob)
        self.block = vectors[:, : 2 * KN.add]
        self.directions = vectors[:, : KN.add][:, values[: KN.add] > 0]
        value = slack.constant - y.sum() - len(y) * values[0]
        if KN.verbose > 1:
            print("   true", certificate.dense_bound(slack, slack.matrix(), y)[0], value)
        self.best.offer_bound(value, Dual(Omega, Lambda, P, y))
        return value

    def settle(self) -> None:
        pass


def bounder(best: Incumbent, rng: np.random.Generator) -> DenseBounder | IterativeBounder:
    return DenseBounder(best) if best.problem.t <= DENSE_ORDER else IterativeBounder(best, rng)
