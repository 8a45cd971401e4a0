"""xor, boxes, interval and rings: the decision regions of one layer and of two."""

import numpy as np

from cvx2 import plots
from cvx2.baselines import SupervisedSVM
from cvx2.core.inputs import fit_inputs
from cvx2.demos.base import SHAPES, Check, Demonstration, Settings, certificate, slide
from cvx2.estimators import LOC2Classifier
from cvx2.numerics.arrays import Array
from cvx2.two_layer.prediction import Predictor
from cvx2.two_layer.problem import Problem

_NEW_POINTS = 1800
# How far the model's error may exceed the true rule's, since it has seen only a sample.
_ALLOWANCE = 0.05
_LEVEL = 0.03  # two errors that differ by less than this count as equal
_TOL = 0.03


def run(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Train on `size` points, half of them labelled, and test on new ones."""
    shape = SHAPES[given.name]
    X, classes = shape.sample(given.size, given.noise, rng)
    y = np.where(np.arange(given.size) < given.size // 2, classes, -1)
    X_new, y_new = shape.sample(_NEW_POINTS, given.noise, rng)

    inputs, Z = fit_inputs(X, center=True, scale=True, constant=True)
    solution = given.solve(Problem(Z, y, **given.weights), _TOL)
    predictor = Predictor(inputs, solution.primal)
    units = given.k * max(8, 2 * shape.parts)
    local = LOC2Classifier(
        **given.weights, gamma=1.0, n_units=units, standardize=False, random_state=given.seed
    )
    models = {
        "Linear SVM": SupervisedSVM().fit(X, y).predict,
        "LOC2": local.fit(X, y).predict,
        "CVX2": lambda rows: predictor.scores(rows).argmax(axis=1),
    }
    errors = {key: float((predict(X_new) != y_new).mean()) for key, predict in models.items()}
    line = best_line_error(X_new, y_new)
    ideal = float((shape.rule(X_new) != y_new).mean())

    claim = f"No line separates {shape.title}. Two layers do, trained as one convex problem."
    figure, axes = slide(claim, [3.3, 3.3, 3.3, 3.3], height=4.4)
    kinds = ("One layer", "Two layers, best of 10 local searches", "Two layers, convex")
    for ax, kind, (key, predict) in zip(axes, kinds, models.items(), strict=False):
        plots.decision_regions(predict, X, y, ax=ax)
        ax.set(title=kind, xticks=[], yticks=[], box_aspect=1)
        ax.set_xlabel(f"{errors[key]:.1%} error on new points", fontsize=12)
    markers, names = axes[0].get_legend_handles_labels()
    names = [name if name == "unlabelled" else f"class {name}" for name in names]
    figure.legend(markers, names, loc="outside lower center", ncols=3, frameon=False, fontsize=12)
    plots.latent_kernel(solution, np.char.add("class ", classes.astype(str)), ax=axes[3])
    axes[3].set(title="The convex model's latent kernel N", yticks=[])
    verdict = "clearly worse" if errors["LOC2"] > errors["CVX2"] + _LEVEL else "little or no worse"
    return Demonstration(
        claim=claim,
        checks=[
            Check(
                "one layer's error (linear SVM)",
                f">= {line:.1%}, the best line's",
                f"{errors['Linear SVM']:.1%}",
                errors["Linear SVM"] >= line > errors["CVX2"],
            ),
            Check(
                "the convex model's error",
                f"within {100 * _ALLOWANCE:g} points of {ideal:.1%}, the true rule's",
                f"{errors['CVX2']:.1%}",
                errors["CVX2"] <= ideal + _ALLOWANCE,
            ),
        ],
        facts={
            "local search's error": f"{errors['LOC2']:.1%}, which is {verdict}",
            "certificate": certificate(solution),
        },
        figure=figure,
    )


def best_line_error(X: Array, y: Array) -> float:
    """The least error that any line makes on these points, trying each whole degree of angle."""
    angles = np.radians(np.arange(360))
    ranked = y[np.argsort(X @ [np.cos(angles), np.sin(angles)], axis=0)]
    # Start by predicting 1 for every point, and switch them to 0 one by one along the direction.
    changes = np.cumsum(2 * ranked - 1, axis=0)
    return float(((y == 0).sum() + min(0, changes.min())) / len(y))
