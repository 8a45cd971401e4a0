"""Choosing alpha by cross-validation along a warm-started path."""

import warnings
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_consistent_length

from cvx2.core.errors import InputError
from cvx2.core.solving import run, uninterrupted
from cvx2.core.status import Callback, Monitor
from cvx2.core.validation import positive_number
from cvx2.estimators.convex import RelaxedClassifier, path_weights
from cvx2.estimators.folds import held_out_rows
from cvx2.estimators.parameters import parameters
from cvx2.estimators.two_layer import Training
from cvx2.numerics.arrays import Array
from cvx2.two_layer.prediction import prototypes
from cvx2.two_layer.problem import Problem

ALPHAS = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
_USUAL_ALPHA = 0.1  # ties go to the value nearest to this


@parameters
class CVX2ClassifierCV(RelaxedClassifier):
    """`CVX2Classifier` with alpha chosen by cross-validation over the labelled rows.

    A fold hides its rows' labels and keeps the rows, so all folds share one factorisation.
    Each fold walks down the alphas, starting every solve from the last.

    Parameters
    ----------
    alphas : sequence of floats
    gamma : float or "auto"
        "auto" is max(1, 3 alpha).
    cv : int, splitter or iterable of (train, test) row indices
        An int is that many shuffled, stratified folds (fewer if there are fewer labelled rows).
        A splitter sees the labelled rows only. Unlabelled rows are in every training set.
    n_jobs : int or None
        Folds run in parallel through joblib, so any of its backends works, Dask's included.
    time_limit : float or None
        Seconds for each solve.

    The other parameters are those of `CVX2Classifier`.

    Attributes
    ----------
    alpha_, gamma_ : float
        The weights chosen.
    alphas_ : (n_alphas,) array, descending
    cv_scores_ : (n_alphas, n_folds) array
        Held-out accuracy.
    best_score_ : float
        The mean of `cv_scores_` at `alpha_`. Being the best of several, it is a little optimistic.
    solution_, classes_, transduction_, train_indices_, unlabelled_ : as for `CVX2Classifier`
    """

    alphas: Any = ALPHAS
    cv: Any = 5
    n_jobs: int | None = None
    gamma: float | str = "auto"

    def fit(self, X: Any, y: Any, groups: Any = None, *, callback: Callback | None = None) -> Self:
        """Choose alpha, then train on all rows. `groups` goes to the splitter, and `callback`
        to the last solve."""
        path = self._path()
        training = self._prepare(X, y, **path[0])
        problem = training.problem
        folds = self._folds(training, groups)
        walk = partial(_walk_path, problem, path, self.tol, self.time_limit, training.seed)
        parallel = Parallel(n_jobs=self.n_jobs, verbose=10 if self.verbose else 0)
        with warnings.catch_warnings():  # folds on threads would leave their filters behind
            results = parallel(delayed(walk)(train, test) for train, test in folds)
        scores, gaps = np.transpose(results)
        if short := int((gaps > self.tol).sum()):
            warnings.warn(
                f"{short} of {gaps.size} cross-validation solves stopped above tol = {self.tol:g}, "
                f"the worst at a gap of {gaps.max():.2e}; raise time_limit or tol",
                ConvergenceWarning,
                stacklevel=2,
            )
        self.alphas_, self.cv_scores_ = np.array([step["alpha"] for step in path]), scores
        means = scores.mean(axis=1)
        for alpha, mean in zip(self.alphas_, means, strict=True):
            self._say(f"alpha {alpha:g}: accuracy {mean:.3f}")
        best = np.lexsort((np.abs(np.log(self.alphas_ / _USUAL_ALPHA)), -means.round(12)))[0]
        self.alpha_, self.gamma_ = path[best]["alpha"], path[best]["gamma"]
        self.best_score_ = float(means[best])
        self._train(training, problem.replace(**path[best]), callback)
        return self

    def _path(self) -> list[dict[str, float]]:
        if np.ndim(self.alphas) != 1 or len(self.alphas) == 0:
            raise InputError(f"alphas must be a list of numbers above 0, got {self.alphas!r}")
        alphas = sorted({positive_number("each alpha", alpha) for alpha in self.alphas})[::-1]
        if self.gamma == "auto":
            return [path_weights(alpha) for alpha in alphas]
        return [{"alpha": alpha, "gamma": positive_number("gamma", self.gamma)} for alpha in alphas]

    def _folds(self, training: Training, groups: Any) -> list[tuple[Array, Array]]:
        """For each fold, the problem's points that keep their labels and those that are scored."""
        y, labelled = training.problem.y, training.problem.labelled
        if isinstance(self.cv, Integral) or self.cv is None:
            count = min(5 if self.cv is None else int(self.cv), len(labelled))
            tests = held_out_rows(y, count, self.random_state)
            return [(np.setdiff1d(labelled, test), test) for test in tests]
        rows = training.rows[labelled]
        if hasattr(self.cv, "split"):
            check_consistent_length(training.X, groups)
            extra = () if groups is None else (np.asarray(groups)[rows],)
            splits = self.cv.split(training.X[rows], y[labelled], *extra)
            folds = [(labelled[train], labelled[test]) for train, test in splits]
        else:
            every = np.arange(training.X.shape[0])
            folds = [
                (labelled[np.isin(rows, every[train])], labelled[np.isin(rows, every[test])])
                for train, test in check_cv(self.cv).split()
            ]
        if not folds or not all(len(train) and len(test) for train, test in folds):
            raise InputError("every fold of cv needs labelled rows to train on and to test on")
        return folds


def _walk_path(
    problem: Problem,
    path: list[dict[str, float]],
    tol: float,
    time_limit: float | None,
    seed: int,
    train: Array,
    test: Array,
) -> list[tuple[float, float]]:
    """The held-out accuracy, by the rule for new points, and the gap at each step."""
    y = np.full(problem.t, -1)
    y[train] = problem.y[train]
    held_out = problem.data.matrix[test]
    results, solution = [], None
    for weights in path:
        monitor = Monitor(tol, time_limit, warning=None)  # the caller warns, once
        fold = problem.replace(y=y, **weights)
        solution = uninterrupted(run(fold, monitor, warm_start=solution, seed=seed))
        H, W, _ = solution.primal
        found = solution.labels[prototypes(H, held_out @ W)]
        results.append((float((found == problem.y[test]).mean()), solution.gap))
    return results
