"""What the family's problems share: validated data, a size limit and the two bounds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import Any, ClassVar, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np
from scipy import sparse

from cvx2.arrays import Array, frozen
from cvx2.errors import InputError, SizeError
from cvx2.numerics.data import Data, Features, Kernel
from cvx2.numerics.repair import validated_kernel
from cvx2.problem import WEIGHT_RANGE
from cvx2.scaling import scaling_fault
from cvx2.status import Status
from cvx2.validation import LARGEST_ENTRY, positive_number, real_array, real_matrix

MAX_ENTRIES = 50_000_000  # of any one dense matrix of data: 400 MB

# A fast solver yields pairs (primal, dual), or None when it has nothing new but could be stopped.
# If it runs out, it returns the reason; None means that it stalled.
Candidates: TypeAlias = Generator[tuple[Any, Any] | None, None, Status | None]


class Problem(ABC):
    """An instance of one model, validated once and immutable.

    The underscored methods are its certificate. They use the data as given and a witness, and
    nothing of any solver, and they pay for their own rounding.
    """

    MAX_POINTS: ClassVar[int]
    t: int  # the number of points
    floor: float = 0.0  # the gap divides by max(|objective|, floor)
    least: float = 0.0  # no objective is below this

    @abstractmethod
    def _trivial(self) -> tuple[Any, Any]:
        """A primal and a dual witness that take no solving."""

    def _feasible(self, primal: Any) -> Any:
        """A feasible point near `primal`."""
        return primal

    @abstractmethod
    def _objective(self, primal: Any) -> float:
        """The objective at a result of `_feasible`, rounded up."""

    @abstractmethod
    def _bound(self, dual: Any) -> float:
        """A lower bound on the optimum, valid for any multipliers of the right shape."""

    @abstractmethod
    def scaling_fault(self, objective: float, tol: float) -> str | None:
        """Advice, if the scale of the data keeps `tol` from being proved."""

    def upper_bound(self, primal: Any) -> tuple[float, Any]:
        """The objective at the feasible point made from `primal`, and that point."""
        with np.errstate(all="ignore"):  # whatever overflows gives no bound
            point = self._feasible(primal)
            return float(np.fmin(self._objective(point), math.inf)), point

    def lower_bound(self, dual: Any) -> float:
        """What these multipliers prove."""
        with np.errstate(all="ignore"):
            value = self._bound(dual)
        return value if self.least < value < math.inf else self.least

    @classmethod
    def _require_size(cls, t: int) -> None:
        if t > cls.MAX_POINTS:
            raise SizeError(
                f"{t} points are past the limit of {cls.MAX_POINTS} for a {cls.__name__}; "
                "use a sample of them"
            )

    def _set(self, **fields: Any) -> None:
        for name, value in fields.items():
            vars(self)[name] = frozen(value) if isinstance(value, np.ndarray) else value

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable; make a new one")

    def __repr__(self) -> str:
        settings = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, int | float | str) and not name.startswith("_")
        )
        return f"{type(self).__name__}({', '.join(settings)})"


class _Kernel(NamedTuple):
    K: Any


class KernelProblem(Problem):
    """A problem whose points are rows of X, used as given, or come as a kernel K.

    Weights W are in X's own coordinates or are coefficients of K's columns, so that the
    responses on the training points are X @ W or K @ W.
    """

    X: Any  # None if the problem was made from a kernel
    K: Any  # None unless it was
    data: Data  # whichever of the two there is
    alpha: float

    def __init__(self, X: Any) -> None:
        data = X.K if isinstance(X, _Kernel) else X
        shape = shape_of(data)
        self._require_size(shape[0] if shape else 0)
        if isinstance(X, _Kernel):
            K = validated_kernel("the kernel K", data)
            self._set(X=None, K=K, t=len(K), data=Kernel(K))
            return
        require_entries("X", shape, "use fewer rows or columns, or pass the kernel XX'")
        X = real_matrix("X", data)
        X = X.toarray() if sparse.issparse(X) else X
        self._set(X=X, K=None, t=len(X), data=Features(X))

    @classmethod
    def from_kernel(cls, K: Any, *args: Any, **settings: Any) -> Self:
        """The same problem with a t x t input kernel in place of X."""
        return cls(_Kernel(K), *args, **settings)

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        return scaling_fault(self.data, self.alpha, tol)

    def _no_weights(self, columns: int) -> Array:
        return np.zeros((self.data.width, columns))


def shape_of(data: Any) -> tuple[int, ...]:
    """The shape, without a copy. Of a nested list, only the length."""
    if hasattr(data, "shape"):
        return tuple(data.shape)
    return (len(data),) if hasattr(data, "__len__") else ()


def require_entries(name: str, shape: tuple[int, ...], advice: str) -> None:
    """Refuse a matrix that would be too large when dense."""
    if np.prod(shape, dtype=float) > MAX_ENTRIES:
        raise SizeError(
            f"{name} would have shape {shape}, past the limit of {MAX_ENTRIES:,} entries; {advice}"
        )


def weight(name: str, value: Any) -> float:
    """A regularisation weight as a float."""
    number = positive_number(name, value)
    if not WEIGHT_RANGE[0] <= number <= WEIGHT_RANGE[1]:
        raise InputError(f"{name} = {number:g} is outside {WEIGHT_RANGE}; rescale the data")
    return number


def choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    """`value`, if it is one of the options."""
    if not (isinstance(value, str) and value in options):
        raise InputError(f"{name} must be one of {options}, got {value!r}")
    return value


def targets(y: Any, t: int) -> Array:
    """One real number for each point."""
    y = real_array("y", y)
    if y.shape != (t,):
        raise InputError(f"y must have shape ({t},), one value per point; got {y.shape}")
    if np.abs(y).max() > LARGEST_ENTRY:
        raise InputError(f"y has entries beyond {LARGEST_ENTRY:g}; rescale it")
    return y


def signs(y: Any, t: int) -> Array:
    """A label of -1 or 1 for each point."""
    y = targets(y, t)
    if (bad := np.abs(y) != 1).any():
        raise InputError(f"y must hold -1 and 1 only, but y[{bad.argmax()}] is {y[bad][0]:g}")
    return y
