"""Finding the traits that the failing cases share and the passing ones lack, without any solve."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from cvx2.numerics.arrays import Array, dense
from cvx2.two_layer.problem import Problem

# This fraction of the failures must have a trait. A second bug may account for the others.
_MOST_FAILURES = 0.9
# This fraction of the passes may have it too, since a trait does not always affect the optimum.
_FEW_PASSES = 1 / 3
_LEAST_PASSES = 3  # with fewer passes than this, there is too little to compare with
_REPORTED = 3
_CLOSE = 1e-2  # rows are close if their distance is under this fraction of the largest
_RANK_CUT = 1e-12  # a singular value below this fraction of the largest is rounding error


def shared_traits(failures: Sequence[Any], passes: Sequence[Any]) -> list[str]:
    """A sentence for each of the traits that best tell the failing problems from the passing."""
    if len(passes) < _LEAST_PASSES:
        return []
    found = []
    for trait, has in _traits([*failures, *passes], len(failures)):
        failing = int(has[: len(failures)].sum())
        passing = int(has[len(failures) :].sum())
        if failing >= _MOST_FAILURES * len(failures) and passing <= _FEW_PASSES * len(passes):
            exceptions = len(failures) - failing + passing
            text = (
                f"{failing} of the {len(failures)} failing cases, and {passing} of the "
                f"{len(passes)} passing ones, have {trait}"
            )
            found.append((exceptions, text))
    found.sort(key=lambda entry: entry[0])
    return [text for exceptions, text in found[:_REPORTED] if exceptions <= 2 * found[0][0] + 1]


def _traits(problems: Sequence[Any], failed: int) -> Iterator[tuple[str, Array]]:
    """Each trait, and which problems have it. The first `failed` problems set the thresholds."""
    features = [_features(problem) for problem in problems]
    for name in sorted(set().union(*features)):
        yield name, np.array([name in each for each in features])
    measures = [_measures(problem) for problem in problems]
    for name in measures[0]:
        values = np.array([each.get(name, np.nan) for each in measures])
        least = values[:failed].min()
        most = values[:failed].max()
        yield f"{name} of at least {least:.3g}", values >= least
        yield f"{name} of at most {most:.3g}", values <= most


def _features(problem: Any) -> set[str]:
    """The names of the yes-or-no traits that the problem has."""
    has = {f"{name} set": True for name in problem.options}
    has["a kernel and no X"] = getattr(problem, "K", None) is not None
    X = dense(getattr(problem, "X", None))
    if X is not None and problem.t > 1:
        distances = pdist(X)
        has["X = 0"] = not X.any()
        has["equal rows"] = (distances == 0).any()
        close = (distances > 0) & (distances < _CLOSE * distances.max())
        has["rows that are close but not equal"] = close.any()
        has["a row of zeros"] = not X.any(axis=1).all()
        has["a constant column"] = (np.ptp(X, axis=0) == 0).any()
        has["equal columns"] = np.unique(X, axis=1).shape != X.shape
        has["a square X"] = X.shape[1] == problem.t
        has["more features than points"] = X.shape[1] > problem.t
        has["an X that lacks full rank"] = len(_singular_values(X)) < min(X.shape)
    if isinstance(problem, Problem):
        labelled = problem.labelled
        has["an unlabelled row"] = len(labelled) < problem.t
        has["no unlabelled row"] = len(labelled) == problem.t
        has["an unlabelled row before a labelled one"] = labelled[-1] >= len(labelled)
        has["an unlabelled first row"] = labelled[0] > 0
        has["a class with no label"] = not problem.Y.any(axis=0).all()
    return {name for name, present in has.items() if present}


def _measures(problem: Any) -> dict[str, float]:
    """The problem's numerical traits, by name."""
    given = problem.arguments()
    measures = {"a number of points": problem.t}
    measures |= {name: given[name] for name in ("k", "alpha", "beta", "gamma") if name in given}
    if "n_classes" in given:
        measures["a number of classes"] = given["n_classes"]
    X = dense(given.get("X"))
    if X is not None:
        measures["a number of features"] = X.shape[1]
    if X is not None and X.any():
        values = _singular_values(X)
        measures["a largest entry of X"] = np.abs(X).max()
        measures["an X with a condition number"] = values[0] / values[-1]
    return measures


def _singular_values(X: Array) -> Array:
    values = np.linalg.svd(X, compute_uv=False)
    return values[values > _RANK_CUT * values[0]]
