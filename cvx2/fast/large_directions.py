"""A rough gap on data with a few directions far larger than the rest: a column in other units, say.

The lower bound pays |L'x|^2/2a along each direction x, where L = I - Omega. Along a large one, the
noise in ADMM's multipliers leaves no bound at all. So here ADMM serves the upper bound alone, and
the lower comes from the interior point, on the points that have the most mass.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np

from cvx2.fast.active_points import Core, heaviest, masses
from cvx2.fast.admm import Admm, first_iterate
from cvx2.fast.interior.method import interior_point
from cvx2.fast.search import Search
from cvx2.numerics.arrays import is_sparse
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import TwoLayerSolution

_MOST_LARGE = 4  # directions. More than that are a small alpha, which ADMM copes with
_CAP = 10.0  # over tol, and times sqrt(a): a larger size lowers the optimum by a fraction of tol
_FORMED = 1.3  # the objective over the Lagrangian, below which the masses mean something
_FADE = 0.6  # of the masses in each round, which averages out their noise
_LEFT_OUT = 2.2  # times tol: the share of the mass that the first core leaves out
_CORE_GAP = 0.25  # times tol
_PATIENCE = 10  # rounds between two cores
_SHARPEN = 1.15  # a faster rise of sigma would freeze the point well above the optimum


def has_large_directions(search: Search) -> bool:
    """Whether some direction outweighs all that are smaller.

    The more points there are, the more it has to, since the interior point gets dear.
    """
    space = search.space
    problem = space.problem
    least = search.tuning.large_direction * max(1.0, problem.t / 360)
    ascending = np.sort(space.factor.squares) / problem.t
    smaller = ascending.cumsum() - ascending + 10 * problem.a / problem.f.mean()
    ratios = (ascending / smaller)[-_MOST_LARGE:]
    return not is_sparse(space.R) and bool((ratios > least).any())


def _capped(space: Coordinates, tol: float) -> Coordinates:
    """The same points with their large directions shortened, which makes those weights dearer.

    ADMM converges far sooner there, and the weights are mapped back before they are certified.
    """
    problem = space.problem
    most = problem.t * problem.a / problem.f.mean() * (_CAP / tol) ** 2
    scale = np.sqrt(most / np.maximum(space.factor.squares, most))[:, None]
    made = replace(
        space.factor,
        R=space.R * scale.T,
        to_public=lambda W: space.factor.to_public(scale * W),
        to_private=lambda W: space.factor.to_private(W) / scale,
    )
    return Coordinates(problem, made)


class LargeDirections(Admm):
    """ADMM on the capped data, and now and then the interior point on a core of the true data."""

    def __init__(
        self,
        search: Search,
        earlier: TwoLayerSolution | None,
        rng: np.random.Generator,
        memory: float,
    ) -> None:
        capped = search.in_space(_capped(search.space, search.best.tol))
        super().__init__(capped, first_iterate(capped, earlier, rng, whitened=True), rng)
        self._whole = search
        self._memory = memory
        self._mass = np.zeros(search.problem.t)
        self._members = np.zeros(search.problem.t, bool)
        self._left_out = min(0.5, _LEFT_OUT * search.best.tol)
        self._waited = _PATIENCE

    def certify(self) -> None:
        best = self.search.best
        loss = self.G.loss
        Z, estimate = loss.stretched(self.Z)
        averaged = loss.averaged(self.Z)
        loss.pooled = True
        self._mass = _FADE * self._mass + masses(loss.problem, self.iterate)
        if estimate < best.upper:
            self.search.offer_point(Z)
        if estimate > _FORMED * averaged:
            return
        if best.lower > 0:  # a larger sigma shrinks the violations, and a smaller the average
            violations_rule = estimate - averaged > (averaged - best.lower) / 2
            loss.sharpen(_SHARPEN if violations_rule else 1 / _SHARPEN)
        self._waited += 1
        lags = best.bracket.gap > best.tol and best.lower < (1 - best.tol / 2) * averaged
        if lags and self._waited > _PATIENCE:
            self._raise_bound()

    def _raise_bound(self) -> None:
        """Solve on the heaviest points and those of earlier cores, if they are a tenth more."""
        members = self._members | heaviest(self._whole.problem, self._mass, self._left_out)
        self._left_out /= 2
        self._waited = 0
        if members.sum() < 1.1 * self._members.sum():
            return
        self._members = members
        core = Core(self._whole, self.Z, members)
        tol = _CORE_GAP * self._whole.best.tol
        with closing(interior_point(core.search, tol, self._memory)) as steps:
            while next(steps) is None and core.search.best.bracket.gap > tol:
                pass
        core.offer_bound()
