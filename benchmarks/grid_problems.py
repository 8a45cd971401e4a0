"""The regimes of the speed grid, in several suites."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets

from benchmarks.common import sample
from cvx2 import Problem
from cvx2.core.inputs import fit_inputs
from cvx2.estimators.two_layer import neighbour_graph
from cvx2.numerics.arrays import Array
from cvx2.testing.instances import ladder

Data = tuple[Array, Array]
Regimes = Iterator[tuple[str, Problem, float]]  # each one's name, problem and gap to be certified


def problem(data: Data, labelled: float = 0.5, raw: bool = False, **settings: Any) -> Problem:
    """As the estimators would state it, unless `raw`. A `width` asks for the RBF kernel."""
    X, y = data
    y = np.where(np.arange(len(y)) < labelled * len(y), y, -1)
    kernel = {"kernel": "rbf", "kernel_gamma": settings.pop("width")} if "width" in settings else {}
    X = X if raw else fit_inputs(X, center=True, scale=True, constant=not kernel)[1]
    if kernel:
        return Problem.from_kernel(fit_inputs(X, **kernel)[1], y, **settings)
    return Problem(X, y, **settings)


def blobs(rng: np.random.Generator, t: int, n: int, m: int = 2) -> Data:
    """m Gaussian clouds in n dimensions, whose centres are about three deviations apart."""
    y = np.arange(t) % m
    return 2 * rng.standard_normal((m, n))[y] / n**0.5 + rng.standard_normal((t, n)), y


def ladder_regimes(seed: int) -> Regimes:
    """The rungs of `cvx2 bench --ladder`, and that of 40 points with each option."""
    for t in (5, 8, 12, 20, 40, 60, 100):
        yield f"ladder, {t} points", ladder(t, seed=seed), 1e-7
    plain = ladder(40, seed=seed)
    targets = np.where(plain.y[:, None] < 0, np.nan, plain.y[:, None] == np.arange(3))
    yield "softmax, 40 points", plain.replace(loss="softmax"), 1e-7
    yield "squared loss, 40 points", plain.replace(y=targets, loss="squared"), 1e-7
    yield "prior, 40 points", plain.replace(affinity=0.3 * neighbour_graph(plain, 7)), 1e-7


def unit_regimes(seed: int) -> Regimes:
    """Two clouds in four dimensions as they are, with a column in other units, and moved."""
    for t in (400, 1600):
        rng = np.random.default_rng(seed)
        y = rng.integers(0, 2, t)
        X = rng.standard_normal((t, 4))
        X[:, 0] += 2 * y - 1
        changes = {"plain": X, "an offset of 1e4": X + 1e4}
        changes |= {f"a column times 1e{n}": X * [1, 1, 1, 10**n] for n in (3, 5, 7)}
        for name, changed in changes.items():
            yield f"{t:,} points, {name}", problem((changed, y), raw=True), 0.1


def large_regimes(seed: int, folder: Path) -> Regimes:
    """Thousands of points, to a rough gap."""
    yield "mnist, 4,000 points", sample(4000, folder / "mnist.npz", seed), 0.1
    yield "clouds, 8,000 points", problem(blobs(np.random.default_rng(seed), 8000, 60)), 0.1


def real_regimes(seed: int, folder: Path) -> Regimes:
    """Samples of the paper's data."""
    for name, t, labelled, tol in (
        ("letter", 200, 100, 1e-7),
        ("mnist", 200, 100, 1e-7),
        ("mnist", 400, 200, 1e-7),
        ("coil", 1500, 100, 0.1),
        ("letter", 3000, 300, 0.1),
        ("mnist", 10_000, 5000, 0.1),
    ):
        found = sample(t, folder / f"{name}.npz", seed, labelled)
        yield f"{name}, {t:,} points, {labelled:,} labelled", found, tol


def regimes(seed: int) -> Regimes:
    """The grid itself, from seeds and scikit-learn's data."""
    rng = np.random.default_rng(seed)

    def bundled(name: str, t: int, classes: int | None = 2, standardise: bool = False) -> Data:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        rows = rng.permutation(len(y))[:t]
        return X[rows] / (X.std(axis=0) if standardise else 1), y[rows] % (classes or len(y))

    def moons(t: int) -> Data:
        return datasets.make_moons(t, noise=0.15, random_state=int(rng.integers(2**31)))

    for t, tol in ((12, 1e-7), (40, 1e-7), (100, 1e-7), (200, 1e-7), (400, 1e-3), (1000, 0.1)):
        yield f"digits, {t} points", problem(bundled("digits", t)), tol
    yield "digits, 200 points, roughly", problem(bundled("digits", 200)), 1e-2
    yield "all labelled", problem(bundled("digits", 150), 1.0), 1e-6
    yield "a tenth labelled", problem(bundled("digits", 200), 0.1), 1e-4
    yield "a twentieth labelled, 1,500 points", problem(bundled("digits", 1500), 0.05), 0.1
    yield "1 feature", problem(blobs(rng, 100, 1)), 1e-4
    yield "2 features, moons", problem(moons(150)), 1e-4
    yield "10 features, 2,000 points", problem(blobs(rng, 2000, 10)), 0.1
    yield "300 features", problem(blobs(rng, 150, 300)), 1e-6
    X, y = bundled("digits", 50)
    yield "every point three times", problem((np.tile(X, (3, 1)), np.tile(y, 3))), 1e-5
    yield (
        "3 binary features",
        problem(((X := rng.integers(2, size=(150, 3))), X[:, 0] ^ X[:, 1])),
        1e-4,
    )
    yield "all points equal", problem((np.ones((120, 2)), np.arange(120) % 2), raw=True), 1e-4
    yield "iris, unscaled", problem(bundled("iris", 100, None), raw=True), 1e-3
    yield "wine, unscaled", problem(bundled("wine", 100, None), raw=True), 1e-2
    yield "breast cancer, unscaled", problem(bundled("breast_cancer", 100), raw=True), 1e-2
    yield "breast cancer", problem(bundled("breast_cancer", 300, standardise=True)), 1e-3
    yield "narrow kernel", problem(bundled("digits", 150), width=10.0), 1e-5
    yield "usual kernel", problem(moons(300), width=1.0), 1e-2
    yield "wide kernel", problem(bundled("digits", 120), width=0.003), 1e-4
    yield "10 classes", problem(bundled("digits", 150, None)), 1e-5
    yield "25 classes", problem(blobs(rng, 150, 20, 25), 0.7), 1e-3
    for alpha in (1e-4, 1e-2, 1.0, 1e2):
        data = bundled("wine", 120, None, standardise=True)
        yield f"alpha = {alpha:g}", problem(data, alpha=alpha), 1e-4
    yield "gamma beta = 100", problem(bundled("digits", 150), beta=10, gamma=10), 1e-4
    yield "k = 3", problem(bundled("iris", 120, None), k=3), 1e-5


# Each takes a seed, and the folder of the paper's data.
SUITES: dict[str, Callable[[int, Path], Regimes]] = {
    "grid": lambda seed, _: regimes(seed),
    "ladder": lambda seed, _: ladder_regimes(seed),
    "units": lambda seed, _: unit_regimes(seed),
    "large": large_regimes,
    "real": real_regimes,
}
