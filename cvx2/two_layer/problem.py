"""An instance of problem (20), validated once."""

import warnings
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy import sparse

from cvx2.core import files, limits
from cvx2.core.errors import InputError
from cvx2.core.problem import KernelProblem
from cvx2.core.scaling import scaling_fault
from cvx2.core.solution import Solution
from cvx2.core.validation import positive_integer, real_array, weight
from cvx2.numerics.arrays import EPS, Array, frozen
from cvx2.numerics.data import Data
from cvx2.two_layer import bounds
from cvx2.two_layer.losses import Hinge
from cvx2.two_layer.witness import Dual, Primal

_RANK_CUT = 1e-6  # eigenvalues of N below this share of the largest do not count towards its rank
_SETTINGS = ("alpha", "beta", "gamma", "k", "n_classes")


class Problem(KernelProblem[Primal, Dual], model=files.FIRST_MODEL):
    """The data and weights of problem (20). Immutable: the arrays are read-only copies.

    Parameters
    ----------
    X : (t, n) array or sparse matrix
        One point per row, used as given: nothing is centred or scaled.
    y : (t,) integers
        A class in 0..m-1 for each point, or -1 if it is unlabelled.
    alpha, beta : float
        The weights on |W|^2/2 and |V|^2/2.
    gamma : float
        The weight of the second layer against the first.
    k : int
        The number of active latent units: diag N = k.
    n_classes : int, optional
        m. By default max(y) + 1, and at least 2.
    """

    takes_sparse = factored = True
    relaxed: ClassVar[bool] = False
    second_loss: ClassVar[Hinge] = Hinge()
    y: Array
    beta: float
    gamma: float
    k: int
    n_classes: int

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        alpha: float = 0.1,
        beta: float = 1.0,
        gamma: float = 1.0,
        k: int = 1,
        n_classes: int | None = None,
    ) -> None:
        super().__init__(X)
        self.set_fields(alpha=weight("alpha", alpha), beta=weight("beta", beta))
        self.set_fields(gamma=weight("gamma", gamma), k=positive_integer("k", k))
        y, n_classes = _validated_labels(y, self.t, n_classes)
        self.set_fields(y=y, n_classes=n_classes)

    @classmethod
    def from_kernel(cls, K: Any, y: Any, **settings: Any) -> Self:
        """The problem with a t x t input kernel. One that is indefinite by rounding is repaired."""
        return super().from_kernel(K, y, **settings)

    def replace(self, **changes: Any) -> "Problem":
        """The same points with another y, alpha, beta, gamma, k or n_classes.

        The copy shares this problem's data, and any factor made of it.
        """
        settings = ("y", *_SETTINGS)
        if unknown := sorted(changes.keys() - set(settings)):
            raise InputError(f"replace takes {', '.join(settings)}; got {', '.join(unknown)}")
        return self.on(self.data, **changes)

    def on(self, data: Data, **changes: Any) -> "Problem":
        """This problem's settings on other points, which are not validated again."""
        return type(self)(data, changes.pop("y", self.y), **self.settings | changes)

    def relaxation(self) -> "Problem":
        return Relaxation(self.data, self.y, **self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """Every argument but the data and the labels."""
        return {name: getattr(self, name) for name in _SETTINGS}

    def __repr__(self) -> str:
        data = "kernel" if self.X is None else f"features={self.X.shape[1]}"
        settings = ", ".join(f"{name}={value:g}" for name, value in self.settings.items())
        return f"Problem(t={self.t}, labelled={len(self.labelled)}, {data}, {settings})"

    @property
    def a(self) -> float:
        """alpha/k. The value for (alpha, beta, k) is the value for (a, b, 1)."""
        return self.alpha / self.k

    @property
    def b(self) -> float:
        """beta/k."""
        return self.beta / self.k

    @cached_property
    def labelled(self) -> Array:
        """The indices of the l labelled points, ascending."""
        return frozen(np.flatnonzero(self.y >= 0))

    @cached_property
    def Y(self) -> Array:
        """The l x m one-hot labels of those points."""
        return frozen((self.y[self.labelled, None] == np.arange(self.n_classes)).astype(float))

    def trivial(self) -> tuple[Primal, Dual]:
        """N = k 11' with no weights, which costs gamma for each label; and the bound 0."""
        t, identity = self.t, sparse.eye_array(self.t, format="csr")
        primal = Primal(np.ones((t, 1)), self.no_weights(1), np.zeros((self.n_classes, 1)))
        return primal, Dual(identity, self.Y.copy(), sparse.csr_array((t, t)), np.ones(t))

    def feasible(self, primal: Primal) -> Primal:
        return bounds.feasible_point(primal, relaxed=self.relaxed)

    def objective(self, point: Primal) -> float:
        return bounds.objective_above(self, point)[0]

    def bound(self, dual: Dual) -> float:
        return self.lower_bound(dual)[0]

    def lower_bound(self, dual: Dual) -> tuple[float, Dual]:
        P = sparse.csr_array((self.t, self.t)) if self.relaxed else dual.P
        return bounds.lower_bound(self, dual._replace(P=P))

    def witnesses(self, primal: Primal, dual: Dual) -> tuple[Primal, Dual]:
        primal, dual = super().witnesses(primal, dual)
        return primal, bounds.sparse_dual(dual)

    def latent_kernel(self, primal: Primal) -> Array:
        """N = k HH'."""
        N = primal.H @ primal.H.T
        N *= self.k
        np.fill_diagonal(N, self.k)
        return N if self.relaxed else np.maximum(N, 0, out=N)  # only rounding is clipped

    def latent_rank(self, primal: Primal) -> int:
        """The number of eigenvalues of N above 1e-6 of the largest."""
        values = np.linalg.svd(primal.H, compute_uv=False) ** 2
        return int((values > _RANK_CUT * values[0]).sum())

    def class_scores(self, primal: Primal) -> Array:
        """B = HV'."""
        return primal.H @ primal.V.T

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        """Advice, if the scale of the data or of the weights keeps `tol` from being proved."""
        # Each point's margins and multipliers are of size 1, and are known to some hundred eps.
        blur = 1e3 * self.t * EPS * max(1.0, self.gamma)
        if blur > tol * objective and (objective < 1e-3 or self.gamma > 1e3):
            return scaling_fault(self.data, self.a, tol) or (
                f"at this scaling no smaller gap could be proved, as the optimum is at most "
                f"{objective:.0e} among terms of size {max(1.0, self.gamma):.0e}; bring alpha, "
                "beta and gamma nearer to 1"
            )
        return scaling_fault(self.data, self.a, tol)


class Relaxation(Problem):
    """The paper's additional relaxation: (20) without N >= 0."""

    relaxed = True


TwoLayerSolution: TypeAlias = Solution[Problem, Primal, Dual]


def _validated_labels(labels: Any, t: int, n_classes: Any) -> tuple[Array, int]:
    meaning = "y holds class numbers 0..m-1, and -1 for an unlabelled point"
    try:
        y = real_array("y", labels)
    except InputError as error:
        raise InputError(f"{error} ({meaning})") from error
    if y.shape != (t,):
        raise InputError(f"y must have shape ({t},), one label per point; got {y.shape}")
    if (bad := (y != np.round(y)) | (y < -1)).any():
        raise InputError(f"y[{bad.argmax()}] is {y[bad][0]:g}, but {meaning}")
    if y.max() < 0:
        raise InputError("y has no labelled point: every entry is -1; label at least one")
    least = max(2, int(y.max()) + 1)
    m = least if n_classes is None else positive_integer("n_classes", n_classes)
    if m < least:
        raise InputError(f"n_classes must be at least {least} for this y, got {m}")
    limits.require(m, "classes", limits.CLASSES, meaning)
    if n_classes is None and set(np.unique(y)) == {-1, 1}:
        warnings.warn(
            "y holds only -1 and 1, and -1 means unlabelled. For two classes use 0 and 1; "
            "if one labelled class is what you meant, pass n_classes to silence this",
            stacklevel=3,
        )
    return y.astype(np.int64), m
