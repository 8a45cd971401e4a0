"""The convex two-layer classifier."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from cvx2.core.status import Callback
from cvx2.estimators.base import SolvingEstimator
from cvx2.estimators.local import LOC2Classifier
from cvx2.estimators.parameters import parameters
from cvx2.estimators.two_layer import Training, TwoLayerClassifier
from cvx2.numerics.arrays import Array, Matrix
from cvx2.rounding import round_solution
from cvx2.two_layer.prediction import Predictor
from cvx2.two_layer.problem import Problem

TOL = 0.1  # predictions have settled by this relative gap
_CARRIED = (
    *("classes_", "unlabelled_", "train_indices_"),
    *("n_features_in_", "feature_names_in_", "_inputs", "_fitted"),
)


def path_weights(alpha: float) -> dict[str, Any]:
    """alpha with the gamma that suits it: a stiffer first layer needs a stronger second."""
    return {"alpha": alpha, "gamma": max(1.0, 3 * alpha)}


@parameters
class RelaxedClassifier(TwoLayerClassifier, SolvingEstimator):
    """A classifier whose fitted model is a solution of (20)."""

    tol: float = TOL

    def _train(self, training: Training, problem: Problem, callback: Callback | None) -> None:
        if self.verbose and callback is None:
            callback = self._say
        self.solution_ = self._solve(problem, seed=training.seed, callback=callback)
        self._say(repr(self.solution_))
        self._seed = training.seed
        self._finish(training, self.solution_.labels)

    def predictor(self) -> Predictor:
        """All that prediction needs of the fitted model."""
        return Predictor(self._inputs, self.solution_.primal)

    def _scores(self, X: Matrix) -> Array:
        return self.predictor().scores(X)

    def prototypes(self, X: Any) -> Array:
        """For each row, the index of the row given to `fit` whose scores it takes."""
        X = self._new_rows(X)
        return self.train_indices_[self.predictor().prototypes(X)]

    def round(self, n_units: int | None = None) -> LOC2Classifier:
        """An actual network with `n_units` units, k of them active, rounded from `solution_`.

        It comes as a fitted LOC2Classifier, whose `network_` has the objective of (2) and its
        proved gap. Rows that were not sampled for training keep their `transduction_`.
        """
        check_is_fitted(self)
        problem, local = self.solution_.problem, LOC2Classifier(n_units=n_units)
        shared = local.get_params().keys() & self.get_params().keys() - {"tol"}
        local.set_params(**{name: getattr(self, name) for name in shared})
        local.set_params(alpha=problem.alpha, gamma=problem.gamma)
        local.__dict__.update({name: vars(self)[name] for name in _CARRIED if name in vars(self)})
        local.network_ = round_solution(self.solution_, n_units=n_units, seed=self._seed)
        local.transduction_ = self.transduction_.copy()
        local.transduction_[self.train_indices_] = self.classes_[local.network_.labels]
        return local


@parameters
class CVX2Classifier(RelaxedClassifier):
    """Convex two-layer classifier, supervised or semi-supervised, trained with a certificate.

    Parameters
    ----------
    alpha, beta : float
        The weights on |W|^2/2 and |V|^2/2. Error depends mostly on alpha; try 0.01 to 3.
    gamma : float
        The weight of the second layer against the first. (The kernel's is `kernel_gamma`.)
    k : int
        The number of active latent units. It divides alpha and beta, and matters in `round`.
    kernel : "linear", "rbf", "poly", "precomputed" or a function of two matrices of rows
    kernel_gamma, degree, coef0
        As gamma, degree and coef0 of scikit-learn's SVC.
    standardize : bool
        Give every column variance 1 first. Right for mixed units, wrong for pixels.
    center, scale, constant : bool
        In the kernel's feature space: subtract the mean, scale to mean squared norm 1, and
        append a constant 1. The default weights assume all three.
    unlabelled : "auto", None or a label
        The marker of unlabelled rows, besides None, NaN, pd.NA and "", which always count.
        "auto" is -1 if y has none of those, unless -1 and one other value are all the labels.
    max_labelled : int or None
        More labelled rows than this are refused.
    max_unlabelled : "auto", int or None
        Train on a sample of this many unlabelled rows. "auto" is 1000, with a warning.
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
    unlabelled_ : the marker that `fit` resolved, or None
    n_features_in_, feature_names_in_ : as usual in scikit-learn
    """

    alpha: float = 0.1
    gamma: float = 1.0

    def fit(self, X: Any, y: Any, *, callback: Callback | None = None) -> Self:
        """Train on the labelled and unlabelled rows of X. `callback` is as for `cvx2.solve`."""
        training = self._prepare(X, y, alpha=self.alpha, gamma=self.gamma)
        self._train(training, training.problem, callback)
        return self
