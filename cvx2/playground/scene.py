"""What the playground computes for one state of its points and controls."""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import zoom

from cvx2 import fast
from cvx2.core.solution import Solution
from cvx2.demos.squared import two_means
from cvx2.estimators import CVX2AutoEncoder, CVX2Classifier, LOC2Classifier
from cvx2.estimators.two_layer import suitable_gamma
from cvx2.numerics.arrays import Array

EDGE = 1.15  # The plane is drawn from -EDGE to EDGE.
SIDE = 420  # The shading has this many pixels on each side.
ADMM_GAP = 1e-3  # The ADMM view stops at this gap,
_ITERATES = 40  # or after this many iterations.
_COARSE = 42  # With smoothness, scoring a point is slow, so a coarser grid is interpolated.
_SECONDS = 1.0  # This limit on a solve lets the page answer a change in about two seconds.


class State(NamedTuple):
    """The points, their labels (-1 for none) and the weights.

    `stale()` turns true once the visitor changes any of them, and a solve then stops early.
    """

    X: Array
    y: Array
    alpha: float
    beta: float
    k: int
    smoothness: float
    stale: Callable[[], bool]

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters that all the models share.

        Raising k has the same effect as dividing alpha and beta by k, so gamma is chosen from
        alpha / k.
        """
        gamma = suitable_gamma(self.alpha / self.k, self.smoothness)
        return {"alpha": self.alpha, "beta": self.beta, "gamma": gamma, "standardize": False}

    def convex(self) -> CVX2Classifier:
        """Train the convex classifier."""
        model = CVX2Classifier(k=self.k, unlabelled=-1, time_limit=_SECONDS, **self.settings)
        model.set_params(smoothness=self.smoothness)
        return model.fit(self.X, self.y, callback=lambda _: self.stale())


class Comparison(NamedTuple):
    """The class that each model gives to each pixel. Row 0 is the bottom of the plane."""

    convex: Array
    local: Array
    solution: Solution
    local_objective: float


class Encoding(NamedTuple):
    """The cluster that k-means gives to each point, from its position and from its code."""

    plain: Array
    coded: Array
    codes: Array  # projected onto their first two principal axes
    solution: Solution


def compared(state: State) -> Comparison:
    """Train the convex model, and train a network by local search from one random start."""
    local = LOC2Classifier(n_units=9 + state.k, n_starts=1, tol=0.03, max_rounds=15)
    local.set_params(k=state.k, unlabelled=-1, **state.settings).fit(state.X, state.y)
    convex = state.convex()
    side = SIDE
    if state.smoothness:
        side = _COARSE
    return Comparison(
        _regions(convex, side), _regions(local, SIDE), convex.solution_, local.objective_
    )


def _regions(model: Any, side: int) -> Array:
    """Score a grid of side x side points, and interpolate to get the class of every pixel."""
    ticks = np.linspace(-EDGE, EDGE, side)
    scores = model.decision_function(np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2))
    return (zoom(scores.reshape(side, side), SIDE / side, order=1) > 0).astype(np.uint8)


def iterates(state: State) -> tuple[Solution, list[fast.AdmmIterate]]:
    """Solve the problem, and then record the iterations of the paper's ADMM on it.

    The view takes the order of N's rows from the solution, so that it is the same in every frame.
    """
    solution = state.convex().solution_
    rows = []
    for row in islice(fast.admm_iterates(solution.problem, tol=ADMM_GAP), _ITERATES):
        rows.append(row)
        if state.stale():
            break
    return solution, rows


def encoded(state: State) -> Encoding:
    """Train the auto-encoder, and cluster the points and their codes. No label is used."""
    weights: dict[str, Any] = {"alpha": state.alpha / state.k, "beta": state.beta / state.k}
    model = CVX2AutoEncoder(time_limit=_SECONDS, **state.settings | weights)
    codes = model.fit(state.X, callback=lambda _: state.stale()).transform(state.X)
    # A column of zeros is added, so that there are two axes even if the codes have only one.
    centred = np.pad(codes - codes.mean(axis=0), ((0, 0), (0, 1)))
    leading = centred @ np.linalg.svd(centred)[2][:2].T
    leading /= np.abs(leading).max() or 1.0
    return Encoding(two_means(state.X), two_means(leading), leading, model.solution_)
