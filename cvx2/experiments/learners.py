"""The methods of the classification tables, and the parameters that each may choose from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from cvx2 import baselines, fast
from cvx2.core.inputs import fit_inputs
from cvx2.core.solution import Solution
from cvx2.core.solving import uninterrupted
from cvx2.estimators.convex import suitable_gamma
from cvx2.experiments.protocol import Labeller, Learner
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem

# All for rows of mean squared norm 1.
ALPHAS = (0.03, 0.1, 0.3, 1.0)
COSTS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


class _Relaxation:
    """`CVX2Classifier`'s transduction, with each solve started from the one before."""

    def __init__(self) -> None:
        self.last: Solution | None = None

    def __call__(self, X: Array, y: Array, *, alpha: float, tol: float, **kernel: Any) -> Array:
        inputs, Z = fit_inputs(X, center=True, scale=True, constant=True, **kernel)
        problem = (Problem if inputs.explicit else Problem.from_kernel)(
            Z, y, alpha=alpha, gamma=suitable_gamma(alpha)
        )
        self.last = uninterrupted(fast.solve(problem, tol=tol, warm_start=self.last))
        return self.last.labels


def _local(X: Array, y: Array, *, alpha: float, **parameters: Any) -> Array:
    return _transduce(
        baselines.LOC2Classifier, X, y, alpha=alpha, gamma=suitable_gamma(alpha), **parameters
    )


def _transduce(kind: type, X: Array, y: Array, **parameters: Any) -> Array:
    return kind(unlabelled=-1, **parameters).fit(X, y).transduction_


def _afresh(kind: type) -> Callable[[], Labeller]:
    return lambda: partial(_transduce, kind)


def learners(quick: bool) -> list[Learner]:
    """In the order of the tables' rows. With `quick`, every grid is cut to its middle."""
    transductive: dict[str, Any] = {
        "usual": {"C": 1.0, "unlabelled_weight": 1.0},
        "grid": {"C": (0.1, 1.0, 10.0, 100.0), "unlabelled_weight": (0.1, 1.0)},
        "priority": 2,
    }
    rows = [
        Learner(
            name="CVX2",
            start=_Relaxation,
            usual={"alpha": 0.1, "tol": 0.1},
            grid={"alpha": ALPHAS},
        ),
        Learner(
            name="SVM1",
            start=_afresh(baselines.SupervisedSVM),
            usual={"C": 3.0},
            grid={"C": COSTS},
        ),
        Learner(
            name="LOC2",
            start=lambda: _local,
            usual={"alpha": 0.1, "n_starts": 2, "tol": 0.03},
            grid={"alpha": ALPHAS},
            priority=3,
        ),
        Learner(name="TSS1", start=_afresh(baselines.MultiSwitchSVM), **transductive),
        Learner(name="TSJ1", start=_afresh(baselines.LabelSwitchingSVM), **transductive),
        Learner(
            name="Spreading",
            start=_afresh(baselines.LabelSpreadingClassifier),
            usual={"kernel_gamma": 10.0, "alpha": 0.5},
            grid={"kernel_gamma": (3.0, 10.0, 30.0), "alpha": (0.1, 0.5, 0.9)},
            priority=1,
        ),
        Learner(
            name="SVM-RBF",
            start=_afresh(baselines.SupervisedSVM),
            usual={"kernel": "rbf", "kernel_gamma": 1.0, "C": 10.0},
            grid={"kernel_gamma": (0.1, 0.3, 1.0, 3.0), "C": (0.3, 1.0, 3.0, 10.0, 100.0)},
            priority=1,
        ),
        Learner(
            name="CVX2-RBF",
            start=_Relaxation,
            usual={"kernel": "rbf", "kernel_gamma": 1.0, "alpha": 0.3, "tol": 0.1},
            grid={"alpha": (0.1, 0.3, 1.0)},
            priority=4,
        ),
    ]
    return [_trimmed(row) for row in rows] if quick else rows


def _trimmed(learner: Learner) -> Learner:
    grid = {name: [values[len(values) // 2]] for name, values in learner.grid.items()}
    return replace(learner, grid=grid)
