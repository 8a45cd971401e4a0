"""The experiments' tasks, from OpenML's data sets or from stand-ins that come with scikit-learn."""

import socket
import zlib
from collections.abc import Callable
from http.client import HTTPException
from typing import Any, TypeAlias

import numpy as np
from sklearn.datasets import fetch_openml, load_breast_cancer, load_diabetes, load_digits, load_wine

from cvx2.core.errors import InputError
from cvx2.numerics.arrays import Array

Pair: TypeAlias = tuple[Array, Array]  # X, and a vector y or a label matrix Y

SHAPES = {
    "mnist": (12_000, 784),
    "usps": (1500, 241),
    "letter": (3098, 16),
    "coil": (1500, 241),
    "cifar": (2400, 256),
    "g241n": (1500, 241),
    "liver": (345, 6),
    "vowel": (990, 10),
    "cal_housing": (20_640, 8),
    "abalone": (4177, 7),
    "pumadyn_8nh": (8192, 8),
    "bank_8fh": (8192, 8),
    "emotions": (593, 72),
    "scene": (2407, 294),
    "mirflickr7": (5000, 100),
    "yeast": (2417, 103),
}

_SILENCE = 60.0  # seconds with no byte, after which a download is given up
_CIFAR_NUMBERS = {"8": "bicycle", "41": "lawn_mower", "48": "motorcycle", "85": "tank"}
_HOUSING_ORDER = [7, 6, 1, 2, 3, 4, 5, 0]  # reorders StatLib's columns to put longitude first


def _two_classes(X: Array, names: Array, plus: list[Any], minus: list[Any]) -> Pair:
    keep = np.isin(names, plus + minus)
    return X[keep], np.where(np.isin(names[keep], plus), 1, -1)


def mnist(pixels: Array, digits: Array) -> Pair:
    X, y = _two_classes(pixels, digits, [1, 9], [4, 8])
    return X[: SHAPES["mnist"][0]], y[: SHAPES["mnist"][0]]


def letter(X: Array, letters: Array) -> Pair:
    return _two_classes(X, letters, ["A", "E"], ["B", "F"])


def cifar(red: Array, names: Array) -> Pair:
    """Bicycles and motorcycles against lawn mowers and tanks.

    The features are the red channel, averaged over 2 x 2 blocks.
    """
    red, y = _two_classes(red, names, ["bicycle", "motorcycle"], ["lawn_mower", "tank"])
    return red.reshape(-1, 16, 2, 16, 2).mean(axis=(2, 4)).reshape(-1, 256), y


def liver(X: Array, selector: Array) -> Pair:
    return _two_classes(X, selector, [2], [1])


def _cifar(X: Array, y: Array) -> Pair:
    return cifar(X[:, :1024], np.array([_CIFAR_NUMBERS.get(n, n) for n in y.astype(str)]))


def _vowel(X: Array, y: Array) -> Pair:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(y))}
    return X[:, -10:], np.array([numbers[name] for name in y])


def _labels(X: Array, Y: Array) -> Pair:
    return X, (Y.astype(str) == "TRUE").astype(np.uint8)


# For each set: the arguments of `fetch_openml`, and a function that makes the task from its X and
# y.
OPENML: dict[str, tuple[dict[str, Any], Callable[[Array, Array], Pair]]] = {
    "mnist": ({"name": "mnist_784", "version": 1}, lambda X, y: mnist(X, y.astype(int))),
    "letter": ({"name": "letter", "version": 1}, letter),
    "cifar": ({"data_id": 41983}, _cifar),
    "liver": (
        {"data_id": 8, "target_column": "selector"},
        lambda X, y: liver(X, y.astype(float)),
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
    if X.shape != SHAPES[name] or len(np.unique(y)) < 2:
        raise InputError(f"OpenML's copy has shape {X.shape}, not {SHAPES[name]}, or one target")
    return X, y


def bundled(experiment: str) -> dict[str, Pair]:
    """Small sets of the experiment's kind, for a trial run."""
    if experiment == "robust":
        return {"diabetes": load_diabetes(return_X_y=True)}
    X, digit = load_digits(return_X_y=True)
    if experiment == "multilabel":  # the labels say whether a digit is even, large or prime
        Y = np.column_stack([digit % 2 == 0, digit >= 5, np.isin(digit, [2, 3, 5, 7])])
        return {"digits": (X, Y.astype(np.uint8))}
    cancer = load_breast_cancer(return_X_y=True)
    wine = load_wine(return_X_y=True)
    return {"digits": mnist(X, digit), "cancer": cancer, "wine": wine}
