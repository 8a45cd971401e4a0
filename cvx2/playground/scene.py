"""What the playground shows for one setting of its controls."""

from dataclasses import dataclass

import numpy as np

from cvx2.core.errors import collected_warnings
from cvx2.core.solution import Solution
from cvx2.estimators import CVX2Classifier, LOC2Classifier
from cvx2.estimators.two_layer import suitable_gamma
from cvx2.numerics.arrays import Array
from cvx2.numerics.threads import one_thread

EDGE, SIDE = 1.15, 56  # the plane is drawn from -EDGE to EDGE, in SIDE x SIDE cells
_SECONDS = 1.0  # for the solve; a change should be answered in about two


@dataclass(frozen=True)
class Controls:
    alpha: float
    beta: float
    k: int
    smoothness: float


@dataclass(frozen=True, eq=False)
class Scene:
    """The classes that each model gives the cells, row 0 being the lowest."""

    convex: Array
    local: Array
    solution: Solution
    local_objective: float


def trained(X: Array, y: Array, settings: Controls) -> Scene:
    """Both models on points with the labels 0, 1 and -1. Local search gets one random start."""
    ticks = EDGE * (2 * np.arange(SIDE) + 1 - SIDE) / SIDE
    cells = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    shared = {"alpha": settings.alpha, "beta": settings.beta, "k": settings.k, "unlabelled": -1}
    shared |= {"gamma": suitable_gamma(settings.alpha, settings.smoothness), "standardize": False}
    convex = CVX2Classifier(smoothness=settings.smoothness, time_limit=_SECONDS).set_params(
        **shared
    )
    local = LOC2Classifier(n_units=9 + settings.k, n_starts=1, tol=0.03, max_rounds=15)
    with one_thread(), collected_warnings():  # the page shows the status
        models = convex.fit(X, y), local.set_params(**shared).fit(X, y)
        first, second = (model.predict(cells).reshape(SIDE, SIDE) for model in models)
    return Scene(first, second, convex.solution_, local.objective_)
