"""An instance of problem (20), validated once."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from scipy import sparse

from cvx2.core import archives, limits, models
from cvx2.core.errors import InputError
from cvx2.core.solution import Solution
from cvx2.core.validation import (
    choice,
    positive_integer,
    real_array,
    real_matrix,
    scaling_fault,
    shape_of,
    weight,
)
from cvx2.numerics.arrays import EPS, Array, Sparse
from cvx2.two_layer import bounds
from cvx2.two_layer.losses import HINGE, LOSSES, Hinge
from cvx2.two_layer.terms import Dual, Primal, Terms

RANK_CUT = 1e-6  # eigenvalues of N below this share of the largest do not count towards its rank
_SETTINGS = ("alpha", "beta", "gamma", "k", "n_classes")

_ASYMMETRY = 1e-6  # of the largest entry: as much as single precision can leave


class Problem(Terms, model=models.FIRST):
    """The data and the weights of problem (20). It cannot be changed, but `replace` makes a copy.

    Parameters
    ----------
    X : (t, n) array or sparse matrix
        The data, with a row for each point. It is used as given, with no centring or scaling.
    y : (t,) integers
        A class from 0 to m - 1 for each point, or -1 if it is unlabelled. For the squared loss it
        holds real targets, as a vector or a t x m matrix, with NaN for an unlabelled point.
    alpha : float
        The penalty on the first layer's weights, which multiplies |W|^2/2.
    beta : float
        The penalty on the second layer's weights, which multiplies |V|^2/2.
    gamma : float
        The weight of the second layer against the first.
    k : int
        The number of hidden units that are on for each point, which is the diagonal of N.
    n_classes : int, optional
        The number m of classes. By default it is max(y) + 1, and at least 2.
    loss : "hinge", "softmax" or "squared"
        The loss of the second layer. If this and the next three options keep their defaults, the
        problem is the paper's.
    sample_weight : (t,) array, optional
        A factor on both losses of each point. A weight of 2 acts as two copies of the point.
    class_weight : (m,) array, dict or "balanced", optional
        A factor for each class, on the second layer's loss of that class's points.
    affinity : (t, t) array or sparse matrix, optional
        A symmetric matrix A, whose diagonal is ignored. A positive entry pulls two codes together,
        at the cost A_ij (1 - N_ij/k). A negative one pushes them apart, at the cost |A_ij| N_ij/k.
    """

    takes_sparse = factored = True
    OPTIONS: ClassVar[tuple[str, ...]] = ("loss", "sample_weight", "class_weight", "affinity")
    ROWS = ("X", "y", "sample_weight")
    SQUARES = ("K", "affinity")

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
        loss: str = HINGE,
        sample_weight: Any = None,
        class_weight: Any = None,
        affinity: Any = None,
    ) -> None:
        super().__init__(X)
        self.set_fields(alpha=weight("alpha", alpha), beta=weight("beta", beta))
        self.set_fields(gamma=weight("gamma", gamma), k=positive_integer("k", k))
        if choice("loss", loss, tuple(LOSSES)) != self.loss:
            self.set_fields(loss=str(loss))
        validated = _validated_labels if self.second_loss.takes_classes else validated_targets
        y, n_classes = validated(y, self.t, n_classes)
        self.set_fields(y=y, n_classes=n_classes)
        if sample_weight is not None:
            f = validated_weights("sample_weight", sample_weight, self.t, "point")
            self.set_fields(sample_weight=f)
        if class_weight is not None:
            weights = class_weights(class_weight, self.labels, n_classes, self.sample_weight)
            self.set_fields(class_weight=weights)
        if affinity is not None:
            self.set_fields(affinity=validated_affinity(affinity, self.t))
        if not self.w.any():
            raise InputError("every labelled point has a weight of zero; give one a larger weight")
        if not self.Y[self.w > 0].any():  # the optimum is 0
            self.set_fields(floor=1.0)

    @classmethod
    def from_kernel(
        cls,
        K: Any,
        y: Any,
        *,
        alpha: float = 0.1,
        beta: float = 1.0,
        gamma: float = 1.0,
        k: int = 1,
        n_classes: int | None = None,
        loss: str = HINGE,
        sample_weight: Any = None,
        class_weight: Any = None,
        affinity: Any = None,
    ) -> Self:
        """Make the problem from an input kernel in place of X.

        Parameters
        ----------
        K : (t, t) array
            The kernel between the points. It must be symmetric and PSD. If it misses that by no
            more than the rounding error of single precision, it is repaired.
        y : (t,) integers
            A class for each point, or -1 if it is unlabelled, as for `Problem`.
        alpha : float
            The penalty on the first layer's weights.
        beta : float
            The penalty on the second layer's weights.
        gamma : float
            The weight of the second layer against the first.
        k : int
            The number of hidden units that are on for each point.
        n_classes : int, optional
            The number of classes.
        loss : "hinge", "softmax" or "squared"
            The loss of the second layer.
        sample_weight : (t,) array, optional
            A factor on both losses of each point.
        class_weight : (m,) array, dict or "balanced", optional
            A factor on the second layer's loss for each class.
        affinity : (t, t) array or sparse matrix, optional
            A symmetric matrix that pulls codes together or pushes them apart, as for `Problem`.
        """
        return super().from_kernel(
            K,
            y,
            alpha=alpha,
            beta=beta,
            gamma=gamma,
            k=k,
            n_classes=n_classes,
            loss=loss,
            sample_weight=sample_weight,
            class_weight=class_weight,
            affinity=affinity,
        )

    @classmethod
    def from_arguments(cls, archive: archives.Archive, arguments: dict[str, Any]) -> Self:
        problem = super().from_arguments(archive, arguments)
        unsure = "n_classes" not in archive and problem.second_loss.takes_classes
        if unsure and 0 not in problem.y and problem.y.max() > 1:
            raise InputError(
                "no label is 0: were the labels counted from 1? If so, subtract 1 from each but "
                "-1; if class 0 is meant to be empty, add n_classes to the file"
            )
        return problem

    def relaxation(self) -> "Problem":
        if self.prior.apart is not None:
            raise InputError(
                "without N >= 0, a negative affinity would be a reward with no floor at 0; solve "
                "the problem with that constraint, or leave those entries out"
            )
        return Relaxation(self.data, self.y, **self.settings)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the constructor, except the data, the labels and any unset option."""
        return {name: getattr(self, name) for name in _SETTINGS} | self.options

    @property
    def departures(self) -> list[str]:
        """The names of the options by which this differs from the paper's problem (20)."""
        has_hinge = type(self.second_loss) is Hinge  # a subclass is another loss
        return [name for name in self.options if not (name == "loss" and has_hinge)]

    def require_plain(self, what: str) -> None:
        """Raise `InputError` if the problem has any of the four options.

        Parameters
        ----------
        what : str
            The name of the function that cannot take them, for the message.
        """
        names = ", ".join(self.departures)
        if names:
            raise InputError(f"{what} is for problem (20) as it stands, and cannot take {names}")

    def __repr__(self) -> str:
        data = "kernel" if self.X is None else f"features={self.X.shape[1]}"
        shown = [f"{name}={getattr(self, name):g}" for name in _SETTINGS]
        shown += [
            f"loss={self.loss!r}" if name == "loss" else f"{name}=..." for name in self.options
        ]
        return f"Problem(t={self.t}, labelled={len(self.labelled)}, {data}, {', '.join(shown)})"

    def feasible(self, primal: Primal) -> Primal:
        return bounds.feasible_point(primal, relaxed=self.relaxed)

    def objective(self, point: Primal) -> float:
        return bounds.objective_above(self, point)[0]

    def bound(self, dual: Dual) -> float:
        return self.lower_bound(dual)[0]

    def lower_bound(self, dual: Dual) -> tuple[float, Dual]:
        if dual is self.trivial()[1]:  # with which every solve starts
            return 0.0, dual
        P = sparse.csr_array((self.t, self.t)) if self.relaxed else dual.P
        return bounds.lower_bound(self, dual._replace(P=P))

    def witnesses(self, primal: Primal, dual: Dual) -> tuple[Primal, Dual]:
        primal, dual = super().witnesses(primal, dual)
        return primal, bounds.sparse_dual(dual)

    def latent_kernel(self, primal: Primal) -> Array:
        """Return the latent kernel N = k HH'.

        Parameters
        ----------
        primal : Primal
            The factors (H, W, V) of a feasible point.
        """
        N = primal.H @ primal.H.T
        N *= self.k
        np.fill_diagonal(N, self.k)
        return N if self.relaxed else np.maximum(N, 0, out=N)  # only rounding is clipped

    def latent_rank(self, primal: Primal) -> int:
        """Return the number of eigenvalues of N that are above 1e-6 of the largest.

        Parameters
        ----------
        primal : Primal
            The factors (H, W, V) of a feasible point.
        """
        values = np.linalg.svd(primal.H, compute_uv=False) ** 2
        return int((values > RANK_CUT * values[0]).sum())

    def class_scores(self, primal: Primal) -> Array:
        """Return the scores B = HV', with a row for each point and a column for each class.

        Parameters
        ----------
        primal : Primal
            The factors (H, W, V) of a feasible point.
        """
        return primal.H @ primal.V.T

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        # Each point's margins and multipliers are of size 1, and are known to some hundred eps.
        unit = float(self.f.mean())
        size = max(self.first_cost, self.gamma * self.w.max() * self.target_size**2)
        if 1e3 * self.t * EPS * size > tol * objective and (
            objective < 1e-3 * unit or size > 1e3 * unit
        ):
            return scaling_fault(self.data, self.a, tol) or (
                f"at this scaling no smaller gap could be proved, as the optimum is at most "
                f"{objective:.0e} among terms of size {size:.0e}; bring alpha, "
                "beta, gamma and any real targets nearer to 1"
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
    bad = (y != np.round(y)) | (y < -1)
    if bad.any():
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


def validated_targets(targets: Any, t: int, n_classes: Any = None) -> tuple[Array, int]:
    """A t x m matrix whose rows are finite or all NaN, and m."""
    Y = real_array("y", targets, "mark an unlabelled point with NaN", gaps=True)
    if Y.ndim == 1 and Y.size and (len(Y) == t or t == 1):
        Y = Y.reshape(t, -1)
    if Y.ndim != 2 or len(Y) != t or not Y.size:
        raise InputError(f"y must have shape ({t},) or ({t}, m), a row per point; got {Y.shape}")
    absent = np.isnan(Y)
    m = Y.shape[1]
    partly = absent.any(axis=1) & ~absent.all(axis=1)
    if partly.any():
        raise InputError(
            f"row {partly.argmax()} of y is NaN in part; fill it in, or make it all NaN"
        )
    if absent.all():
        raise InputError("y has no labelled point: every entry is NaN; give at least one a target")
    if np.nanmax(np.abs(Y)) > limits.WEIGHT_RANGE[1]:
        raise InputError(f"y has entries beyond {limits.WEIGHT_RANGE[1]:g}; rescale it")
    if n_classes is not None and positive_integer("n_classes", n_classes) != m:
        raise InputError(f"y has {m} columns, and n_classes is {n_classes}; pass n_classes=None")
    limits.require(m, "columns of y", limits.CLASSES, "use fewer, such as its principal components")
    return Y, m


def validated_weights(name: str, value: Any, count: int, each: str) -> Array:
    """`count` weights, of which some may be 0."""
    weights = real_array(name, value)
    if weights.shape != (count,):
        raise InputError(
            f"{name} must have shape ({count},), one weight for each {each}; got {weights.shape}"
        )
    least, most = limits.WEIGHT_RANGE
    bad = (weights != 0) & ~((least <= weights) & (weights <= most))
    if bad.any():
        raise InputError(
            f"{name}[{bad.argmax()}] is {weights[bad][0]:g}, but a weight must be 0 or "
            f"from {least:g} to {most:g}"
        )
    if not weights.any():
        raise InputError(f"{name} is zero for every {each}; give at least one a weight above zero")
    return weights


def class_weights(value: Any, y: Array, m: int, sample_weight: Array | None) -> Array:
    """From m weights, a mapping of some classes to theirs, or "balanced".

    "balanced" gives each class that has labels the same total weight, and keeps the sum.
    """
    if isinstance(value, str):
        if value != "balanced":
            raise InputError(f'class_weight must be "balanced", a dict or a list, got {value!r}')
        known = y >= 0
        totals = np.bincount(y[known], None if sample_weight is None else sample_weight[known], m)
        present = totals > 0
        value = np.ones(m)
        value[present] = totals.sum() / (present.sum() * totals[present])
    elif isinstance(value, Mapping):
        unknown = [key for key in value if key not in range(m)]
        if unknown:
            raise InputError(f"class_weight has the key {unknown[0]!r}, but classes are 0..{m - 1}")
        value = [value.get(c, 1.0) for c in range(m)]
    return validated_weights("class_weight", value, m, "class")


def validated_affinity(value: Any, t: int) -> Sparse | None:
    """An exactly symmetric copy, less its diagonal, which costs nothing. None if that is all."""
    if shape_of(value)[:1] != (t,) or (A := real_matrix("affinity", value)).shape != (t, t):
        raise InputError(
            f"affinity must have shape ({t}, {t}), a row and a column for every point, labelled "
            f"or not; got {shape_of(value)}"
        )
    A = sparse.csr_array(A)
    largest = abs(A).max()
    if largest > limits.WEIGHT_RANGE[1]:
        raise InputError(f"affinity has entries beyond {limits.WEIGHT_RANGE[1]:g}; rescale it")
    if abs(A - A.T).max() > _ASYMMETRY * largest:
        raise InputError("affinity must be symmetric; for a neighbour graph A, pass (A + A.T) / 2")
    if A.min() < 0 and A.diagonal().max() > 0 and sparse.triu(A, 1).max() <= 0:
        raise InputError(
            "affinity is positive only on its diagonal, as a Laplacian is, so it would push "
            "similar points apart; pass similarities, or set the diagonal to 0 if you mean that"
        )
    upper = sparse.triu((A + A.T) / 2, 1, format="csr")
    upper.eliminate_zeros()
    return sparse.csr_array(upper + upper.T) if upper.nnz else None
