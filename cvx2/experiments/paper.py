"""Tables 1 and 2 of "Convex Two-Layer Modeling", and the talk's liver and vowel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cvx2 import baselines, fast
from cvx2.core.inputs import fit_inputs
from cvx2.core.solution import Solution
from cvx2.estimators import LOC2Classifier
from cvx2.estimators.convex import TOL
from cvx2.estimators.two_layer import neighbour_graph, suitable_gamma
from cvx2.experiments.protocol import Labeller, Learner, Protocol
from cvx2.experiments.table import ResultTable
from cvx2.numerics.arrays import Array
from cvx2.two_layer.problem import Problem

_Search = tuple[dict[str, Any], list[Any]]  # the usual parameters, and the grids

# These grids all assume that the rows have a mean squared norm of 1.
_ALPHA = {"alpha": (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01)}
_COST = {"C": (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0)}
_WIDTH = {"kernel_gamma": (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)}
_SMOOTHNESS = {"smoothness": (0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)}
_NEIGHBOURS = {"n_neighbors": (2, 4, 7, 15, 30)}
_RBF = {"kernel": "rbf", "kernel_gamma": 1.0}

PAPER_SETS = ("mnist", "usps", "letter", "coil", "cifar", "g241n")
TALK_SETS = ("liver", "vowel")
_QUICK_SHRINK = 4

_TABLE_1 = {
    "TJB2": (19.3, 53.2, 20.4, 30.6, 29.2, 26.3),
    "LOC2": (19.3, 13.9, 10.4, 18.0, 31.8, 41.6),
    "SVM1": (16.2, 11.6, 6.2, 16.9, 27.6, 27.1),
    "TSS1": (13.7, 11.1, 5.9, 17.5, 26.7, 25.1),
    "TSJ1": (14.6, 12.1, 5.6, 17.2, 26.6, 24.4),
    "CVX2": (9.2, 9.2, 5.1, 13.8, 26.5, 25.2),
}
_TABLE_2 = {
    "TJB2": (13.7, 46.6, 14.0, 45.0, 30.4, 22.4),
    "LOC2": (16.3, 9.7, 8.5, 12.8, 28.2, 40.4),
    "SVM1": (11.2, 10.7, 5.0, 15.6, 25.5, 22.9),
    "TSS1": (11.4, 11.3, 4.4, 14.9, 24.0, 23.7),
    "TSJ1": (12.3, 11.8, 4.8, 13.5, 23.9, 22.2),
    "CVX2": (8.8, 6.6, 3.8, 8.2, 22.8, 20.3),
}
_TALK = {"SVM1": (32.9, 19.0), "TSJ1": (30.0, 19.2), "TSS1": (29.4, 20.7), "CVX2": (25.8, 2.5)}

_OURS = "TSS1 and TSJ1 are our own implementations, and TJB2 is our reading of that method."
_WHOLE = "The error is on the rows outside the pool."
_WHOLE_SETS = ("usps", "coil", "g241n")
_WHOLE_ROWS = ("CVX2", "Spreading", "SVM-RBF", "CVX2+prior")
_UNLIKE = (
    "Not comparable with the talk's figures: it does not give its targets or its split sizes, and "
    "vowel has all 11 classes here."
)
_TRIAL = "A trial run on small splits, not comparable with any published figure."


class _Relaxation:
    """`CVX2Classifier`'s transduction, with each solve warm-started from the one before.

    The warm start is used only if the data are the same, because the multipliers for another kernel
    are a worse start than none.
    """

    def __init__(self) -> None:
        self.last: Solution | None = None
        self.data = np.empty(0)

    def __call__(
        self,
        X: Array,
        y: Array,
        *,
        alpha: float,
        tol: float,
        smoothness: float = 0.0,
        n_neighbors: int = 7,
        **kernel: Any,
    ) -> Array:
        inputs, Z = fit_inputs(X, center=True, scale=True, constant=True, **kernel)
        problem = (Problem if inputs.explicit else Problem.from_kernel)(
            Z, y, alpha=alpha, gamma=suitable_gamma(alpha, smoothness)
        )
        if smoothness:
            problem = problem.replace(affinity=smoothness * neighbour_graph(problem, n_neighbors))
        start = self.last if np.array_equal(Z, self.data) else None
        self.data = Z
        self.last = fast.solve(problem, tol=tol, warm_start=start, threads=1)
        return self.last.labels


def _local(X: Array, y: Array, *, alpha: float, codes: int, k: int, **parameters: Any) -> Array:
    """Label the rows with LOC2. `codes` is the number of disjoint codes for each class."""
    parameters |= {"alpha": alpha, "gamma": suitable_gamma(alpha), "k": k, "standardize": False}
    units = codes * k * int(y.max() + 1)
    return _transduce(LOC2Classifier, X, y, n_units=units, **parameters)


def _latent(X: Array, y: Array, *, codes: int, **parameters: Any) -> Array:
    units = codes * int(y.max() + 1)
    return _transduce(baselines.LatentClassClassifier, X, y, n_units=units, **parameters)


def _transduce(kind: type, X: Array, y: Array, **parameters: Any) -> Array:
    return kind(unlabelled=-1, **parameters).fit(X, y).transduction_


def _afresh(kind: type) -> Callable[[], Labeller]:
    return lambda: partial(_transduce, kind)


def learners(quick: bool) -> list[Learner]:
    """The methods, in the order of the tables' rows. With `quick`, no grid is searched."""
    linear = {"alpha": 0.1, "tol": TOL}
    prior = {"smoothness": 0.3, "n_neighbors": 7}
    rbf = linear | _RBF | {"alpha": 0.3}
    transductive: _Search = (
        {"C": 1.0, "unlabelled_weight": 1.0},
        [
            {"C": (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)},
            {"unlabelled_weight": (0.01, 0.1, 1.0, 10.0)},
        ],
    )
    local: _Search = (
        {"alpha": 0.1, "codes": 2, "k": 1, "n_starts": 3, "init": "classes", "tol": 0.03},
        [{"codes": (1, 2, 4, 8, 16)}, _ALPHA, {"k": (1, 2, 3)}, {"n_starts": (1, 3, 10)}],
    )
    latent: _Search = (
        {"alpha": 0.1, "codes": 2},
        [{"alpha": (1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001)}, {"codes": (1, 2, 4, 8, 16)}],
    )
    spreading = (
        {"kernel_gamma": 10.0, "alpha": 0.5},
        [{"kernel_gamma": (1.0, 3.0, 10.0, 30.0, 100.0), "alpha": (0.01, 0.1, 0.5, 0.9, 0.99)}],
    )
    svm = _afresh(baselines.SupervisedSVM)
    rows = [
        Learner("CVX2", _Relaxation, linear, [_ALPHA], 1),
        Learner("SVM1", svm, {"C": 3.0}, [_COST]),
        Learner("LOC2", lambda: _local, *local, 1),
        Learner("TSS1", _afresh(baselines.MultiSwitchSVM), *transductive, 1),
        Learner("TSJ1", _afresh(baselines.LabelSwitchingSVM), *transductive, 1),
        Learner("TJB2", lambda: _latent, *latent, 3),
        Learner("Spreading", _afresh(baselines.LabelSpreadingClassifier), *spreading),
        Learner("SVM-RBF", svm, _RBF | {"C": 10.0}, [_WIDTH | _COST]),
        Learner("CVX2-RBF", _Relaxation, rbf, [_WIDTH, _ALPHA], 2),
        Learner("CVX2+prior", _Relaxation, linear | prior, [_NEIGHBOURS, _SMOOTHNESS, _ALPHA], 2),
        Learner("CVX2-RBF+prior", _Relaxation, rbf | prior, [_WIDTH, _SMOOTHNESS, _ALPHA], 2),
    ]
    return [replace(row, grids=[]) for row in rows] if quick else rows


def tables(quick: bool) -> list[ResultTable]:
    """Table 1, Table 2, the talk's table, and the semi-supervised benchmark's own setting."""
    return [
        _table("table1", "Table 1", 100, PAPER_SETS, _TABLE_1, _OURS, quick),
        _table("table2", "Table 2", 200, PAPER_SETS, _TABLE_2, _OURS, quick),
        _table("talk", "Liver and vowel", 100, TALK_SETS, _TALK, _UNLIKE, quick),
        _table("whole", "Whole sets", 100, _WHOLE_SETS, {}, _WHOLE, quick),
    ]


def _table(
    name: str,
    title: str,
    size: int,
    datasets: Sequence[str],
    figures: Mapping[str, Sequence[float]],
    note: str,
    quick: bool,
) -> ResultTable:
    whole = name == "whole" and not quick
    protocol = Protocol(size=size, whole=whole)
    rows = [row for row in learners(quick) if name != "whole" or row.name in _WHOLE_ROWS]
    if quick:
        protocol = Protocol(
            size=size // _QUICK_SHRINK, n_folds=2, n_splits=2, preprocessing=["plain"]
        )
        figures = {}
        note = _TRIAL
    others = "all others" if whole else protocol.size
    return ResultTable(
        name=name,
        title=f"{title}: test error %, {protocol.size} labelled and {others} unlabelled",
        datasets=datasets,
        methods=[protocol.method(learner) for learner in rows],
        published={key: dict(zip(datasets, row, strict=True)) for key, row in figures.items()},
        note=note,
    )
