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

    A row activates the k units with the largest responses, and its scores are V times that code.

    Parameters
    ----------
    n_units : int or None
        h, the number of latent units. None is k max(8, 2m) for m classes.
    n_starts : int
        The one with the lowest objective is kept.
    init : "random" or "classes"
        Random first-layer weights, or k-means within each class, which predicts far better.
    tol : float
        The relative gap to which the final weights are optimal for the final codes.
    max_rounds : int
        The limit on rounds of alternation for one start.

    The other parameters are those of `CVX2Classifier`. It takes no weights, loss or smoothness.

    Attributes
    ----------
    network_ : cvx2.rounding.Network
        Phi, W and V. `network_.bounded_by(solution).gap` is the proved distance from the global
        optimum, for a solution of the same problem.
    objective_ : float
        The objective of (2).
    classes_, transduction_, train_indices_, unlabelled_ : as for `CVX2Classifier`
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
        """Train on the labelled and unlabelled rows of X."""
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
        """Become a network for the problem that `fitted` was trained on, with the same inputs."""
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
        """The (n, h) boolean activations of the latent units."""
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
