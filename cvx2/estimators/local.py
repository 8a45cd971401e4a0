"""The locally trained two-layer network: the paper's baseline LOC2."""

from functools import partial
from typing import Any, ClassVar, Self

from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from cvx2.core.errors import warn
from cvx2.estimators.base import parameters
from cvx2.estimators.shared_codes import row_free_inputs
from cvx2.estimators.two_layer import TwoLayerClassifier
from cvx2.numerics.arrays import Array, Matrix
from cvx2.rounding import train_local
from cvx2.rounding.network import Network, top_codes

# What a network takes over from the classifier that it was rounded from.
_SHARED = (
    "classes_",
    "unlabelled_",
    "train_indices_",
    "n_features_in_",
    "feature_names_in_",
    "_inputs",
    "_schema",
    "_titles",
    "_fitted",
    "_forgets_rows",
)


@parameters
class LOC2Classifier(TwoLayerClassifier):
    """A two-layer network with boolean units, trained by alternation on (2) from several starts.

    A row turns on the k units with the largest responses, and its scores are V times that code. It
    takes no sample weights, class weights, choice of loss or smoothness. The other parameters are
    as for `CVX2Classifier`.

    Parameters
    ----------
    n_units : int or None
        The number of hidden units, h. None means k max(8, 2m) for m classes.
    n_starts : int
        The number of starts. The network with the lowest objective is kept.
    init : "random" or "classes"
        How each start is made. "random" draws the first layer's weights at random. "classes" runs
        k-means within each class, and predicts far better.
    tol : float
        The relative gap to which the final weights are optimal for the final codes.
    max_rounds : int
        The most rounds of alternation for one start.
    keep_rows : "auto" or bool
        Whether a pickle may hold the training rows. "auto" means True. With False, the kernel must
        be linear, and a pickle leaves out `network_`, `transduction_` and `train_indices_`.

    Attributes
    ----------
    network_ : cvx2.rounding.Network
        The trained network, with its codes Phi and its weights W and V. Given a solution of the
        relaxation of the same problem, `network_.bounded_by(solution).gap` is the proved distance
        from the global optimum.
    objective_ : float
        The objective of problem (2) at the trained network.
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

    n_units: int | None = None
    n_starts: int = 10
    init: str = "random"
    alpha: float | str = "auto"
    gamma: float | str = "auto"
    tol: float = 1e-3
    max_rounds: int = 100

    _bare_layers: ClassVar[tuple[Array, Array, int]]

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the labelled and unlabelled rows of X, and return the estimator.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The training data, with a row for each point.
        y : array
            The label of each row. An unlabelled row has None, NaN or the marker `unlabelled`.
        """
        training = self._prepare(X, y, alpha=self.alpha, beta=self.beta, gamma=self.gamma)
        self.network_ = train_local(
            training.problem,
            n_units=self.n_units,
            n_starts=self.n_starts,
            init=self.init,
            tol=self.tol,
            max_rounds=self.max_rounds,
            seed=training.seed,
            callback=lambda start, value: self._say(f"start {start + 1}: objective {value:.6g}"),
        )
        if not self.network_.converged:
            warn(
                f"codes were still changing after max_rounds = {self.max_rounds}; raise it",
                ConvergenceWarning,
            )
        self._finish(training, self.network_.labels)
        return self

    def take_over(self, fitted: TwoLayerClassifier, network: Network) -> None:
        """Become a fitted classifier that uses the given network. `CVX2Classifier.round` calls it.

        Parameters
        ----------
        fitted : CVX2Classifier or CVX2ClassifierCV
            The classifier whose classes and input map are taken over.
        network : Network
            A network for the problem that `fitted` was trained on.
        """
        for name in filter(partial(hasattr, fitted), _SHARED):
            setattr(self, name, getattr(fitted, name))
        self.network_ = network
        self.transduction_ = fitted.transduction_.copy()
        self.transduction_[self.train_indices_] = self.classes_[network.labels]

    @property
    def objective_(self) -> float:
        """The objective of (2) at the trained network."""
        check_is_fitted(self)
        return self.network_.objective

    def codes(self, X: Any) -> Array:
        """Return a boolean matrix that says which of the h hidden units are on for each row.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame
            The rows, with the same columns as in `fit`.
        """
        return self._codes(self._new_rows(X)).astype(bool)

    def _layers(self) -> tuple[Array, Array, int]:
        """W, V and k. A pickle with no rows has these in place of `network_`."""
        if not hasattr(self, "network_"):
            return self._bare_layers
        return self.network_.W, self.network_.V, self.network_.problem.k

    def _row_free_state(self) -> dict[str, Any]:
        W, V, k = self._layers()
        inputs, W = row_free_inputs(self._inputs, W)
        return {"_inputs": inputs, "_bare_layers": (W, V, k)}

    def _codes(self, X: Matrix) -> Array:
        W, _, k = self._layers()
        return top_codes(self._inputs.responses(X, W), k)

    def _scores(self, X: Matrix) -> Array:
        return self._codes(X) @ self._layers()[1].T
