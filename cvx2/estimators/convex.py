"""The convex two-layer classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from cvx2.core.errors import InputError
from cvx2.core.solving import run
from cvx2.core.status import Callback, Monitor
from cvx2.core.validation import positive_integer
from cvx2.estimators.base import is_auto, parameters
from cvx2.estimators.calibration import HeldOut, held_out
from cvx2.estimators.latent import TOL, Description, LatentModel, label_of
from cvx2.estimators.local import LOC2Classifier
from cvx2.estimators.model_file import ModelFile
from cvx2.estimators.training import Training
from cvx2.estimators.two_layer import (
    ALPHA,
    TwoLayerClassifier,
    neighbour_graph,
    resolved_weights,
    validated_smoothness,
)
from cvx2.numerics.arrays import Array, Matrix
from cvx2.rounding import round_solution
from cvx2.two_layer.losses import HINGE, LOSSES
from cvx2.two_layer.prediction import Neighbours, Predictor
from cvx2.two_layer.problem import Problem, TwoLayerSolution


def _has_probabilities(estimator: "RelaxedClassifier") -> bool:
    loss = LOSSES.get(str(estimator.loss))
    if loss is None or not loss.gives_probabilities:
        raise AttributeError('probabilities need loss="softmax"')
    return True


@parameters
class RelaxedClassifier(TwoLayerClassifier, LatentModel):
    """A classifier whose fitted model is a solution of (20)."""

    loss: str = HINGE
    class_weight: Any = None
    smoothness: Any = 0.0
    n_neighbors: int = 7

    def _prepared(self, X: Any, y: Any, sample_weight: Any, **weights: Any) -> Training:
        positive_integer("n_neighbors", self.n_neighbors)
        if self._chooses_kernel and np.any(self.smoothness):
            raise InputError(
                'kernel="auto" tries the neighbour graph itself; leave smoothness at 0'
            )
        if not self.keep_rows and np.any(self.smoothness):
            raise InputError(
                "with a smoothness the model has to hold its training rows, and keep_rows is "
                'False; leave smoothness at 0, or keep_rows at "auto"'
            )
        self._label = label_of(y)
        return self._prepare(X, y, sample_weight, self.class_weight, loss=self.loss, **weights)

    def _train_classes(
        self, training: Training, problem: Problem, smoothness: float, callback: Callback | None
    ) -> None:
        """Add the prior and the calibration that the parameters ask for, and train."""
        if self.verbose and callback is None:
            callback = self._say
        self._smoothness = smoothness
        neighbours = None
        if smoothness:
            graph = neighbour_graph(problem, self.n_neighbors)
            problem = problem.replace(affinity=smoothness * graph)
            neighbours = Neighbours.of(problem, int(self.n_neighbors))
        calibration = None
        if problem.second_loss.gives_probabilities or problem.class_weight is not None:
            calibration = self._held_out(training, problem).calibration

        def predictor_of(solution: TwoLayerSolution) -> Predictor:
            f = problem.sample_weight
            return Predictor(
                training.inputs, solution.primal, self.loss, f, neighbours, calibration
            )

        self._train(replace(training, problem=problem), predictor_of, callback)

    def _held_out(self, training: Training, problem: Problem) -> HeldOut:
        def solve(fold: Problem) -> TwoLayerSolution:  # whose bounds nobody sees
            return run(fold, Monitor(max(float(self.tol), TOL), self.time_limit, warning=None))

        return held_out(problem, training.X[training.rows], solve, training.seed)

    def _keep(self, training: Training, solution: TwoLayerSolution, predictor: Predictor) -> None:
        self._say(repr(solution))
        super()._keep(training, solution, predictor)
        self._finish(training, self._training_scores(training.X[training.rows]).argmax(axis=1))

    def _training_scores(self, X: Matrix) -> Array:
        """The scores behind `transduction_` for the rows `train_indices_`, whose features are X."""
        predictor = self._predictor
        has_own_codes = predictor.calibration is None and predictor.sharing is None
        if has_own_codes or predictor.neighbours is not None:
            return predictor.scores_of(self.solution_.primal.H)
        return predictor.scores(X)

    def _scores(self, X: Matrix) -> Array:
        return self._predictor.scores(X)

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class in `classes_`. Only with loss="softmax"."""
        return softmax(self._scores(self._new_rows(X)), axis=1)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """Their logarithms."""
        return log_softmax(self._scores(self._new_rows(X)), axis=1)

    def prototypes(self, X: Any) -> Array:
        """For each row, the index of the row given to `fit` that matches it best.

        With the hinge and no smoothness, it takes that row's scores.
        """
        X = self._new_rows(X)
        if self._predictor.sharing is not None:
            raise InputError(
                "this model has shared codes, which belong to no row; fit it with keep_rows=True"
            )
        return self.train_indices_[self._predictor.prototypes(X)]

    @classmethod
    def _stored_as(cls) -> type[LatentModel]:
        return CVX2Classifier

    def _description(self) -> Description:
        marker = np.array([self.unlabelled_]).tolist()[0]
        record = {"smoothness": self._smoothness}
        return Description(self.classes_.tolist(), record, record | {"unlabelled": marker})

    def _restore(self, saved: ModelFile) -> None:
        self.loss = saved.predictor.loss
        self.classes_ = np.array(saved.classes)
        self.unlabelled_ = saved.parameters.get("unlabelled")

    def round(self, n_units: int | None = None) -> LOC2Classifier:
        """An actual network with `n_units` units, k of them active, rounded from `solution_`.

        It comes as a fitted LOC2Classifier, whose `network_` has the objective of (2) and its
        proved gap. Rows that were not sampled for training keep their `transduction_`.
        """
        check_is_fitted(self)
        if not hasattr(self, "solution_"):
            raise InputError("this stored model does not hold the training problem; fit it again")
        problem = self.solution_.problem
        local = LOC2Classifier(n_units=n_units)
        shared = local.get_params().keys() & self.get_params().keys() - {"tol"}
        local.set_params(**{name: getattr(self, name) for name in shared})
        local.set_params(alpha=problem.alpha, beta=problem.beta, gamma=problem.gamma)
        local.take_over(self, round_solution(self.solution_, n_units=n_units, seed=self._seed))
        return local


@parameters
class CVX2Classifier(RelaxedClassifier):
    """Convex two-layer classifier, supervised or semi-supervised, trained with a certificate.

    Parameters
    ----------
    alpha : float or "auto"
        The weight on |W|^2/2. Error depends mostly on it; try 0.01 to 3. "auto" is 0.1, or is
        chosen with the kernel if that is "auto".
    beta : float
        The weight on |V|^2/2.
    gamma : float or "auto"
        The weight of the second layer against the first. "auto" is max(1, 3 alpha, smoothness).
        (The kernel's is `kernel_gamma`.)
    k : int
        The number of active latent units. It divides alpha and beta, and matters in `round`.
    loss : "hinge" or "softmax"
        The second layer's. "softmax" gives `predict_proba`, calibrated on held-out rows.
    class_weight : dict, "balanced" or None
        Multiplies the second layer's loss of each class's rows, and that class's probability when
        a row is labelled.
    smoothness : float
        How strongly near rows, labelled or not, are pulled to the same code; try 0.3. A new
        row's code then comes half from its neighbours among the training rows.
    n_neighbors : int
        How many rows count as near.
    kernel : "auto", "linear", "rbf", "laplacian", "poly", "precomputed" or a function
        A function takes two matrices of rows. "auto" chooses a kernel, with its width and its
        feature space. It then solves (20) on the labelled rows.
    keep_rows : "auto" or bool
        With "auto", `save` writes a few shared codes and no rows, unless you have named a
        smoothness or a kernel that needs them. It refuses if kernel="auto" chose such a kernel.
        With True, `save` writes each row's code, and any rows that the kernel needs. With False,
        the kernel is linear, the codes are shared at the end of `fit`, and a pickle leaves out
        `solution_`, `transduction_` and `train_indices_`.
    kernel_gamma, degree, coef0
        As gamma, degree and coef0 of scikit-learn's SVC.
    standardize : "auto" or bool
        Give each numeric column a scale of its own. "auto" does so unless they look like pixels or
        counts, `scale` is off, or the kernel is precomputed or a function.
    use_columns : names
        Columns of a DataFrame to use although they would be left out or refused, in training or
        in new rows.
    center, scale, constant : bool
        In the kernel's feature space: subtract the mean, scale to mean squared norm 1, and
        append a constant 1. The default weights assume all three.
    unlabelled : "auto", None or a label
        The marker of unlabelled rows, besides None, NaN, pd.NA and "", which always count.
        "auto" is -1 if y has none of those, unless -1 and one other value are all the labels. It
        refuses a label that could be a marker or a class: "?", "NA", or -1 beside blanks and two
        classes. None makes such a label a class.
    max_labelled : int or None
        More labelled rows than this are refused.
    max_unlabelled : "auto", int or None
        Train on a sample of this many unlabelled rows. "auto" is 1000, or 2000 for the graph of
        kernel="auto".
    tol : float
        The certified relative gap at which training stops.
    time_limit : float or None
        Seconds. A solve that stops above `tol` gives a ConvergenceWarning.
    random_state : int, RandomState or None
    verbose : int
        Print the bounds as they close.

    Attributes
    ----------
    classes_ : (m,) array
    transduction_ : (n,) array
        The model's label for each row given to `fit`, labelled or not.
    solution_ : Solution
        The solution of (20) with its certificate. Its points are the rows `train_indices_`.
    train_indices_ : (t,) array
    kernel_, kernel_errors_ : for kernel="auto"
        The name of the kernel chosen, and each one's leave-one-out error under ridge regression.
        With keep_rows=False, the linear one's is this model's own error on held-out rows.
    left_out_ : dict
        The columns of a DataFrame that are not used, each with the reason.
    standardize_ : bool
    unlabelled_ : the marker that `fit` resolved, or None
    n_features_in_, feature_names_in_ : as usual in scikit-learn
    """

    alpha: float | str = "auto"
    gamma: float | str = "auto"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callback: Callback | None = None
    ) -> Self:
        """Train on the labelled and unlabelled rows of X. `callback` is as for `cvx2.solve`.

        A row of weight 2 counts as two rows, and one of weight 0 is left out.
        """
        smoothness = validated_smoothness(self.smoothness)
        weights = {"alpha": self.alpha, "beta": self.beta, "gamma": self.gamma}
        training = self._prepared(X, y, sample_weight, smoothness=smoothness, **weights)
        problem = training.problem
        if self._chooses_kernel and self._forgets_rows and is_auto(self.alpha):
            problem = self._best_linear(training)
        self._train_classes(training, problem, smoothness, callback)
        return self

    def _best_linear(self, training: Training) -> Problem:
        """Ridge regression cannot see a curved border, which this model learns at a small alpha."""
        problem = training.problem
        usual = problem.replace(**resolved_weights(ALPHA, self.gamma))
        tried = {each: self._held_out(training, each) for each in (problem, usual)}
        best = min(tried, key=lambda each: tried[each].log_loss)
        self.kernel_errors_["linear"] = tried[best].error
        return best
