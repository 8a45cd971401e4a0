"""The auto-encoder and the regressor, each beside the usual tool for its job."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import adjusted_rand_score, root_mean_squared_error
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV

from cvx2 import plots
from cvx2.demos.base import Check, Demonstration, Settings, certificate, slide
from cvx2.estimators import CVX2AutoEncoder, CVX2Regressor
from cvx2.numerics.arrays import Array

_FOUND = 0.8  # an adjusted Rand index: 1 is the true grouping, and 0 is chance
_MISSED = 0.3
_DIMENSIONS = 10
_NEW_POINTS = 600
_CLEARLY = 0.75


def cigar_points(size: int, noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Two long groups, 2 apart. They slant, so that scaling the columns does not reveal them."""
    groups = np.arange(size) % 2
    along = 3 * rng.standard_normal(size)
    across = 2 * groups - 1 + rng.normal(0, noise, size)
    return np.column_stack([along - across, along + across]) / 2**0.5, groups


def two_means(X: Array) -> Array:
    return KMeans(2, n_init=10, random_state=0).fit_predict(X)


def cigars(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Compare k-means on the points with k-means on the auto-encoder's codes for them."""
    X, groups = cigar_points(given.size, given.noise, rng)
    model = CVX2AutoEncoder(alpha=given.alpha, random_state=given.seed)
    found = {
        "k-means": two_means(X),
        "k-means on the auto-encoder's codes": two_means(model.fit_transform(X)),
        "A Gaussian mixture": GaussianMixture(2, n_init=20, init_params="random_from_data")
        .set_params(random_state=given.seed)
        .fit_predict(X),
    }
    claim = "k-means cuts across two parallel groups. The auto-encoder's codes part them."
    figure, axes = slide(claim, [3.9] * 3, height=4.6)
    scores = [adjusted_rand_score(groups, labels) for labels in found.values()]
    for ax, (name, labels), score in zip(axes, found.items(), scores, strict=True):
        ax.scatter(*X.T, c=np.array(plots.COLOURS)[labels], s=18)
        ax.set(
            title=name, xticks=[], yticks=[], aspect=1, xlabel=f"adjusted Rand index {score:z.2f}"
        )
    plain, ours, mixture = scores
    checks = [
        Check("k-means' index", f"below {_MISSED}", f"{plain:.2f}", plain < _MISSED),
        Check("the codes' index", f"above {_FOUND}", f"{ours:.2f}", ours > _FOUND),
    ]
    facts = {
        "a Gaussian mixture's": f"{mixture:.2f}; it is the true model of these points",
        "certificate": certificate(model.solution_),
    }
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def tuned_kernel_ridge() -> Any:
    """Kernel ridge regression with an RBF kernel, whose width and alpha are chosen on 5 folds."""
    grid = {"alpha": np.logspace(-4, 1, 6), "gamma": np.logspace(-3, 0, 7)}
    return GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error")


def direction(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Compare the regressor with kernel ridge on two targets.

    One saturates along a hidden direction u. The other is the product uv of two hidden directions.
    """
    X = rng.standard_normal((given.size + _NEW_POINTS, _DIMENSIONS))
    u, v = (X @ np.linalg.qr(rng.standard_normal((_DIMENSIONS, 2)))[0]).T
    train = slice(given.size)
    new = slice(given.size, None)
    ours = CVX2Regressor(alpha=given.alpha)
    models = {"kernel ridge": (tuned_kernel_ridge(), plots.ORANGE), "cvx2": (ours, plots.BLUE)}
    claim = "The regressor finds a hidden direction. On other smooth targets, kernel ridge wins."
    figure, axes = slide(claim, [5.8, 5.8])
    errors = []
    for ax, name, across, truth in zip(
        axes, ("tanh 2u", "uv"), (("u", u), ("uv", u * v)), (np.tanh(2 * u), u * v), strict=True
    ):
        y = truth[train] + rng.normal(0, given.noise, given.size)
        x = across[1][new]
        for label, (model, colour) in models.items():
            predicted = model.fit(X[train], y).predict(X[new])
            errors.append(root_mean_squared_error(truth[new], predicted))
            ax.scatter(x, predicted, s=7, color=colour, label=f"{label}: error {errors[-1]:.2f}")
        ax.plot(np.sort(x), truth[new][x.argsort()], color="black", linewidth=1, label="the truth")
        ax.set(title=f"y = {name}", xlabel=f"{across[0]}, which is hidden", ylabel="prediction")
        ax.legend(frameon=False, loc="upper left", markerscale=2)
    first = errors[1] / errors[0]
    second = errors[3] / errors[2]
    name = "error on tanh 2u, over kernel ridge's"
    checks = [Check(name, f"below {_CLEARLY}", f"{first:.2f}", first < _CLEARLY)]
    facts = {"error on uv, over kernel ridge's": f"{second:.2f}"}
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)
