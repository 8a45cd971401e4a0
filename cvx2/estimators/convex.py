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
        def solve(fold: Problem) -> TwoLayerSolution:  # no warning: its bounds are not shown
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
        """Return the probability of each class in `classes_`. It needs loss="softmax".

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return softmax(self._scores(self._new_rows(X)), axis=1)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`. It needs loss="softmax".

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return log_softmax(self._scores(self._new_rows(X)), axis=1)

    def prototypes(self, X: Any) -> Array:
        """Return each row's prototype, as the index of a row that was given to `fit`.

        The prototype is the training row whose code best matches the new row. With the hinge loss
        and no smoothness, the new row gets its prototype's scores. A model with shared codes has no
        prototypes, and raises `InputError`.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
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
        """Round `solution_` to an actual network, in which k units are on for each row.

        Parameters
        ----------
        n_units : int, optional
            The number of hidden units, h. By default it is k max(8, 2m) for m classes.

        Returns
        -------
        LOC2Classifier
            The network, as a fitted classifier. Its `network_` has the objective of problem (2) and
            the proved gap. Rows that were not sampled for training keep their label in
            `transduction_`.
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
        The penalty on the first layer's weights, which multiplies |W|^2/2. The error depends on it
        more than on the other penalties; try 0.01 to 3. "auto" is 0.1, unless the kernel is "auto"
        too, in which case the two are chosen together.
    beta : float
        The penalty on the second layer's weights, which multiplies |V|^2/2.
    gamma : float or "auto"
        The weight of the second layer against the first. "auto" is the largest of 1, 3 alpha and
        any smoothness. It has nothing to do with the kernel, whose parameter is `kernel_gamma`.
    k : int
        The number of hidden units that are on for each row. In the relaxation, it only divides
        alpha and beta. It matters more in an actual network, such as a rounded solution.
    loss : "hinge" or "softmax"
        The loss of the second layer. "softmax" gives `predict_proba`, which is calibrated on
        held-out rows.
    class_weight : dict, "balanced" or None
        A weight for each class. In training, it multiplies the second layer's loss on the rows of
        that class. In prediction, it multiplies that class's probability. "balanced" gives every
        class the same total weight.
    smoothness : float
        How strongly neighbouring rows, labelled or not, are pulled to the same code; try 0.3. If it
        is above 0, half of a new row's code comes from its neighbours among the training rows.
    n_neighbors : int
        The number of nearest rows that count as a row's neighbours, for `smoothness`.
    kernel : "linear", "rbf", "laplacian", "poly", "precomputed", "auto" or a function
        The input kernel. A function takes two matrices of rows, and returns the kernel between
        them. With "precomputed", X holds each row's kernel values against the training rows. Only
        `CVX2Classifier`, `CVX2ClassifierCV` and `LOC2Classifier` take "auto". It chooses a kernel,
        with its width and its feature space, and the model is then trained on the labelled rows.
    kernel_gamma : float, "scale" or "auto"
        The number g in the kernels: "rbf" is exp(-g |x - z|^2), "laplacian" is exp(-g |x - z|_1),
        and "poly" is (g x.z + coef0)^degree. As in scikit-learn's SVC, "auto" is 1/n for n
        features, and "scale" divides that by the variance of the entries of X.
    degree : int
        The degree of the "poly" kernel.
    coef0 : float
        The constant term of the "poly" kernel.
    standardize : "auto" or bool
        Whether to give each numeric column a scale of its own. "auto" does so unless the columns
        look like pixels or counts, `scale` is False, or `kernel` is "precomputed" or a function.
    center : bool
        Whether to subtract the mean of the training rows, in the kernel's feature space. The
        default penalties assume that `center`, `scale` and `constant` are all True.
    scale : bool
        Whether to scale the training rows to a mean squared norm of 1, in the kernel's feature
        space.
    constant : bool
        Whether to append a feature that is always 1, in the kernel's feature space. It serves as an
        intercept, and is penalised like any other feature.
    use_columns : str or sequence of str
        The names of columns of a DataFrame to use although they would otherwise be left out or
        refused, in training or in new rows.
    unlabelled : "auto", None or a label
        The value in y that marks an unlabelled row. None, NaN, pd.NA and "" always mark one. If y
        has none of those blanks, "auto" takes -1 as the marker, unless -1 and one other value are
        the only labels. "auto" refuses a label that could be either a marker or a class, such as
        "?", "NA", or -1 beside blanks and two classes. Pass None to make such a label a class.
    max_labelled : int or None
        The most labelled rows to accept. More are refused with a `SizeError`. None sets no limit.
    max_unlabelled : "auto", int or None
        The most unlabelled rows to train on. If there are more, a random sample is used. "auto" is
        1000, or 2000 with kernel="auto", which builds its neighbour graph from them. None uses them
        all.
    keep_rows : "auto" or bool
        Whether a stored model may hold the training rows or their codes. With "auto", `save` writes
        a few shared codes and no rows, unless you have named a kernel or a smoothness that needs
        the rows. If kernel="auto" chose such a kernel, `save` refuses. With True, `save` writes
        each row's code, and any rows that the kernel needs. With False, the kernel must be linear,
        the model switches to shared codes at the end of `fit`, and a pickle leaves out `solution_`,
        `train_indices_` and any `transduction_`.
    tol : float
        The certified relative gap at which training stops.
    time_limit : float or None
        The seconds allowed for each solve, or None for no limit. If training stops with a gap above
        `tol`, it gives a ConvergenceWarning.
    random_state : int, RandomState or None
        The seed of every random choice in `fit`, such as the sample of rows and the starting point
        of the search. The same int gives the same model on the same machine. None uses NumPy's
        global generator.
    verbose : int
        If it is not 0, `fit` prints its progress.

    Attributes
    ----------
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
        with kernel="auto". With keep_rows=False and alpha="auto", the entry of the linear kernel is
        this model's own error on held-out rows.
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

    alpha: float | str = "auto"
    gamma: float | str = "auto"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callback: Callback | None = None
    ) -> Self:
        """Train on the labelled and unlabelled rows of X, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The label of each row. An unlabelled row has None, NaN or the marker `unlabelled`.
        sample_weight : array, optional
            A weight for each row. A row of weight 2 counts as two rows, and one of weight 0 is left
            out.
        callback : function, optional
            Called with a `Progress` after each iteration of the solver. It stops the solve by
            returning True.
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
        """Return the problem with the chosen or the default alpha, whichever predicts better.

        The chosen alpha comes from ridge regression, which cannot fit a curved boundary with the
        linear kernel. This model can, if alpha is small.
        """
        problem = training.problem
        usual = problem.replace(**resolved_weights(ALPHA, self.gamma))
        tried = {each: self._held_out(training, each) for each in (problem, usual)}
        best = min(tried, key=lambda each: tried[each].log_loss)
        self.kernel_errors_["linear"] = tried[best].error
        return best
