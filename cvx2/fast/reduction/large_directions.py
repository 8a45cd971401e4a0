"""A rough gap on data with a few directions far larger than the rest, such as a column in grams.

The lower bound pays |L'x|^2/(2a) along each direction x, where L = I - Omega. Along a large one,
the noise in ADMM's multipliers leaves no bound at all. So here ADMM serves only the upper bound.
The lower bound comes from the interior point, on the points that have the most mass.
"""

from contextlib import closing
from dataclasses import replace

import numpy as np

from cvx2.fast import settings
from cvx2.fast.first_order.run import AdmmRun, first_iterate
from cvx2.fast.interior.method import interior_point
from cvx2.fast.reduction.active_set import ReducedProblem, heaviest, masses
from cvx2.fast.workspace import Workspace
from cvx2.numerics.arrays import is_sparse
from cvx2.two_layer.coordinates import Coordinates
from cvx2.two_layer.problem import TwoLayerSolution


def has_large_directions(workspace: Workspace) -> bool:
    """Whether one of the data's leading directions far outweighs all that are smaller.

    With more points it has to do so by more, since the interior point then costs more.
    """
    coordinates = workspace.coordinates
    problem = workspace.problem
    if not problem.second_loss.has_lifted_rows:  # then nothing can be done about them
        return False
    least = workspace.routes.large_direction * max(1.0, problem.t / settings.LARGE_POINTS)
    ascending = np.sort(coordinates.factor.squares) / problem.t
    floor = settings.SMALL_DIRECTION * problem.a / problem.f.mean()
    smaller = ascending.cumsum() - ascending + floor
    ratios = (ascending / smaller)[-settings.MOST_LARGE :]
    return not is_sparse(coordinates.R) and bool((ratios > least).any())


def _capped(coordinates: Coordinates, tol: float) -> Coordinates:
    """The same points with their large directions shortened, so that weights there cost more.

    ADMM converges far sooner on those. Its weights are mapped back before they are certified.
    """
    problem = coordinates.problem
    factor = coordinates.factor
    most = problem.t * problem.a / problem.f.mean() * (settings.DIRECTION_CAP / tol) ** 2
    scale = np.sqrt(most / np.maximum(factor.squares, most))[:, None]
    capped = replace(
        factor,
        R=factor.R * scale.T,
        to_public=lambda W: factor.to_public(scale * W),
        to_private=lambda W: factor.to_private(W) / scale,
    )
    return Coordinates(problem, capped)


class LargeDirections(AdmmRun):
    """ADMM on the capped data, and now and then the interior point on some of the true data."""

    def __init__(
        self,
        workspace: Workspace,
        earlier: TwoLayerSolution | None,
        rng: np.random.Generator,
        memory: float,
    ) -> None:
        tol = workspace.best.tol
        capped = workspace.in_coordinates(_capped(workspace.coordinates, tol))
        super().__init__(capped, first_iterate(capped, earlier, rng, whitened=True), rng)
        self._whole = workspace
        self._memory = memory
        self._mass = np.zeros(workspace.problem.t)
        self._members = np.zeros(workspace.problem.t, bool)  # of the last reduced problem
        self._left_out = min(0.5, settings.LARGE_LEFT_OUT * tol)
        self._waited = settings.LARGE_PATIENCE  # rounds since that was solved

    def certify(self) -> None:
        best = self.workspace.best
        loss = self.loss
        Z, estimate = loss.rescale_weights(self.Z)
        value = loss.lagrangian_value(self.Z)
        loss.use_pool()
        self._mass = settings.LARGE_FADE * self._mass + masses(loss.problem, self.iterate)
        if estimate < best.upper:
            self.workspace.offer_point(Z)
        if estimate > settings.LARGE_FORMED * value:  # the masses are still noise
            return
        if best.lower > 0:  # a larger sigma shrinks the violations, and a smaller one the value
            change = settings.LARGE_CHANGE_OF_SIGMA
            violations_matter = estimate - value > (value - best.lower) / 2
            loss.scale_sigma(change if violations_matter else 1 / change)
        self._waited += 1
        lower_lags = best.bracket.gap > best.tol and best.lower < (1 - best.tol / 2) * value
        if lower_lags and self._waited > settings.LARGE_PATIENCE:
            self._raise_lower_bound()

    def _raise_lower_bound(self) -> None:
        """Solve on the heaviest points and those of the last time, if that adds enough of them."""
        members = self._members | heaviest(self._whole.problem, self._mass, self._left_out)
        self._left_out /= 2
        self._waited = 0
        if members.sum() < settings.WORTH_ENLARGING * self._members.sum():
            return
        self._members = members
        reduced = ReducedProblem(self._whole, self.Z, members)
        tol = settings.LARGE_REDUCED_GAP * self._whole.best.tol
        with closing(interior_point(reduced.workspace, tol, self._memory)) as steps:
            while next(steps) is None and reduced.workspace.best.bracket.gap > tol:
                pass
        reduced.offer_bound()
