"""Three overlapping labels in the plane, learned with and without an output kernel."""

import numpy as np
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle
from sklearn.metrics import f1_score

from cvx2 import plots
from cvx2.demos.base import Check, Demonstration, certificate, checked_noise, checked_size, slide
from cvx2.family.least_squares.estimator import OutputKernelRidge
from cvx2.family.multilabel.estimator import OutputKernelClassifier
from cvx2.numerics.arrays import Array

_TITLES = {
    "CSRL": "Large margin",
    "LM-K": "Large margin, kernel on labels",
    "LS-K": "Least squares, kernel on labels",
}
_CENTRES, _RADIUS = np.array([[0.0, 0.38], [-0.33, -0.25], [0.33, -0.25]]), 0.56
_INKS = to_rgba_array([plots.BLUE, plots.ORANGE, plots.COLOURS[3]])[:, :3]
_SIDE, _GOOD = 160, 0.85


def _labels(X: Array) -> Array:
    return (np.linalg.norm(X[:, None] - _CENTRES, axis=2) < _RADIUS).astype(int)


def _mixed(Y: Array, strength: float) -> Array:
    """The colour of each label set: its labels' inks, printed over one another."""
    return np.prod(1 - strength * Y[:, :, None] * (1 - _INKS), axis=1)


def run(
    *, size: int = 200, noise: float = 0.02, alpha: float = 0.1, seed: int = 0
) -> Demonstration:
    """Label each point with the discs that hold it, and train CSRL, LM-K and LS-K."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (checked_size(size, 10, 2000), 2))
    Y = _labels(X)
    X += checked_noise(noise) * rng.standard_normal(X.shape)
    grid = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, _SIDE)]), axis=-1).reshape(-1, 2)
    models = {
        "CSRL": OutputKernelClassifier(threshold="learned"),
        "LM-K": OutputKernelClassifier(threshold="learned", output_kernel=(0.5, 0.5)),
        "LS-K": OutputKernelRidge(output_kernel=(0.5, 0.5)),
    }

    claim = "Overlapping labels can be learned from kernels on the inputs and on the label sets."
    figure, axes = slide(claim, [3.9] * 3, height=4.8)
    checks, facts = [], {}
    for ax, (name, model) in zip(axes, models.items(), strict=True):
        found = (
            model.set_params(alpha=alpha, kernel="rbf", standardize=False).fit(X, Y).predict(grid)
        )
        score = f1_score(_labels(grid), found, average="micro")
        picture = _mixed(found, 0.45).reshape(_SIDE, _SIDE, 3)
        ax.imshow(picture, extent=(-1, 1, -1, 1), origin="lower")
        ax.scatter(*X.T, c=_mixed(Y, 0.9), s=16, edgecolors="k", linewidths=0.4)
        for centre in _CENTRES:
            ax.add_patch(Circle(centre, _RADIUS, fill=False, linestyle="--"))
        ax.set(title=f"{_TITLES[name]}\nF1 score {score:.2f} (1 is perfect)", xticks=[], yticks=[])
        ax.set(xlim=(-1, 1), ylim=(-1, 1))
        checks.append(Check(f"{name}'s micro-F1", f"above {_GOOD}", f"{score:.3f}", score > _GOOD))
        facts[name] = certificate(model.solution_)
    axes[1].set_xlabel("shaded: predicted labels;  dashed: true labels;  dots: training points")
    return Demonstration(claim=claim, checks=checks, facts=facts, figure=figure)
