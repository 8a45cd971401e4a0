"""From a public data set to the task that the tables pose, wherever the set came from."""

from typing import Any, TypeAlias

import numpy as np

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


def _two_classes(X: Array, names: Array, plus: list[Any], minus: list[Any]) -> Pair:
    keep = np.isin(names, plus + minus)
    return X[keep], np.where(np.isin(names[keep], plus), 1, -1)


def mnist(pixels: Array, digits: Array) -> Pair:
    X, y = _two_classes(pixels, digits, [1, 9], [4, 8])
    return X[: SHAPES["mnist"][0]], y[: SHAPES["mnist"][0]]


def letter(X: Array, letters: Array) -> Pair:
    return _two_classes(X, letters, ["A", "E"], ["B", "F"])


def cifar(red: Array, names: Array) -> Pair:
    """The red channel, averaged over 2 x 2 blocks."""
    red, y = _two_classes(red, names, ["bicycle", "motorcycle"], ["lawn_mower", "tank"])
    return red.reshape(-1, 16, 2, 16, 2).mean(axis=(2, 4)).reshape(-1, 256), y


def liver(X: Array, selector: Array) -> Pair:
    return _two_classes(X, selector, [2], [1])
