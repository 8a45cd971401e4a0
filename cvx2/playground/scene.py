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

EDGE = 1.15  # the plane is drawn from -EDGE to EDGE
SIDE = 420  # pixels across it
_COARSE = 42  # under a prior each pixel takes a projection, so scores are interpolated
_SECONDS = 1.0  # for a solve; a change should be answered in about two
_ITERATES = 40


class State(NamedTuple):
    """Points with the labels 0, 1 and -1, and the weights. `stale` says that they have changed."""

    X: Array
    y: Array
    alpha: float
    beta: float
    k: int
    smoothness: float
    stale: Callable[[], bool]

    @property
    def settings(self) -> dict[str, Any]:
        """k only divides alpha and beta, so gamma follows alpha over k."""
        gamma = suitable_gamma(self.alpha / self.k, self.smoothness)
        return {"alpha": self.alpha, "beta": self.beta, "gamma": gamma, "standardize": False}

    def convex(self) -> CVX2Classifier:
        model = CVX2Classifier(k=self.k, unlabelled=-1, time_limit=_SECONDS, **self.settings)
        model.set_params(smoothness=self.smoothness)
        return model.fit(self.X, self.y, callback=lambda _: self.stale())


class Comparison(NamedTuple):
    """The class that each model gives the pixels, row 0 being the lowest."""

    convex: Array
    local: Array
    solution: Solution
    local_objective: float


class Encoding(NamedTuple):
    """Two clusters by k-means, of the points and of their codes."""

    plain: Array
    coded: Array
    codes: Array  # on their two leading axes
    solution: Solution


def compared(state: State) -> Comparison:
    """Local search gets one random start."""
    local = LOC2Classifier(n_units=9 + state.k, n_starts=1, tol=0.03, max_rounds=15)
    local.set_params(k=state.k, unlabelled=-1, **state.settings).fit(state.X, state.y)
    convex = state.convex()
    regions = _regions(convex, _COARSE if state.smoothness else SIDE), _regions(local, SIDE)
    return Comparison(*regions, convex.solution_, local.objective_)


def _regions(model: Any, side: int) -> Array:
    ticks = np.linspace(-EDGE, EDGE, side)
    scores = model.decision_function(np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2))
    return (zoom(scores.reshape(side, side), SIDE / side, order=1) > 0).astype(np.uint8)


def iterates(state: State) -> tuple[Solution, list[fast.AdmmIterate]]:
    """The paper's method on the same problem, until its gap is 0.1%."""
    solution = state.convex().solution_
    rows = []
    for row in islice(fast.admm_iterates(solution.problem, tol=1e-3), _ITERATES):
        rows.append(row)
        if state.stale():
            break
    return solution, rows


def encoded(state: State) -> Encoding:
    """The labels are not used."""
    weights: dict[str, Any] = {"alpha": state.alpha / state.k, "beta": state.beta / state.k}
    model = CVX2AutoEncoder(time_limit=_SECONDS, **state.settings | weights)
    codes = model.fit(state.X, callback=lambda _: state.stale()).transform(state.X)
    centred = np.pad(codes - codes.mean(axis=0), ((0, 0), (0, 1)))
    leading = centred @ np.linalg.svd(centred)[2][:2].T
    leading /= np.abs(leading).max() or 1.0
    return Encoding(two_means(state.X), two_means(leading), leading, model.solution_)
