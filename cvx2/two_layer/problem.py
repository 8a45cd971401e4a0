"""An instance of problem (20), validated once."""

from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy import sparse

from cvx2.core import files, limits
from cvx2.core.errors import InputError
from cvx2.core.problem import KernelProblem
from cvx2.core.scaling import scaling_fault
from cvx2.core.solution import Solution
from cvx2.core.validation import choice, positive_integer, real_array, weight
from cvx2.numerics.arrays import EPS, Array, Sparse, frozen
from cvx2.numerics.ball import Ball
from cvx2.numerics.data import Data
from cvx2.two_layer import bounds, options
from cvx2.two_layer.losses import LOSSES, Loss
from cvx2.two_layer.prior import Prior
from cvx2.two_layer.witness import Dual, Primal

RANK_CUT = 1e-6  # eigenvalues of N below this share of the largest do not count towards its rank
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
    loss : "hinge" or "softmax"
        The second layer's. With this and the next three left alone, the problem is (20).
    sample_weight : (t,) array, optional
        Multiplies both of a point's losses. A whole number is as many copies of the point.
    class_weight : (m,) array, dict or "balanced", optional
        Multiplies the second layer's loss of that class's points.
    affinity : (t, t) array or sparse matrix, optional
        A symmetric A >= 0, which adds sum_ij A_ij (1 - N_ij/k): it pulls those codes together.
    """

    takes_sparse = factored = True
    relaxed: ClassVar[bool] = False
    OPTIONS = files.OPTIONS
    y: Array
    beta: float
    gamma: float
    k: int
    n_classes: int
    loss: str = "hinge"
    sample_weight: Array | None = None
    class_weight: Array | None = None
    affinity: Sparse | None = None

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
        loss: str = "hinge",
        sample_weight: Any = None,
        class_weight: Any = None,
        affinity: Any = None,
    ) -> None:
        super().__init__(X)
        self.set_fields(alpha=weight("alpha", alpha), beta=weight("beta", beta))
        self.set_fields(gamma=weight("gamma", gamma), k=positive_integer("k", k))
        y, n_classes = _validated_labels(y, self.t, n_classes)
        self.set_fields(y=y, n_classes=n_classes)
        if choice("loss", loss, tuple(LOSSES)) != self.loss:
            self.set_fields(loss=str(loss))
        if sample_weight is not None:
            f = options.validated_weights("sample_weight", sample_weight, self.t, "point")
            self.set_fields(sample_weight=f)
        if class_weight is not None:
            weights = options.class_weights(class_weight, y, n_classes, self.sample_weight)
            self.set_fields(class_weight=weights)
        if affinity is not None:
            self.set_fields(affinity=options.validated_affinity(affinity, self.t))
        if not self.w.any():
            raise InputError("every labelled point has a weight of zero; give one a larger weight")

    @classmethod
    def from_kernel(cls, K: Any, y: Any, **settings: Any) -> Self:
        """The problem with a t x t input kernel. One that is indefinite by rounding is repaired."""
        return super().from_kernel(K, y, **settings)

    @classmethod
    def from_arguments(cls, archive: files.Archive, arguments: dict[str, Any]) -> Self:
        problem = super().from_arguments(archive, arguments)
        if "n_classes" not in archive and 0 not in problem.y and problem.y.max() > 1:
            raise InputError(
                "no label is 0: were the labels counted from 1? If so, subtract 1 from each but "
                "-1; if class 0 is meant to be empty, add n_classes to the file"
            )
        return problem

    def replace(self, **changes: Any) -> "Problem":
        """The same points with another y, or other values of any of the keyword arguments.

        The copy shares this problem's data, and any factor made of it.
        """
        settings = ("y", *_SETTINGS, *self.OPTIONS)
        if unknown := sorted(changes.keys() - set(settings)):
            raise InputError(f"replace takes {', '.join(settings)}; got {', '.join(unknown)}")
        return self.on(self.data, **changes)

    def on(self, data: Data, **changes: Any) -> "Problem":
        """This problem's settings on other points, which are not validated again."""
        return type(self)(data, changes.pop("y", self.y), **self.settings | changes)

    def on_rows(self, data: Data, rows: Array) -> "Problem":
        """The same for data that stands for these of the points."""
        return self.on(data, y=self.y[rows], **self._per_point(rows))

    def subset(self, rows: Array) -> Self:
        M = self.data.matrix[rows]
        data = {"K": M[:, rows]} if self.X is None else {"X": M}
        return self.remade(y=self.y[rows], **data, **self._per_point(rows))

    def _per_point(self, rows: Array) -> dict[str, Any]:
        f, A = self.sample_weight, self.affinity
        return {
            "sample_weight": None if f is None else f[rows],
            "affinity": None if A is None else A[rows][:, rows],
        }

    def relaxation(self) -> "Problem":
        return Relaxation(self.data, self.y, **self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """Every argument but the data, the labels, and the options that are left alone."""
        return {name: getattr(self, name) for name in _SETTINGS} | self.options

    @property
    def options(self) -> dict[str, Any]:
        """The arguments by which this problem differs from (20)."""
        return {name: value for name in self.OPTIONS if (value := vars(self).get(name)) is not None}

    def require_plain(self, what: str) -> None:
        """Refuse the options on behalf of something that cannot take them."""
        if names := ", ".join(self.options):
            raise InputError(f"{what} is for problem (20) as it stands, and cannot take {names}")

    def arguments(self) -> dict[str, Any]:
        every = super().arguments()
        return {name: every[name] for name in every if name not in self.OPTIONS} | self.options

    def __repr__(self) -> str:
        data = "kernel" if self.X is None else f"features={self.X.shape[1]}"
        shown = [f"{name}={getattr(self, name):g}" for name in _SETTINGS]
        shown += [
            f"loss={self.loss!r}" if name == "loss" else f"{name}=..." for name in self.options
        ]
        return f"Problem(t={self.t}, labelled={len(self.labelled)}, {data}, {', '.join(shown)})"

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

    @property
    def second_loss(self) -> Loss:
        return LOSSES[self.loss]

    @cached_property
    def f(self) -> Array:
        """Each point's weight in the first layer."""
        return frozen(np.ones(self.t)) if self.sample_weight is None else self.sample_weight

    @cached_property
    def w(self) -> Array:
        """Each labelled point's weight in the second: f times its class's, rounded to a double."""
        w = self.f[self.labelled]
        return frozen(w if self.class_weight is None else w * (self.Y @ self.class_weight))

    @cached_property
    def prior(self) -> Prior | None:
        return None if self.affinity is None else Prior(self.affinity)

    @cached_property
    def level(self) -> Ball:
        """f + A1: what F loses with each entry of diag N/k, before any margin. In (20) it is 1."""
        return Ball(self.f) if self.prior is None else self.prior.degrees + self.f

    def trivial(self) -> tuple[Primal, Dual]:
        """N = k 11' with no weights, and the bound 0."""
        t, identity = self.t, sparse.eye_array(self.t, format="csr")
        primal = Primal(np.ones((t, 1)), self.no_weights(1), np.zeros((self.n_classes, 1)))
        return primal, Dual(
            identity, self.Y.copy(), sparse.csr_array((t, t)), self.level.mid.copy()
        )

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
        return int((values > RANK_CUT * values[0]).sum())

    def class_scores(self, primal: Primal) -> Array:
        """B = HV'."""
        return primal.H @ primal.V.T

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        """Advice, if the scale of the data or of the weights keeps `tol` from being proved."""
        # Each point's margins and multipliers are of size 1, and are known to some hundred eps.
        unit = float(self.f.mean())
        size = max(self.level.mid.max(), self.gamma * self.w.max())
        if 1e3 * self.t * EPS * size > tol * objective and (
            objective < 1e-3 * unit or size > 1e3 * unit
        ):
            return scaling_fault(self.data, self.a, tol) or (
                f"at this scaling no smaller gap could be proved, as the optimum is at most "
                f"{objective:.0e} among terms of size {size:.0e}; bring alpha, "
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
        raise InputError(
            "y holds only -1 and 1, and -1 means unlabelled. For two classes, pass (y + 1) // 2; "
            "if only class 1 has labels, give n_classes=2"
        )
    return y.astype(np.int64), m
