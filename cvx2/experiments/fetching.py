"""The experiments' data sets that OpenML has, and stand-ins that come with scikit-learn."""

import socket
import zlib
from collections.abc import Callable
from http.client import HTTPException
from typing import Any

import numpy as np
from sklearn.datasets import fetch_openml, load_breast_cancer, load_diabetes, load_digits, load_wine

from cvx2.core.errors import InputError
from cvx2.experiments import tasks
from cvx2.experiments.tasks import Pair
from cvx2.numerics.arrays import Array

_SILENCE = 60.0  # seconds with no byte, after which a download is given up
_CIFAR_NUMBERS = {"8": "bicycle", "41": "lawn_mower", "48": "motorcycle", "85": "tank"}
_HOUSING_ORDER = [7, 6, 1, 2, 3, 4, 5, 0]  # from StatLib's to longitude first


def _cifar(X: Array, y: Array) -> Pair:
    return tasks.cifar(X[:, :1024], np.array([_CIFAR_NUMBERS.get(n, n) for n in y.astype(str)]))


def _vowel(X: Array, y: Array) -> Pair:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(y))}
    return X[:, -10:], np.array([numbers[name] for name in y])


def _labels(X: Array, Y: Array) -> Pair:
    return X, (Y.astype(str) == "TRUE").astype(np.uint8)


# The arguments of `fetch_openml`, and the way from its X and y to the task.
OPENML: dict[str, tuple[dict[str, Any], Callable[[Array, Array], Pair]]] = {
    "mnist": ({"name": "mnist_784", "version": 1}, lambda X, y: tasks.mnist(X, y.astype(int))),
    "letter": ({"name": "letter", "version": 1}, tasks.letter),
    "cifar": ({"data_id": 41983}, _cifar),
    "liver": (
        {"data_id": 8, "target_column": "selector"},
        lambda X, y: tasks.liver(X, y.astype(float)),
    ),
    "vowel": ({"data_id": 307}, _vowel),
    "cal_housing": ({"name": "houses", "version": 1}, lambda X, y: (X[:, _HOUSING_ORDER], y)),
    "abalone": ({"name": "abalone", "version": 1}, lambda X, y: (X[:, 1:], y.astype(float))),
    "pumadyn_8nh": ({"data_id": 225}, lambda X, y: (X, y)),
    "emotions": ({"name": "emotions", "version": 4}, _labels),
    "scene": ({"data_id": 40595}, _labels),
    "yeast": ({"name": "yeast", "version": 4}, _labels),
}


def fetched(name: str) -> Pair:
    """One data set from OpenML, through scikit-learn's cache. Its shape must be the known one."""
    arguments, task = OPENML[name]
    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(usual or _SILENCE)  # `fetch_openml` has no time-out of its own
    try:
        # This parser needs no pandas.
        X, y = task(*fetch_openml(**arguments, return_X_y=True, as_frame=False, parser="liac-arff"))
    except (OSError, ValueError, LookupError, EOFError, HTTPException, zlib.error) as error:
        raise InputError(f"cannot get it from OpenML ({error}); check the connection") from error
    finally:
        socket.setdefaulttimeout(usual)
    if X.shape != tasks.SHAPES[name] or len(np.unique(y)) < 2:
        raise InputError(
            f"OpenML's copy has shape {X.shape}, not {tasks.SHAPES[name]}, or one target"
        )
    return X, y


def bundled(experiment: str) -> dict[str, Pair]:
    """Small sets of the experiment's kind, for a trial run."""
    if experiment == "robust":
        return {"diabetes": load_diabetes(return_X_y=True)}
    X, digit = load_digits(return_X_y=True)
    if experiment == "multilabel":  # even, large and prime
        Y = np.column_stack([digit % 2 == 0, digit >= 5, np.isin(digit, [2, 3, 5, 7])])
        return {"digits": (X, Y.astype(np.uint8))}
    cancer, wine = load_breast_cancer(return_X_y=True), load_wine(return_X_y=True)
    return {"digits": tasks.mnist(X, digit), "cancer": cancer, "wine": wine}
