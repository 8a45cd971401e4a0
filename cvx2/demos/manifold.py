"""An S-shaped sheet, unrolled."""

from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.spatial import procrustes
from sklearn.datasets import make_s_curve
from sklearn.decomposition import PCA

from cvx2.demos.base import Check, Demonstration, certificate, checked_noise, checked_size, slide
from cvx2.family.manifold.estimator import PartitionEmbedding
from cvx2.numerics.bracket import Bracket

_NEAR = 0.02


def run(
    *, size: int = 200, noise: float = 0.0, alpha: float = 1e-4, seed: int = 0
) -> Demonstration:
    """Embed an S-curve in the plane, and compare with the sheet's own coordinates."""
    size, noise = checked_size(size, 20, 600), checked_noise(noise)
    X, along = make_s_curve(size, noise=noise, random_state=seed)
    truth = np.column_stack([along, X[:, 1]])
    model = PartitionEmbedding(alpha=alpha)
    embeddings = {
        "PartitionEmbedding": model.fit_transform(X),
        "Linear projection": PCA(2).fit_transform(X),
    }

    claim = "Spreading the points, with neighbours' distances held, unrolls the sheet."
    figure, (space, *axes) = slide(claim, [3.4, 5.6, 3.2])
    figure.delaxes(space)
    space = figure.add_subplot(space.get_subplotspec(), projection="3d")
    space.scatter(*X.T, c=along, s=14, depthshade=False)
    space.view_init(elev=10, azim=-72)
    space.set(title="The points", xticks=[], yticks=[], zticks=[])

    solution: Any = model.solution_
    errors, edges = {}, solution.problem.edges
    for ax, (name, V) in zip(axes, embeddings.items(), strict=True):
        errors[name] = procrustes(truth, V)[2]
        V = V @ orthogonal_procrustes(V, truth - truth.mean(axis=0))[0]
        ax.plot(*V[edges].T, color="0.8", linewidth=0.5)
        ax.scatter(*V.T, c=along, s=14, zorder=3)
        ax.set_aspect("equal", adjustable="datalim")
        ax.set(title=f"{name}: error {errors[name]:.2g}", xticks=[], yticks=[])
    axes[0].set_xlabel("grey: the neighbour graph;  error: misfit to the true sheet")

    error = errors["PartitionEmbedding"]
    gap = Bracket(solution.lower_bound, model.loss_).gap
    checks = [
        Check("Procrustes error", f"below {_NEAR}", f"{error:.4f}", error < _NEAR),
        Check("unrelaxed loss above the bound", f"by under {_NEAR:.0%}", f"{gap:.2%}", gap < _NEAR),
    ]
    facts = {
        "relaxation": certificate(solution),
        "PCA's error": f"{errors['Linear projection']:.4f}",
    }
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)
