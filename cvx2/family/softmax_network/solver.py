"""The softmax network's relaxation, solved by the ADMM and boosting that solve (20).

Every point has some loss here, so there is no small active set, and the bounds take dense t x t
matrices. The constants were tuned on samples of Letter, USPS, COIL and MNIST.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvx2.core.solving import Best, Candidate, Candidates
from cvx2.core.status import Status
from cvx2.family.softmax_network.lagrangian import NetworkLagrangian, SmoothedNetworkLoss
from cvx2.family.softmax_network.problem import NetworkDual, NetworkSlack, SoftmaxNetworkProblem
from cvx2.fast import admm, settings
from cvx2.fast.boosting import Effort
from cvx2.fast.first_order.dual_ascent import FactoredSlack, ascent_start
from cvx2.fast.first_order.run import search_steps
from cvx2.fast.first_order.smoothing_rule import GapParts, sigma_factor
from cvx2.fast.first_order.split import JointSplit
from cvx2.fast.first_order.start import cold_start
from cvx2.fast.workspace import stalled
from cvx2.numerics.arrays import Array, row_dots
from cvx2.numerics.spectral import top_eigenpairs
from cvx2.two_layer.coordinates import Coordinates

_FIRST_SIGMA = 20.0  # these margins vary far less than the hinge's, so they bear less smoothing
_RHO_OVER_SIGMA = 0.05
_SEARCH_STEPS = 25
_ASCENT_STEPS = 35
_MEMORY = 0.25  # the old multipliers' share in their running average
_PATIENCE = 100  # rounds in which the gap must fall by a tenth
_ROUNDS = 2000


class _Multipliers(NamedTuple):
    """A `NetworkDual` with Q = Omega o p in place of p. The bound is concave in this form."""

    Omega: Array
    Q: Array
    Lambda: Array
    P: Array

    def dual(self) -> NetworkDual:
        """The same as a `NetworkDual`, with z = 0."""
        p = np.divide(self.Q, self.Omega, out=np.zeros_like(self.Q), where=self.Omega > 0)
        return NetworkDual(self.Omega, p, self.Lambda, self.P, np.zeros(len(p)))


def candidates(problem: SoftmaxNetworkProblem, best: Best) -> Candidates:
    """Each round is an iteration of Algorithm 1, its bounds, and a change of sigma."""
    t = problem.t
    coordinates = Coordinates(problem.terms)
    start = cold_start(coordinates, np.random.default_rng(0))
    loss = SmoothedNetworkLoss(coordinates, start._replace(sigma=_FIRST_SIGMA))
    split = JointSplit(start.P)
    split.rho_over_sigma = _RHO_OVER_SIGMA
    gaps: list[float] = []

    def multipliers() -> _Multipliers:
        Q = loss.Q.toarray() / coordinates.shrink[:, None]
        return _Multipliers(loss.Omega.toarray(), Q, loss.Lambda, split.P.toarray())

    def descent_directions(H: Array, _: object, count: int) -> Array:
        S = NetworkSlack(problem, multipliers().dual()).formed()[0]
        if not np.isfinite(S).all():
            return H[:, :0]
        values, vectors = top_eigenpairs(S - np.diag(row_dots(S @ H, H)), count)
        return vectors[:, values > 0]

    def out_of_time() -> bool:
        return best.monitor.remaining <= 0

    def effort() -> Effort:
        gap = best.bracket.gap
        steps = search_steps(_SEARCH_STEPS, gap, len(gaps))
        return Effort(steps, out_of_time, min(1.0, gap / settings.COARSE_GAP))

    G = NetworkLagrangian(loss, split, descent_directions)
    bounder = _Bounder(problem, coordinates, best, out_of_time)
    last_lower_part = np.inf
    for Z in admm.iterations(G, start.Z, effort):
        H = Z[:t]
        upper = np.inf
        if np.isfinite(Z).all():
            upper = best.keep_primal(*problem.separated(coordinates.public(Z)))
        value = loss.lagrangian_value(Z) - float(np.vdot(split.P @ H, H))
        if GapParts(value - best.lower, best.upper - value).is_upper_behind:
            loss.scale_sigma(settings.MIDDLE_CHANGE)
        elif value > settings.WORTH_BOUNDING * upper:
            own = GapParts(value - bounder.dual_bound(H, multipliers(), value), upper - value)
            parts = GapParts(value - best.lower, best.upper - value)
            loss.scale_sigma(sigma_factor(parts, own, last_lower_part, best.tol * value))
            last_lower_part = parts.lower
        yield Candidate()
        gaps.append(best.bracket.gap)
        if stalled(gaps, _PATIENCE):
            return Status.STALLED
        if len(gaps) == _ROUNDS:
            break
    return Status.ITERATION_LIMIT


class _Bounder:
    """Lower bounds from a running average of the multipliers, as in `fast.first_order`."""

    def __init__(
        self,
        problem: SoftmaxNetworkProblem,
        coordinates: Coordinates,
        best: Best,
        out_of_time: Callable[[], bool],
    ) -> None:
        self._problem = problem
        self._coordinates = coordinates
        self._best = best
        self._out_of_time = out_of_time
        self._average: _Multipliers | None = None
        self._H = np.empty((0, 0))  # where the last ascent ended
        self._top_vectors = np.empty((0, 0))  # of the last slack

    def dual_bound(self, H: Array, new: _Multipliers, predicted: float) -> float:
        """Offer a bound from these multipliers and those before them, and return its value."""
        problem = self._problem
        if self._average is not None:
            pairs = zip(self._average, new, strict=True)
            new = _Multipliers(*(_MEMORY * old + (1 - _MEMORY) * part for old, part in pairs))
            H = ascent_start(self._H, self._top_vectors, H, self._best.bracket.gap)
        self._average = None
        dual = new.dual()
        factored = FactoredSlack(self._coordinates, NetworkSlack(problem, dual), float)
        self._H, share, z = factored.ascend(H, _ASCENT_STEPS, self._out_of_time)
        Omega = share * dual.Omega + (1 - share) * np.eye(problem.t)
        Lambda = share * dual.Lambda + (1 - share) * problem.terms.Y
        dual = NetworkDual(Omega, dual.p, Lambda, share * dual.P, share * z)
        excess = NetworkSlack(problem, dual).formed()[0] - np.diag(dual.z)
        if not np.isfinite(excess).all():
            return 0.0
        self._top_vectors = top_eigenpairs(excess, 2)[1]
        lower = self._best.offer(None, dual).lower
        if lower >= settings.WORTH_AVERAGING * predicted:
            self._average = new
        return lower
