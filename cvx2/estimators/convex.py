"""The convex two-layer classifier."""

from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from cvx2 import fast
from cvx2.arrays import Array, Matrix
from cvx2.convergence import convergence_warnings
from cvx2.estimators.base import MAX_LABELLED, Training, TwoLayerClassifier
from cvx2.estimators.local import LOC2Classifier
from cvx2.kernels import KernelName
from cvx2.prediction import Predictor
from cvx2.problem import Problem
from cvx2.rounding import round_solution
from cvx2.solution import Solution
from cvx2.status import Callback, Progress, Status

TOL = 0.1  # predictions have settled by this relative gap
_CARRIED = (
    *("classes_", "unlabelled_", "train_indices_"),
    *("n_features_in_", "feature_names_in_", "_inputs"),
)


def solve_or_stop(problem: Problem, **options: Any) -> Solution:
    """`fast.solve`, except that Ctrl-C also stops whatever loop the caller is in."""
    with convergence_warnings():
        solution = fast.solve(problem, **options)
    if solution.status is Status.INTERRUPTED:
        raise KeyboardInterrupt
    return solution


class RelaxedClassifier(TwoLayerClassifier):
    """A classifier whose fitted model is a solution of (20)."""

    tol: float
    time_limit: float | None
    _on_progress: Callback | None = None  # the command's live display

    def _solve(self, training: Training, problem: Problem) -> None:
        self.solution_ = solve_or_stop(
            problem,
            tol=self.tol,
            time_limit=self.time_limit,
            seed=training.seed,
            callback=self._report if self.verbose else self._on_progress,
        )
        self._say(repr(self.solution_))
        self._seed = training.seed
        self._finish(training, self.solution_.labels)

    def _report(self, progress: Progress) -> None:
        self._say(
            f"{progress.seconds:6.1f} s  gap {progress.gap:.2e}  "
            f"[{progress.lower_bound:.6g}, {progress.objective:.6g}]"
        )

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self._inputs, self.solution_.primal)

    def _scores(self, X: Matrix) -> Array:
        return self._predictor.scores(X)

    def prototypes(self, X: Any) -> Array:
        """For each row, the index of the row given to `fit` whose scores it takes."""
        X = self._new_rows(X)
        return self.train_indices_[self._predictor.prototypes(X)]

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

    def __init__(
        self,
        *,
        alpha: float = 0.1,
        beta: float = 1.0,
        gamma: float = 1.0,
        k: int = 1,
        kernel: KernelName = "linear",
        kernel_gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        standardize: bool = False,
        center: bool = True,
        scale: bool = True,
        constant: bool = True,
        unlabelled: Any = "auto",
        max_labelled: int | None = MAX_LABELLED,
        max_unlabelled: int | str | None = "auto",
        tol: float = TOL,
        time_limit: float | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.k = k
        self.kernel = kernel
        self.kernel_gamma = kernel_gamma
        self.degree = degree
        self.coef0 = coef0
        self.standardize = standardize
        self.center = center
        self.scale = scale
        self.constant = constant
        self.unlabelled = unlabelled
        self.max_labelled = max_labelled
        self.max_unlabelled = max_unlabelled
        self.tol = tol
        self.time_limit = time_limit
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the labelled and unlabelled rows of X."""
        training = self._prepare(X, y, alpha=self.alpha, beta=self.beta, gamma=self.gamma, k=self.k)
        self._solve(training, training.problem)
        return self
