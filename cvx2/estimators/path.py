"""Choosing alpha, beta and the smoothness by cross-validation along a warm-started path."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_consistent_length

from cvx2.core.errors import InputError, warn
from cvx2.core.solving import run
from cvx2.core.status import Callback, Monitor
from cvx2.core.validation import positive_number
from cvx2.estimators.base import decisions, parameters
from cvx2.estimators.convex import RelaxedClassifier
from cvx2.estimators.folds import LabelledKFold, group_numbers, held_out_rows
from cvx2.estimators.training import Training
from cvx2.estimators.two_layer import (
    neighbour_graph,
    suitable_gamma,
    validated_smoothness,
)
from cvx2.numerics.arrays import Array, Sparse
from cvx2.numerics.threads import as_finished
from cvx2.two_layer.losses import Loss
from cvx2.two_layer.prediction import new_scores

ALPHAS = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)
_USUAL_ALPHA = 0.1  # ties go to the value nearest to this


class Step(NamedTuple):
    alpha: float
    beta: float
    gamma: float
    smoothness: float

    @property
    def weights(self) -> dict[str, Any]:
        return {"alpha": self.alpha, "beta": self.beta, "gamma": self.gamma}


class Scored(NamedTuple):
    score: float
    gap: float
    predicted: Array  # class numbers


class _HeldOut(ClassifierMixin, BaseEstimator):
    """What a scorer sees: a classifier that knows the scores of one fold's rows."""

    def __init__(self, classes: Array, scores: Array, loss: Loss) -> None:
        self.classes = classes
        self.scores = scores
        self.loss = loss
        self.classes_ = classes

    def predict(self, X: Any) -> Array:
        return self.classes[self.scores.argmax(axis=1)]

    def decision_function(self, X: Any) -> Array:
        return decisions(self.scores)

    @available_if(lambda self: self.loss.gives_probabilities)
    def predict_proba(self, X: Any) -> Array:
        return softmax(self.scores, axis=1)


@dataclass(frozen=True, eq=False)
class PathScorer:
    """Scores every setting on the path, for one fold at a time.

    `graph` is the affinity for a smoothness of 1, or None if no setting has a smoothness.
    """

    training: Training
    classes: Array
    path: list[Step]
    graph: Sparse | None
    scorer: Callable[..., float]
    tol: float
    time_limit: float | None

    def __call__(self, train: Array, test: Array) -> list[Scored]:
        """How each step does on the points `test`, with only `train` labelled."""
        problem = self.training.problem
        classes = self.classes
        y = np.full(problem.t, -1)
        y[train] = problem.y[train]
        held_out = self.training.X[self.training.rows[test]], classes[problem.y[test]]
        weights = {} if problem.sample_weight is None else {"sample_weight": problem.f[test]}
        results = []
        solution = None
        for step in self.path:
            monitor = Monitor(self.tol, self.time_limit, warning=None)  # the caller warns, once
            affinity = None if self.graph is None else step.smoothness * self.graph
            fold = problem.replace(y=y, affinity=affinity, **step.weights)
            solution = run(fold, monitor, warm_start=solution, seed=self.training.seed)
            scores = solution.scores[test]
            if self.graph is None:
                responses = problem.data.matrix[test] @ solution.primal.W
                scores = new_scores(solution.primal, responses, problem.second_loss)
            model = _HeldOut(classes, scores, problem.second_loss)
            score = self.scorer(model, *held_out, **weights)
            results.append(Scored(float(score), solution.gap, scores.argmax(axis=1)))
        return results


@parameters
class CVX2ClassifierCV(RelaxedClassifier):
    """`CVX2Classifier` with its penalties chosen by cross-validation over the labelled rows.

    A fold hides its rows' labels and keeps the rows, so all folds share one factorisation. Each
    fold tries the alphas in order, and starts every solve from the solution before it. The other
    parameters are as for `CVX2Classifier`.

    Parameters
    ----------
    alphas : sequence of floats
        The values of alpha to choose from. Alpha is the penalty on the first layer's weights.
    beta : float or sequence of floats
        The penalty on the second layer's weights, or the values to choose it from.
    smoothness : float or sequence of floats
        How strongly neighbouring rows are pulled to the same code, or the values to choose that
        from. If any value is above 0, held-out rows are scored as `transduction_` would label them.
        Otherwise they are scored as new rows.
    scoring : str, function or None
        The score to maximise, as in scikit-learn's searches. None means accuracy.
    cv : int, splitter or iterable of (train, test) row indices
        The folds. An int gives that many shuffled, stratified folds, or fewer if there are fewer
        labelled rows or groups. A splitter sees only the labelled rows, but index pairs and a
        PredefinedSplit number all the rows. Unlabelled rows are in every training set.
    n_jobs : int or None
        The number of folds to run at once. They run through joblib, so any of its backends works,
        including Dask's.

    Attributes
    ----------
    alpha_ : float
        The alpha that was chosen.
    beta_ : float
        The beta that was chosen.
    gamma_ : float
        The gamma that goes with the chosen setting.
    smoothness_ : float
        The smoothness that was chosen.
    alphas_ : (n_alphas,) array
        The alphas that were tried, in descending order.
    cv_scores_ : (n_alphas, n_folds) array
        The held-out score of each alpha on each fold, at `beta_` and `smoothness_`.
    cv_results_ : dict
        The results of every setting that was tried, under the keys "params", "mean_test_score",
        "split0_test_score" and so on.
    cv_confusion_ : (m, m) array
        The confusion matrix of the held-out rows at the chosen setting. It has a row for each true
        class, and a column for each predicted class.
    best_score_ : float
        The mean of `cv_scores_` at `alpha_`. Being the best of several, it is a little optimistic.
    solution_ : Solution
        The solution of problem (20), with its certificate. Its points are the rows
        `train_indices_`.
    classes_ : (m,) array
        The class labels, in sorted order.
    transduction_ : array
        The model's label for each row given to `fit`, labelled or not.
    train_indices_ : (t,) array
        The positions in X of the rows that were trained on.
    kernel_ : str
        The name of the kernel that was chosen. It is set only with kernel="auto".
    kernel_errors_ : dict
        Each candidate kernel's leave-one-out error under ridge regression, by name. It is set only
        with kernel="auto".
    unlabelled_ : label or None
        The value that `fit` took as the marker of unlabelled rows, besides blanks.
    standardize_ : bool
        Whether each column was given a scale of its own.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    n_features_in_ : int
        The number of columns of X in `fit`.
    feature_names_in_ : array of str
        The names of those columns. It is set only if X had names.
    """

    __metadata_request__fit: ClassVar = {"groups": True, "fold_callback": UNUSED}

    alphas: Any = ALPHAS
    cv: Any = 5
    scoring: Any = None
    n_jobs: int | None = None
    gamma: float | str = "auto"

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        sample_weight: Any = None,
        callback: Callback | None = None,
        fold_callback: Callable[[int, int], object] = lambda done, total: None,
    ) -> Self:
        """Choose the penalties, train with them on all the rows, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The label of each row. An unlabelled row has None, NaN or the marker `unlabelled`.
        groups : array, optional
            The group of each row. The labels of a group are hidden together.
        sample_weight : array, optional
            A weight for each row, which counts in both training and scoring.
        callback : function, optional
            Called with a `Progress` after each iteration of the final solve. It stops that solve by
            returning True.
        fold_callback : function, optional
            Called as `fold_callback(done, total)` before the first fold, and after each one.
        """
        path = self._path()
        scorer = check_scoring(self, self.scoring or "accuracy")
        training = self._prepared(X, y, sample_weight, **path[0].weights)
        problem = training.problem
        smooth = any(step.smoothness for step in path)
        graph = neighbour_graph(problem, self.n_neighbors) if smooth else None
        score_path = PathScorer(
            training, self.classes_, path, graph, scorer, self.tol, self.time_limit
        )
        folds = self._folds(training, groups)
        truths = [problem.y[test] for _, test in folds]
        results = list[list[Scored]]()
        try:
            fold_callback(0, len(folds))
            parallel = Parallel(self.n_jobs, return_as=as_finished("generator"))
            for outcomes in parallel(delayed(score_path)(*fold) for fold in folds):
                results.append(outcomes)
                fold_callback(len(results), len(folds))
        except KeyboardInterrupt:
            if results:  # the finished folds' choice is kept
                self._choose(path, results, truths)
            raise
        gaps = np.array([[outcome.gap for outcome in fold] for fold in results])
        short = int((gaps > self.tol).sum())
        if short:
            warn(
                f"{short} of {gaps.size} cross-validation solves stopped above tol = {self.tol:g}, "
                f"the worst at a gap of {gaps.max():.2e}; raise time_limit or tol",
                ConvergenceWarning,
            )
        best = self._choose(path, results, truths)
        self._train_classes(training, problem.replace(**best.weights), best.smoothness, callback)
        return self

    def _choose(self, path: list[Step], results: list[list[Scored]], truths: list[Array]) -> Step:
        """Record the scores and the best step. Ties go to less smoothness, then to usual values."""
        scores = np.transpose([[outcome.score for outcome in fold] for fold in results])
        means = scores.mean(axis=1)
        alphas, betas, _, smoothness = np.transpose(path)
        for step, mean in zip(path, means, strict=True):
            searched = zip(Step._fields[1:], step[1:], np.ptp(path, axis=0)[1:], strict=True)
            more = "".join(
                f", {n} {value:g}" for n, value, span in searched if span and n != "gamma"
            )
            self._say(f"alpha {step.alpha:g}{more}: {self.scoring or 'accuracy'} {mean:.3f}")
        unusual = np.abs(np.log([betas, alphas / _USUAL_ALPHA]))
        best = np.lexsort((*unusual, smoothness, -means.round(12)))[0]
        self.alpha_, self.beta_, self.gamma_, self.smoothness_ = path[best]
        line = np.flatnonzero((betas == self.beta_) & (smoothness == self.smoothness_))
        line = line[np.argsort(-alphas[line])]
        self.alphas_ = alphas[line]
        self.cv_scores_ = scores[line]
        self.cv_results_ = {"params": [step._asdict() for step in path], "mean_test_score": means}
        self.cv_results_ |= {f"split{n}_test_score": fold for n, fold in enumerate(scores.T)}
        self.best_score_ = float(means[best])
        self.cv_confusion_ = np.zeros((len(self.classes_), len(self.classes_)), dtype=int)
        for truth, fold in zip(truths, results, strict=False):
            np.add.at(self.cv_confusion_, (truth, fold[best].predicted), 1)
        return path[best]

    def _path(self) -> list[Step]:
        """List the settings to try, so that each one is close to the one before it.

        The alphas descend for one beta and smoothness, and ascend for the next.
        """
        if np.ndim(self.alphas) != 1 or len(self.alphas) == 0:
            raise InputError(f"alphas must be a list of numbers above 0, got {self.alphas!r}")
        alphas = sorted({positive_number("each alpha", alpha) for alpha in self.alphas})[::-1]
        betas = _candidates("beta", self.beta, partial(positive_number, "beta"))[::-1]
        levels = _candidates("smoothness", self.smoothness, validated_smoothness)
        gamma = None if self.gamma == "auto" else positive_number("gamma", self.gamma)
        return [
            Step(alpha, beta, gamma or suitable_gamma(alpha, smoothness), smoothness)
            for turn, (smoothness, beta) in enumerate(product(levels, betas))
            for alpha in alphas[:: -1 if turn % 2 else 1]
        ]

    def _folds(self, training: Training, groups: Any) -> list[tuple[Array, Array]]:
        """For each fold, the problem's points that keep their labels and those that are scored."""
        y = training.problem.y
        labelled = training.problem.labelled
        check_consistent_length(training.X, groups)
        if isinstance(self.cv, Integral | LabelledKFold | None):
            owners = None if groups is None else group_numbers(groups)[training.rows]
            if isinstance(self.cv, LabelledKFold):
                count = self.cv.n_splits
                seed = self.cv.random_state
            else:
                most = len(labelled if owners is None else np.unique(owners[labelled]))
                count = min(5 if self.cv is None else int(self.cv), most)
                seed = self.random_state
            tests = held_out_rows(y, count, seed, owners)
            return [(np.setdiff1d(labelled, test), test) for test in tests]
        rows = training.rows[labelled]
        fixed = isinstance(self.cv, PredefinedSplit)
        if fixed and len(self.cv.test_fold) not in (len(rows), training.X.shape[0]):
            raise InputError(
                f"the PredefinedSplit has {len(self.cv.test_fold)} rows; give it one for each of X"
            )
        if hasattr(self.cv, "split") and not (fixed and len(self.cv.test_fold) > len(rows)):
            extra = () if groups is None else (np.asarray(groups)[rows],)
            splits = self.cv.split(training.X[rows], y[labelled], *extra)
            folds = [(labelled[train], labelled[test]) for train, test in splits]
        else:
            every = np.arange(training.X.shape[0])
            folds = [
                (labelled[np.isin(rows, every[train])], labelled[np.isin(rows, every[test])])
                for train, test in check_cv(self.cv).split()
            ]
        folds = [(train, test) for train, test in folds if len(test) or not fixed]
        if not folds or not all(len(train) and len(test) for train, test in folds):
            raise InputError("every fold of cv needs labelled rows to train on and to test on")
        return folds


def _candidates(name: str, given: Any, validated: Callable[[Any], float]) -> list[float]:
    """Return the values to choose from in ascending order, given one number or a list."""
    if np.ndim(given) > 1 or np.size(given) == 0:
        raise InputError(f"{name} must be a number or a list of numbers, got {given!r}")
    return sorted(set(map(validated, given if np.ndim(given) else [given])))
