"""The best network of any width that can be found, with the label cut's bound on all of them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from cvx2.core.solving import run
from cvx2.core.status import Monitor
from cvx2.numerics.ball import Ball
from cvx2.rounding.local import rounded
from cvx2.rounding.network import Network, validated_units
from cvx2.two_layer.cut import Prices
from cvx2.two_layer.problem import Problem, TwoLayerSolution

_ROUNDS = 4  # the rounds of choosing the cut's prices, if every point is labelled
_TRIANGLE_ROUNDS = 10  # the same rounds if some are unlabelled
_ROUGH = 3e-2  # the gap of the solves that choose the prices
_PATIENCE = 3  # widths that are tried past the best
_ALTERNATIONS = 100


class _Bound(NamedTuple):
    """A solved relaxation, and the constant that is to be taken off its value."""

    solution: TwoLayerSolution
    constant: float

    @property
    def value(self) -> float:
        if not self.constant:
            return self.solution.lower_bound
        return max(0.0, float((Ball(self.solution.lower_bound) - self.constant).lower))


def best_network(
    problem: Problem, *, tol: float = 1e-3, time_limit: float | None = None, seed: int = 0
) -> Network:
    """Search for the best network of any width, with a lower bound that holds for every width.

    The bound comes from the relaxation tightened by the label cut, with triangle inequalities for
    unlabelled points. It is never below the bound that `solve` gives for (20) with the same `tol`.

    Parameters
    ----------
    problem : Problem
        The data and the penalties. It must have the hinge loss, and no sample weights, class
        weights or affinity.
    tol : float
        The relative gap to which the network's weights are fitted. If the cut nearly proves the
        network best, the cut is solved this accurately too.
    time_limit : float, optional
        The seconds allowed for all the solves together. The rounding between them can run past
        this limit.
    seed : int
        The seed of the random choices. The same seed gives the same result on the same machine.

    Returns
    -------
    Network
        The best network found. Its `gap` is the proved distance from the best of any width.
    """
    validated_units(problem, None)
    prices = Prices.even(problem)
    clock = Monitor(tol, time_limit)

    def solved(relaxed: Problem, constant: float, gap: float, start: _Bound | None) -> _Bound:
        """`gap` is relative to what is left once the constant is taken off."""
        share = 1.0 if start is None else bounds[0].solution.objective
        left = None if time_limit is None else max(0.0, clock.remaining)
        monitor = Monitor(gap * share / (share + constant / 2), left, warning=None)
        return _Bound(
            run(relaxed, monitor, warm_start=start and start.solution, seed=seed), constant
        )

    bounds = [solved(problem, 0.0, _ROUGH, None)]
    value = attrgetter("value")
    rounds = _ROUNDS if len(problem.labelled) == problem.t else _TRIANGLE_ROUNDS
    if not prices.T.any():  # no two labels differ, so there is nothing to cut
        rounds = 0
    for step in range(1, rounds + 1):
        bounds.append(solved(*prices.priced(problem), _ROUGH, bounds[-1]))
        prices = prices.raised(problem, bounds[-1].solution.N / problem.k, step)

    best = max(bounds, key=value)
    guides = [bound.solution for bound in dict.fromkeys([bounds[0], best, *bounds[1:2]])]
    network = min(_by_width(problem, guides, clock.tol, seed), key=attrgetter("objective"))
    accuracy = _ROUGH
    while (aim := max(clock.tol, 1 - best.value / network.objective) / 8) < accuracy / 2:
        accuracy = aim
        again = solved(best.solution.problem, best.constant, aim, best)
        best = max(best, again, key=value)
    if best.value < bounds[0].solution.objective:  # the cut may have gained nothing on (20)
        best = max(best, solved(problem, 0.0, clock.tol, None), key=value)
    return replace(network, lower_bound=best.value)


def _by_width(
    problem: Problem, guides: list[TwoLayerSolution], tol: float, seed: int
) -> Iterator[Network]:
    """Yield ever wider networks, until several in a row gain nothing.

    An idle unit can raise the objective, so the widest network need not be the best.
    """
    least = np.inf
    waited = -len(np.unique(problem.y[problem.labelled]))
    for h in count(max(2, problem.k)):
        found = (rounded(problem, guide, h, tol, _ALTERNATIONS, seed) for guide in guides)
        network = min(found, key=attrgetter("objective"))
        yield network
        waited = min(waited + 1, 0) if network.objective < (1 - tol) * least else waited + 1
        least = min(least, network.objective)
        if waited >= _PATIENCE * problem.k:
            return
