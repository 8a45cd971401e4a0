"""How each named instance is made, and what makes it hard.

Real data comes with scikit-learn, from the UCI repository: iris (R. A. Fisher), wine (M. Forina
and others), breast cancer (W. Wolberg, W. N. Street and O. Mangasarian) and digits (E. Alpaydin
and C. Kaynak). The labels are theirs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cvx2.core import limits
from cvx2.core.errors import InputError
from cvx2.core.validation import positive_integer
from cvx2.numerics.arrays import Array
from cvx2.testing.sampling import MODELS, sibling
from cvx2.two_layer.problem import Problem

_Data = tuple[Array, Array]


class Recipe(NamedTuple):
    note: str
    build: Callable[[], Any]
    model: str = "two-layer"


def _problem(data: _Data, **settings: Any) -> Problem:
    X, y = data
    return Problem(X, y, **{"n_classes": max(2, y.max() + 1)} | settings)


def _prepared(X: Array, y: Array, seed: int, labelled: float = 0.5) -> _Data:
    """Centred, of mean square norm 1, with a constant, shuffled, and partly unlabelled.

    Entries are multiples of 1/256, which survive any text format and compress well.
    """
    generator = np.random.default_rng(seed)
    X = X - X.mean(axis=0)
    X = np.round(256 * X / np.sqrt((X**2).sum(axis=1).mean())) / 256 + 0.0
    y = y.copy()
    for c in np.unique(y):
        members = generator.permutation(np.flatnonzero(y == c))
        y[members[int(np.ceil(labelled * len(members))) :]] = -1
    order = generator.permutation(len(y))
    return np.column_stack([X, np.ones(len(X))])[order], y[order]


def _blobs(t: int, seed: int, m: int = 2, n: int = 2, labelled: float = 0.5) -> _Data:
    generator, y = np.random.default_rng(seed), np.arange(t) % m
    X = generator.standard_normal((m, n))[y] + 0.7 * generator.standard_normal((t, n))
    return _prepared(X, y, seed, labelled)


def _xor(t: int, seed: int) -> _Data:
    corners = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1]])[np.arange(t) % 4]
    X = corners + 0.3 * np.random.default_rng(seed).standard_normal((t, 2))
    return _prepared(X, np.arange(t) % 2, seed)


def _rings(t: int, seed: int) -> _Data:
    generator, y = np.random.default_rng(seed), np.arange(t) % 2
    angle = generator.uniform(0, 2 * np.pi, t)
    radius = 1 + y + 0.1 * generator.standard_normal(t)
    return _prepared(radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y, seed)


def _bundled(name: str, t: int, seed: int, classes: tuple[int, ...] | None = None) -> _Data:
    from sklearn import datasets

    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    pool = np.flatnonzero(np.isin(y, classes or y))
    chosen = np.random.default_rng(seed).choice(pool, t, replace=False)
    X = X[chosen] if name == "digits" else X[chosen] / X.std(axis=0)
    return _prepared(X, np.unique(y[chosen], return_inverse=True)[1], seed)


def _changed(data: _Data, X: Any = None, y: Any = None) -> _Data:
    """The data after a function of X, or of y."""
    return X(data[0]) if X else data[0], np.asarray(y(data[1])) if y else data[1]


def _rbf(data: _Data, width: float) -> Problem:
    X, y = data
    K = np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / (2 * width**2))
    return Problem.from_kernel(K, y)


def _linear(data: _Data) -> Problem:
    return Problem.from_kernel(data[0] @ data[0].T, data[1])


def ladder(t: int, *, seed: int = 0) -> Problem:
    """t points of eight features in three overlapping classes, half of them labelled."""
    limits.require(positive_integer("t", t), "points", limits.LADDER_POINTS, "use fewer")
    if t < 3:
        raise InputError(f"a rung of the ladder has at least 3 points, got {t}")
    return _problem(_blobs(t, seed, m=3, n=7))


def _sibling(model: str, note: str) -> Recipe:
    def build() -> Any:
        X, y = _blobs(10, 28, m=3, labelled=1)
        return sibling(model, X, y, 0.3)

    return Recipe(note, build, model)


_CORNERS = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([0, 0, 1, 1])

# From `python -m benchmarks.power --search`: twice X's columns, y, and (alpha, beta, gamma, m).
_SHARP = {
    "alpha-high": (
        [[-4, -3, 4, -2, -1, -4], [1, -3, -2, 3, -2, 0], [0, -1, 0, 1, 1, -1]],
        (1.2, 0.011, 0.9, 2),
    ),
    "alpha-low": (
        [[-4, -3, 2, -2, -1, -4], [2, -1, -2, 3, -1, 0], [0, 1, 0, 1, 1, -1]],
        (0.73, 0.044, 0.84, 2),
    ),
    "beta-high": (
        [[-2, -4, -1, 3, 4, -2], [-2, -4, -3, -1, -1, 4], [0, 1, 0, 1, -1, -1]],
        (2.1, 1.0, 0.92, 2),
    ),
    "beta-low": (
        [[-2, -4, -4, 3, -1, 2], [-2, -4, -3, 1, -1, 4], [1, 1, 0, 1, 0, -1]],
        (3.5, 0.97, 0.46, 2),
    ),
    "gamma-high": (
        [[-2, -4, -1, 3, 1, -3], [-4, -4, -3, 1, 0, 4], [0, 1, 0, 0, -1, -1]],
        (3.1, 1.2, 1.0, 2),
    ),
    "gamma-low": (
        [[-2, -4, -2, 3, 4, 1], [-4, -4, -3, 1, -3, 4], [0, 1, 0, 1, -1, -1]],
        (1.9, 1.1, 0.91, 2),
    ),
    "classes-forgotten": (
        [[-4, 4, 4, -2, -1, -1], [2, 3, -2, 3, -2, -4], [0, 1, 0, 1, 1, -1]],
        (1.2, 1.2, 3.0, 6),
    ),
}


def _sharp(name: str) -> Recipe:
    (*columns, y), (alpha, beta, gamma, m) = _SHARP[name]
    data, (weight, _, side) = (np.transpose(columns) / 2, np.array(y)), name.partition("-")
    fault = "four absent classes are left out" if m > 2 else f"{weight} is a tenth too {side}"
    return Recipe(
        f"N moves far if {fault}",
        lambda: _problem(data, alpha=alpha, beta=beta, gamma=gamma, n_classes=m),
    )


RECIPES = {
    "xor-4": Recipe("no linear rule fits the four corners", lambda: _problem(_CORNERS)),
    "zero-features-5": Recipe(
        "X = 0, so K has rank 0",
        lambda: _problem((np.zeros((5, 2)), np.array([0, -1, 1, 1, 0])), beta=0.5, gamma=2),
    ),
    "conflict-6": Recipe(
        "equal points have different labels",
        lambda: _problem(
            _changed(_blobs(6, 1), lambda X: X[[0, 0, 1, 1, 2, 2]], lambda _: [0, 1, 1, 0, 0, -1])
        ),
    ),
    "one-label-6": Recipe(
        "one labelled point; the optimal N has rank 1",
        lambda: _problem(_changed(_blobs(6, 2), y=lambda _: [-1, -1, -1, 0, -1, -1])),
    ),
    "orthogonal-6": Recipe(
        "X = I, so no two points share a feature",
        lambda: _problem((np.eye(6), np.array([0, 1, -1, 2, 0, -1])), alpha=0.5, gamma=3),
    ),
    **{f"{name}-6": _sharp(name) for name in _SHARP},
    "absent-class-8": Recipe(
        "two of the four classes have no point, and still count",
        lambda: _problem(
            _changed(_blobs(8, 3, labelled=0.7), y=lambda y: y + (y > 0)), n_classes=4
        ),
    ),
    "duplicates-8": Recipe(
        "every point comes twice, so the multipliers are not unique",
        lambda: _problem(_changed(_blobs(8, 4), lambda X: X[np.arange(8) // 2]), beta=0.5),
    ),
    "collinear-8": Recipe(
        "X has three columns and rank 1",
        lambda: _problem(_changed(_blobs(8, 5), lambda X: np.outer(X[:, 0], [1, -2, 0.5]))),
    ),
    "unlabelled-first-8": Recipe(
        "the unlabelled rows come first",
        lambda: _problem(
            _changed(_blobs(8, 6, labelled=1), y=lambda y: np.where(np.arange(8) < 4, -1, y))
        ),
    ),
    "binding-8": Recipe(
        "gamma beta is large, so N >= 0 binds",
        lambda: _problem(_blobs(8, 7), beta=3, gamma=10),
    ),
    "large-X-8": Recipe(
        "entries of X near 1,000",
        lambda: _problem(_changed(_blobs(8, 8, n=3), lambda X: 1024 * X), alpha=1),
    ),
    "small-X-8": Recipe(
        "entries of X near 0.001",
        lambda: _problem(_changed(_blobs(8, 9), lambda X: X / 1024), alpha=0.01, beta=0.25),
    ),
    "mixed-scales-10": Recipe(
        "the columns of X span five orders of magnitude",
        lambda: _problem(_changed(_blobs(10, 10, n=3), lambda X: X * [256, 1, 1 / 512, 1])),
    ),
    "small-optimum-10": Recipe(
        "the optimum is near 0.003, so an absolute tolerance stops too soon",
        lambda: _problem(_blobs(10, 11), alpha=0.01, beta=0.01, gamma=0.01),
    ),
    "large-weights-10": Recipe(
        "alpha = beta = gamma = 100",
        lambda: _problem(_blobs(10, 12), alpha=100, beta=100, gamma=100),
    ),
    "wide-10": Recipe("more features than points", lambda: _problem(_blobs(10, 13, n=30))),
    "singular-kernel-10": Recipe("a kernel of rank 3, and no X", lambda: _linear(_blobs(10, 14))),
    "three-classes-k2-12": Recipe(
        "three classes, k = 2, and no weight equal to 1",
        lambda: _problem(_blobs(12, 15, m=3, n=3), alpha=0.2, beta=1.5, gamma=0.5, k=2),
    ),
    "k5-12": Recipe(
        "k = 5 divides alpha and beta", lambda: _problem(_blobs(12, 16), alpha=1, beta=2, k=5)
    ),
    "all-labelled-12": Recipe(
        "no unlabelled point, and classes that overlap",
        lambda: _problem(_blobs(12, 17, m=3, labelled=1), gamma=4),
    ),
    "rbf-rings-16": Recipe(
        "an ill-conditioned kernel of full rank, and no X", lambda: _rbf(_rings(16, 18), 1.0)
    ),
    "iris-20": Recipe(
        "three classes, two of them close", lambda: _problem(_bundled("iris", 20, 19))
    ),
    "wine-30": Recipe(
        "three classes and k = 2",
        lambda: _problem(_bundled("wine", 30, 20), alpha=0.2, gamma=0.5, k=2),
    ),
    "xor-40": Recipe(
        "points in a plane, so many margins tie; N >= 0 binds",
        lambda: _problem(_xor(40, 21), beta=10, gamma=3),
    ),
    "cancer-40": Recipe(
        "thirty strongly correlated features", lambda: _problem(_bundled("breast_cancer", 40, 22))
    ),
    "rings-60": Recipe(
        "concentric classes, which only the constant feature separates",
        lambda: _problem(_rings(60, 23)),
    ),
    "ten-digits-100": Recipe(
        "ten classes, with five labels or so each", lambda: _problem(_bundled("digits", 100, 24))
    ),
    "small-alpha-100": Recipe(
        "alpha = 0.01, which conditions the first layer badly",
        lambda: _problem(_bundled("wine", 100, 25), alpha=0.01),
    ),
    "digits-200": Recipe(
        "the paper's size: 60,000 inequalities",
        lambda: _problem(_bundled("digits", 200, 26, (4, 9))),
    ),
    "xor-200": Recipe(
        "the paper's size with points in a plane: many margins tie",
        lambda: _problem(_xor(200, 27), alpha=1, beta=3),
    ),
} | {
    f"{model}-10": _sibling(model, "three overlapping clusters in the plane")
    for model in MODELS[1:]
}
