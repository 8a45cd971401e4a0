"""Two stripes, which k-means cuts across and convex clustering separates."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from cvx2 import plots
from cvx2.demos.base import Check, Demonstration, certificate, checked_noise, checked_size, slide
from cvx2.family.clustering.estimator import ConvexClustering
from cvx2.numerics.arrays import Array

_GOOD = 0.05
_TITLES = {"Conditional EM": "Logistic loss"}  # a figure has no room to explain an acronym


def _error(found: Array, truth: Array) -> float:
    """The share of points in the wrong cluster, under the better of the two namings."""
    wrong = float(np.mean(found != truth))
    return min(wrong, 1 - wrong)


def run(*, size: int = 60, noise: float = 0.06, alpha: float = 0.1, seed: int = 0) -> Demonstration:
    """Cluster two long parallel bands with k-means, and with each convex relaxation."""
    rng, size = np.random.default_rng(seed), checked_size(size, 4, 300)
    stripe = np.arange(size) * 2 // size
    across = stripe + checked_noise(noise) * rng.standard_normal(size)
    X = np.column_stack([rng.uniform(-2, 2, size), across])
    X = X[np.lexsort((X[:, 0], stripe))]
    shared: dict[str, Any] = {"alpha": alpha, "standardize": False, "random_state": seed}
    models: dict[str, Any] = {
        "k-means": KMeans(2, n_init=10, random_state=seed),
        "Large margin": ConvexClustering(**shared),
        "Conditional EM": ConvexClustering(loss="logistic", **shared),
    }

    claim = "The labelling that is easiest to learn follows the gap between the stripes."
    figure, axes = slide(claim, [3.2, 3.2, 3.2, 3.9], height=4.2)
    checks, facts = [], {}
    for ax, (name, model) in zip(axes, models.items(), strict=False):
        error = _error(model.fit(X).labels_, stripe)
        plots.decision_regions(model, X, model.labels_, ax=ax)
        ax.set_title(f"{_TITLES.get(name, name)}: {error:.0%} wrong")
        if name != "k-means":
            checks.append(Check(name, f"under {_GOOD:.0%} wrong", f"{error:.0%}", error < _GOOD))
            facts[f"{name}, relaxed"] = certificate(model.solution_)
            facts[f"{name}, rounded"] = f"{model.loss_:.6g}"
        else:
            facts[name] = f"{error:.0%} wrong"

    V = models["Large margin"].solution_.primal.V
    plots.kernel_matrix(V @ V.T, ax=axes[-1]).set_title("Large margin: the relaxed N")
    markers, names = axes[0].get_legend_handles_labels()
    names = [f"put in cluster {name}" for name in names]
    figure.legend(markers, names, loc="outside lower center", ncols=2, frameon=False)
    axes[-1].set_xlabel("points, by stripe and then from left to right")
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)
