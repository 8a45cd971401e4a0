"""The sibling models at work."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle
from scipy.linalg import orthogonal_procrustes
from scipy.spatial import procrustes
from sklearn.cluster import KMeans
from sklearn.datasets import make_s_curve
from sklearn.decomposition import PCA
from sklearn.metrics import f1_score

from cvx2 import plots
from cvx2.demos.base import Check, Demonstration, Settings, certificate, slide
from cvx2.family.baselines import regressors
from cvx2.family.clustering.estimator import ConvexClustering
from cvx2.family.least_squares.estimator import OutputKernelRidge
from cvx2.family.manifold.estimator import PartitionEmbedding
from cvx2.family.multilabel.estimator import OutputKernelClassifier
from cvx2.family.robust.estimator import RobustRegressor
from cvx2.numerics.arrays import Array
from cvx2.numerics.ball import Bracket

_SLOPE = 1.0
_NEAR = 0.2
_DISTANCES = 10.0 ** np.arange(1, 8)

_CENTRES = np.array([[0.0, 0.38], [-0.33, -0.25], [0.33, -0.25]])
_RADIUS = 0.56
_INKS = to_rgba_array([plots.BLUE, plots.ORANGE, plots.COLOURS[3]])[:, :3]
_SIDE = 160
_GOOD = 0.85

_MISFIT = 0.02

_FEW_WRONG = 0.05


def robust(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Fit y = x with a tenth of the points far off the line, then with one point at (d, -d^1.5)."""
    count = given.size // 10
    X = rng.uniform(-2, 2, (given.size, 1))
    y = _SLOPE * X[:, 0] + given.noise * rng.standard_normal(given.size)
    others = regressors()
    ours = RobustRegressor(alpha=given.alpha)
    models = {
        "ridge": (others["L2"], plots.RED, "-"),
        "Huber": (others["Huber"], plots.ORANGE, "--"),
        "talk's rounding": (RobustRegressor(alpha=given.alpha, rounding="refit"), plots.GREEN, "-"),
        "RobustRegressor": (ours, plots.BLUE, "--"),
    }
    claim = "One far point can drag a convex loss anywhere. A bounded loss stays on the line."
    figure, (left, right) = slide(claim, [6.2, 5.2])

    X_bad = X.copy()
    y_bad = y.copy()
    X_bad[:count, 0] = rng.normal(9, 0.6, count)
    y_bad[:count] = rng.normal(-8, 0.6, count)
    ends = np.array([[-2.5], [10.5]])
    for name, (model, colour, style) in models.items():
        left.plot(ends, model.fit(X_bad, y_bad).predict(ends), style, color=colour, label=name)
    dots = left.scatter(
        X_bad, y_bad, c=ours.inlier_weights_, cmap="Greys", vmin=0, vmax=1, edgecolors="k", zorder=3
    )
    figure.colorbar(dots, ax=left, label="inlier weight")
    left.set(title=f"{count} outliers among {given.size} points", xlabel="x", ylabel="y")
    left.legend(loc="upper left")
    slope = ours.coef_[0]
    rejected = int((~ours.inlier_mask_[:count]).sum())
    facts = {"bounded loss": f"{ours.solution_.lower_bound:.4g} <= optimum <= {ours.loss_:.4g}"}

    worst = {}
    for name, (model, colour, style) in models.items():
        fits = (model.fit(np.vstack([X, [d]]), np.append(y, -(d**1.5))) for d in _DISTANCES)
        errors = [abs(fit.coef_[0] - _SLOPE) for fit in fits]
        right.loglog(_DISTANCES, errors, style, marker="o", color=colour)
        worst[name] = max(errors)
    right.set(title="One point at $(d, -d^{1.5})$", xlabel="d", ylabel="error in the slope")

    drift = worst.pop("RobustRegressor")
    facts |= {f"worst error, {name}": f"{error:.3g}" for name, error in worst.items()}
    checks = [
        Check("slope", f"{_SLOPE:g} within {_NEAR}", f"{slope:.3f}", abs(slope - _SLOPE) < _NEAR),
        Check("outliers rejected", str(count), str(rejected), rejected == count),
        Check("worst error, one far point", f"below {_NEAR}", f"{drift:.3f}", drift < _NEAR),
    ]
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def _labels(X: Array) -> Array:
    return (np.linalg.norm(X[:, None] - _CENTRES, axis=2) < _RADIUS).astype(int)


def _mixed(Y: Array, strength: float) -> Array:
    """The colour of each label set, made by mixing its labels' colours as inks would mix."""
    return np.prod(1 - strength * Y[:, :, None] * (1 - _INKS), axis=1)


def multilabel(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Label each point with the discs that hold it, and train CSRL, LM-K and LS-K."""
    X = rng.uniform(-1, 1, (given.size, 2))
    Y = _labels(X)
    X += given.noise * rng.standard_normal(X.shape)
    grid = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, _SIDE)]), axis=-1).reshape(-1, 2)
    models = {
        "Large margin": OutputKernelClassifier(threshold="learned"),
        "Large margin, kernel on labels": OutputKernelClassifier(
            threshold="learned", output_kernel=(0.5, 0.5)
        ),
        "Least squares, kernel on labels": OutputKernelRidge(output_kernel=(0.5, 0.5)),
    }

    claim = "Overlapping labels can be learned from kernels on the inputs and on the label sets."
    figure, axes = slide(claim, [3.9] * 3, height=4.8)
    checks = []
    facts = {}
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        found = (
            model.set_params(alpha=given.alpha, kernel="rbf", standardize=False)
            .fit(X, Y)
            .predict(grid)
        )
        score = f1_score(_labels(grid), found, average="micro")
        picture = _mixed(found, 0.45).reshape(_SIDE, _SIDE, 3)
        ax.imshow(picture, extent=(-1, 1, -1, 1), origin="lower")
        ax.scatter(*X.T, c=_mixed(Y, 0.9), s=16, edgecolors="k", linewidths=0.4)
        for centre in _CENTRES:
            ax.add_patch(Circle(centre, _RADIUS, fill=False, linestyle="--"))
        ax.set(title=f"{name}\nF1 score {score:.2f} (1 is perfect)", xticks=[], yticks=[])
        ax.set(xlim=(-1, 1), ylim=(-1, 1))
        checks.append(Check(f"{name}: F1", f"above {_GOOD}", f"{score:.3f}", score > _GOOD))
        facts[name] = certificate(model.solution_)
    axes[1].set_xlabel("shaded: predicted labels;  dashed: true labels;  dots: training points")
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def manifold(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Embed an S-curve in the plane, and compare with the sheet's own coordinates."""
    X, along = make_s_curve(given.size, noise=given.noise, random_state=given.seed)
    truth = np.column_stack([along, X[:, 1]])
    model = PartitionEmbedding(alpha=given.alpha)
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
    errors = {}
    edges = solution.problem.edges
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
        Check("Procrustes error", f"below {_MISFIT}", f"{error:.4f}", error < _MISFIT),
        Check(
            "unrelaxed loss above the bound", f"by under {_MISFIT:.0%}", f"{gap:.2%}", gap < _MISFIT
        ),
    ]
    facts = {
        "relaxation": certificate(solution),
        "the projection's error": f"{errors['Linear projection']:.4f}",
    }
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)


def _error(found: Array, truth: Array) -> float:
    """The share of points in the wrong cluster, under the better of the two namings."""
    wrong = float(np.mean(found != truth))
    return min(wrong, 1 - wrong)


def clustering(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Cluster two long parallel bands with k-means, and with each convex relaxation."""
    stripe = np.arange(given.size) * 2 // given.size
    across = stripe + given.noise * rng.standard_normal(given.size)
    X = np.column_stack([rng.uniform(-2, 2, given.size), across])
    X = X[np.lexsort((X[:, 0], stripe))]
    shared: dict[str, Any] = {
        "alpha": given.alpha,
        "standardize": False,
        "random_state": given.seed,
    }
    models: dict[str, Any] = {
        "k-means": KMeans(2, n_init=10, random_state=given.seed),
        "Large margin": ConvexClustering(**shared),
        "Logistic loss": ConvexClustering(loss="logistic", **shared),
    }

    claim = "The labelling that is easiest to learn follows the gap between the stripes."
    figure, axes = slide(claim, [3.2, 3.2, 3.2, 3.9], height=4.2)
    checks = []
    facts = {}
    for ax, (name, model) in zip(axes, models.items(), strict=False):
        error = _error(model.fit(X).labels_, stripe)
        plots.decision_regions(model, X, model.labels_, ax=ax)
        ax.set_title(f"{name}: {error:.0%} wrong")
        if name != "k-means":
            checks.append(
                Check(name, f"under {_FEW_WRONG:.0%} wrong", f"{error:.0%}", error < _FEW_WRONG)
            )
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
