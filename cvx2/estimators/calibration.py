"""Calibrating scores into log-probabilities, on rows that a model was not trained on.

Training fits nearly every label. So the training scores say little about how often a new row is
classified correctly, and a class weight has almost no loss to act on. The calibration and the
effect of class weights are therefore fitted on held-out rows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from cvx2.numerics.arrays import Array, Matrix
from cvx2.two_layer.prediction import Calibration, evidence, projections
from cvx2.two_layer.problem import Problem, TwoLayerSolution

_FOLDS = 5
_MOST_ROWS = 250  # only a few numbers are fitted, so a sample is enough


class HeldOut(NamedTuple):
    """How a problem's model does on held-out rows."""

    log_loss: float  # after calibration
    error: float
    calibration: Calibration


def held_out(
    problem: Problem, X: Matrix, solve: Callable[[Problem], TwoLayerSolution], seed: int
) -> HeldOut:
    """Cross-validate the problem's model, and fit the calibration of its scores.

    X has a row for each of the problem's points. Class weights multiply the probabilities.
    """
    loss = problem.second_loss
    rows, f, folds = _distinct_rows(problem, X, seed)
    y = problem.y[rows]
    m = problem.n_classes
    scores = np.zeros((len(rows), m))
    counted = np.zeros(len(rows), bool)
    for test in (folds == fold for fold in np.unique(folds)):
        train = rows[~test]
        if not problem.w[np.searchsorted(problem.labelled, train)].any():
            continue
        primal = solve(problem.subset(train).replace(sample_weight=f[~test], affinity=None)).primal
        Z = problem.data.matrix[rows[test]]
        codes = (Z[:, train] if problem.X is None else Z) @ primal.W
        # the codes of new rows then lie in the convex hull of the training codes
        if problem.affinity is not None or not loss.uses_prototypes:
            codes = projections(primal.H, codes)
        scores[test] = evidence(primal.H, primal.V, codes, loss)
        counted[test] = np.isin(y[test], y[~test])
    f = f * counted / f.mean()
    weighted = problem.class_weight is not None
    # The term x @ x / 2 below is a prior centred on this sharpness, and prevails if rows are few.
    usual = loss.usual_sharpness

    def cost(x: Array) -> float:
        logits = usual * math.exp(x[0]) * scores + weighted * x[1:]
        return float(x @ x / 2 - f @ log_softmax(logits, axis=1)[np.arange(len(y)), y])

    best = minimize(cost, np.zeros(1 + m), jac="3-point", bounds=[(-9, 9)] * (1 + m))
    offsets = np.zeros(m)
    if problem.class_weight is not None:
        offsets = best.x[1:] + np.log(problem.class_weight.clip(1e-30))
    error = float(f @ (scores.argmax(axis=1) != y) / (f.sum() or 1.0))
    return HeldOut(best.fun, error, Calibration(usual * math.exp(best.x[0]), offsets))


def _distinct_rows(problem: Problem, X: Matrix, seed: int) -> tuple[Array, Array, Array]:
    """A stratified sample of the labelled points, with each one's weight and fold.

    Copies of a row count as one, so that none is tested on its own copy.
    """
    labelled = problem.labelled
    keys = X[labelled] @ np.random.default_rng(seed).standard_normal(X.shape[1])
    pairs = np.column_stack([problem.y[labelled], keys.astype(np.float32)])
    _, first, copies = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    kept = np.linspace(0, len(first) - 1, min(len(first), _MOST_ROWS)).round().astype(int)
    f = np.bincount(copies.ravel(), problem.f[labelled])
    return labelled[first[kept]], f[kept], np.arange(len(kept)) % _FOLDS
