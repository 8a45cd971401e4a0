"""Small synthetic data for the estimators' tests."""

import numpy as np


def xor(n, seed=0):
    rng = np.random.default_rng(seed)
    corners = rng.choice([-1.0, 1.0], (n, 2))
    return corners + 0.25 * rng.standard_normal((n, 2)), (corners.prod(axis=1) > 0).astype(int)


def rings(n, seed=0):
    rng = np.random.default_rng(seed)
    y, angle = rng.integers(2, size=n), rng.uniform(0, 2 * np.pi, n)
    radius = 1 + y + 0.1 * rng.standard_normal(n)
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y


def blobs(n, classes=3, seed=0):
    y = np.arange(n) % classes
    noise = 0.3 * np.random.default_rng(seed).standard_normal((n, classes))
    return 3 * np.eye(classes)[y] + noise, y


def hidden(y, labelled):
    return np.where(np.arange(len(y)) < labelled, y, -1)
