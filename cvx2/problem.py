"""An instance of problem (20), validated once."""

import warnings
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from cvx2.arrays import EPS, Array, Matrix, frozen
from cvx2.errors import InputError, SizeError
from cvx2.numerics.data import Data, Features, Kernel
from cvx2.numerics.repair import validated_kernel
from cvx2.scaling import scaling_fault
from cvx2.storage import Archive, PathLike, read_archive, write_archive
from cvx2.validation import positive_integer, positive_number, real_array, real_matrix

FORMAT_VERSION = 1
MAX_CLASSES = 10_000
WEIGHT_RANGE = (1e-30, 1e30)
_SETTINGS = ("alpha", "beta", "gamma", "k", "n_classes")


class Problem:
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

    X: Matrix  # None if the problem was made from a kernel
    K: Matrix  # None unless it was
    data: Data  # whichever of the two there is, with the products that bounds need
    y: Array
    alpha: float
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
        self._settle(Features(real_matrix("X", X)), y, alpha, beta, gamma, k, n_classes)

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
    ) -> "Problem":
        """The problem with a t x t input kernel. One that is indefinite by rounding is repaired."""
        problem = cls.__new__(cls)
        data = Kernel(validated_kernel("the kernel K", K))
        problem._settle(data, y, alpha, beta, gamma, k, n_classes)
        return problem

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
        settings = {name: getattr(self, name) for name in ("y", *_SETTINGS)}
        problem = Problem.__new__(Problem)
        problem._settle(data, **settings | changes)
        return problem

    def _settle(
        self, data: Data, y: Any, alpha: Any, beta: Any, gamma: Any, k: Any, n_classes: Any
    ) -> None:
        matrix, kernel = frozen(data.matrix), isinstance(data, Kernel)
        vars(self).update(data=data, X=None if kernel else matrix, K=matrix if kernel else None)
        for name, value in (("alpha", alpha), ("beta", beta), ("gamma", gamma)):
            vars(self)[name] = weight = positive_number(name, value)
            if not WEIGHT_RANGE[0] <= weight <= WEIGHT_RANGE[1]:
                raise InputError(f"{name} = {weight:g} is outside {WEIGHT_RANGE}; rescale the data")
        y, n_classes = _validated_labels(y, self.t, n_classes)
        vars(self).update(y=frozen(y), k=positive_integer("k", k), n_classes=n_classes)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a Problem is immutable; use problem.replace({name}=...)")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a Problem is immutable")

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if vars(self).pop("_shared", None) is not None:  # pickled when a problem held its factor
            K = None if self.K is None else validated_kernel("K", self.K, lenient=True)
            self._settle(
                Features(self.X) if K is None else Kernel(K),
                *(state[name] for name in ("y", *_SETTINGS)),
            )
        for value in state.values():
            if isinstance(value, np.ndarray) or sparse.issparse(value):
                frozen(value)

    def __repr__(self) -> str:
        data = "kernel" if self.X is None else f"features={self.X.shape[1]}"
        settings = ", ".join(f"{name}={getattr(self, name):g}" for name in _SETTINGS)
        return f"Problem(t={self.t}, labelled={len(self.labelled)}, {data}, {settings})"

    @property
    def t(self) -> int:
        """The number of points."""
        return self.data.t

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

    def save(self, path: PathLike) -> None:
        """Write a versioned .npz file, atomically."""
        write_archive(path, "problem", FORMAT_VERSION, problem_fields(self))

    @classmethod
    def load(cls, path: PathLike) -> "Problem":
        """Read a saved problem, or a plain .npz with X or K, y, and any of the settings."""
        with read_archive(path, "problem", FORMAT_VERSION, allow_plain=True) as archive:
            return problem_from_archive(archive)


def problem_fields(problem: Problem) -> dict[str, Any]:
    """What a file holds of a problem."""
    return {name: getattr(problem, name) for name in ("X", "K", "y", *_SETTINGS)}


def problem_from_archive(archive: Archive) -> Problem:
    """The inverse of `problem_fields`. Only a plain file may leave settings to their defaults."""
    settings = {n: archive.scalar(n) for n in _SETTINGS if archive.version or n in archive}
    if "K" in archive and "X" in archive:
        raise InputError("it holds both X and K; keep one")
    if "K" in archive:
        K = archive.array("K")
        if archive.version:  # it was accepted once, when rounding was measured by the largest entry
            K = validated_kernel("the kernel K", K, lenient=True)
        return Problem.from_kernel(K, archive.array("y"), **settings)
    return Problem(archive.array("X"), archive.array("y"), **settings)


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
    if m > MAX_CLASSES:
        raise SizeError(f"{m} classes is past the limit of {MAX_CLASSES}; {meaning}")
    if n_classes is None and set(np.unique(y)) == {-1, 1}:
        warnings.warn(
            "y holds only -1 and 1, and -1 means unlabelled. For two classes use 0 and 1; "
            "if one labelled class is what you meant, pass n_classes to silence this",
            stacklevel=4,
        )
    return y.astype(np.int64), m
