"""The paper's MNIST task, {1, 9} against {4, 8}, on scikit-learn's bundled 8 x 8 digits.

Those are from "Optical Recognition of Handwritten Digits" (Alpaydin and Kaynak, UCI repository).
"""

from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from cvx2 import plots
from cvx2.baselines.library import SVM_COSTS
from cvx2.core.inputs import fit_inputs
from cvx2.demos.base import Check, Demonstration, Settings, certificate, slide
from cvx2.estimators import LabelledKFold
from cvx2.numerics.arrays import Array
from cvx2.two_layer.prediction import Predictor
from cvx2.two_layer.problem import Problem

_DIGITS = (1, 9, 4, 8)  # the first two digits form class 0, and the others class 1
_SHOWN = 8  # new images of each class
_LEAST_MATCHED = 0.85


def run(given: Settings, rng: np.random.Generator) -> Demonstration:
    """Train on `size` images, half of them labelled, and test on the rest. Pixels span 0 to 1."""
    pixels, digit = _images(given.noise, rng)
    classes = np.isin(digit, _DIGITS[2:]).astype(int)
    labelled = given.size // 2
    y = np.where(np.arange(given.size) < labelled, classes[: given.size], -1)

    inputs, Z = fit_inputs(pixels[: given.size], center=True, scale=True, constant=True)
    solution = given.solve(Problem(Z, y, **given.weights), 1e-2)
    chosen = Predictor(inputs, solution.primal).prototypes(pixels[given.size :])
    error = float((solution.labels[chosen] != classes[given.size :]).mean())
    svm = GridSearchCV(SVC(kernel="linear"), {"C": SVM_COSTS}, cv=LabelledKFold())
    svm.fit(Z[:labelled], y[:labelled])
    svm_error = 1 - svm.score(inputs.transform(pixels[given.size :]), classes[given.size :])
    matched = float((digit[chosen] == digit[given.size :]).mean())
    # What a prototype drawn at random from the right class would score.
    shares = (
        np.bincount(digit[: given.size], minlength=10)[digit]
        / np.bincount(classes[: given.size])[classes]
    )
    chance = float(shares[given.size :].mean())

    claim = "Told only {1, 9} from {4, 8}, the latent layer tells all four digits apart."
    figure, (left, right) = slide(claim, [5.0, 7.4], height=5.0)
    places = [_DIGITS.index(value) for value in digit[: given.size]]
    plots.latent_kernel(solution, places, ax=left)
    left.set(xticklabels=_DIGITS, yticklabels=_DIGITS, title="The latent kernel N")
    left.set_xlabel("training images by digit, which the model is not told", fontsize=11)
    _draw_prototypes(right, pixels[given.size :], classes[given.size :], pixels[chosen])
    right.set_xlabel(
        f"error on {len(chosen)} new images: two layers {error:.1%}, one {svm_error:.1%}",
        fontsize=11,
    )
    return Demonstration(
        claim=claim,
        checks=[
            Check(
                "prototype is the same digit",
                f">= {_LEAST_MATCHED:.0%}; the class alone gives {chance:.0%}",
                f"{matched:.1%}",
                matched >= _LEAST_MATCHED,
            )
        ],
        facts={
            f"error on {len(chosen)} new images": f"two layers {error:.1%}, linear SVM "
            f"{svm_error:.1%} (its C cross-validated)",
            "certificate": certificate(solution),
        },
        figure=figure,
    )


def _images(noise: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """The images and their digits, in random order within each digit.

    The four digits alternate, so that the first rows always include all of them.
    """
    pixels, digit = load_digits(return_X_y=True)
    groups = [rng.permutation(np.flatnonzero(digit == value)) for value in _DIGITS]
    rows = np.ravel(list(zip(*groups, strict=False)))
    return pixels[rows] / 16 + noise * rng.standard_normal((len(rows), 64)), digit[rows]


def _draw_prototypes(ax: Any, new: Array, classes: Array, prototypes: Array) -> None:
    shown = [np.flatnonzero(classes == c)[:_SHOWN] for c in (0, 1)]
    lines = [part[rows] for rows in shown for part in (new, prototypes)]
    plots.images(np.concatenate(lines), (8, 8), columns=_SHOWN, ax=ax)
    ax.set_yticks(range(4), ["new", "prototype"] * 2, fontsize=11)
    ax.axhline(1.5, color="0.6", linewidth=0.8)
    ax.set_title("A new image takes the class of a training image, its prototype")
