"""The shape of a model: validated data, a certificate, and a way to and from files."""

import inspect
import math
from abc import ABC, abstractmethod
from inspect import signature
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeVar

import numpy as np

from cvx2.core import files, limits
from cvx2.core.errors import InputError
from cvx2.core.files import Archive
from cvx2.core.interchange import PathLike
from cvx2.core.released import migrated
from cvx2.core.repair import validated_kernel
from cvx2.core.scaling import scaling_fault
from cvx2.core.validation import real_matrix, require_entries, shape_of
from cvx2.core.witness import shaped_like
from cvx2.numerics.arrays import Array, Matrix, dense, frozen
from cvx2.numerics.bracket import Bracket
from cvx2.numerics.data import Data, Features, Kernel

PrimalT = TypeVar("PrimalT")
DualT = TypeVar("DualT")

MODELS: dict[str, type["BaseProblem[Any, Any]"]] = {}  # by the names that files know them by


class BaseProblem(ABC, Generic[PrimalT, DualT]):
    """An instance of one model, validated once and immutable.

    A subclass takes a name, as in `class Ridge(BaseProblem, model="ridge")`. Its `__init__` keeps
    each argument under the argument's own name, through `set_fields`, and that is what is saved.
    A witness is an array, or a named tuple of arrays.

    `trivial`, `feasible`, `objective` and `bound` are the certificate. They use the data as given
    and a witness, and nothing of any solver, and they pay for their own rounding.
    """

    model: ClassVar[str]
    MAX_POINTS: ClassVar[float]
    OPTIONS: ClassVar[tuple[str, ...]] = ()  # arguments that a saved file has only if they are set
    factored: ClassVar[bool] = False  # whether the primal's parts may have any common width
    t: int = 0  # the number of points
    floor: float = 0.0  # the gap divides by max(|objective|, floor)
    least: float = 0.0  # no objective is below this

    def __init_subclass__(cls, model: str | None = None) -> None:
        super().__init_subclass__()
        if model is not None:
            cls.model, MODELS[model] = model, cls
            cls.MAX_POINTS = limits.SIZES.get(model, limits.OTHER_SIZES).fast

    @abstractmethod
    def trivial(self) -> tuple[PrimalT, DualT]:
        """A primal and a dual witness that take no solving."""

    def feasible(self, primal: PrimalT) -> PrimalT:
        """A feasible point near `primal`: itself if it is feasible, or else see `is_feasible`."""
        return primal

    @abstractmethod
    def objective(self, point: PrimalT, /) -> float:
        """The objective at a result of `feasible`, rounded up."""

    @abstractmethod
    def bound(self, dual: DualT, /) -> float:
        """A lower bound on the optimum, valid for any multipliers of the right shape."""

    def upper_bound(self, primal: PrimalT) -> tuple[float, PrimalT]:
        """The objective at the feasible point made from `primal`, and that point."""
        with np.errstate(all="ignore"):  # whatever overflows gives no bound
            point = self.feasible(primal)
            return float(np.fmin(self.objective(point), math.inf)), point

    def lower_bound(self, dual: DualT) -> tuple[float, DualT]:
        """What these multipliers prove, and the multipliers to keep for it."""
        with np.errstate(all="ignore"):
            value = self.bound(dual)
        return (value if self.least < value < math.inf else self.least), dual

    def objective_below(self, point: PrimalT, /) -> float:
        """`objective`, rounded down. Without it, `check` cannot prove that a point is too high."""
        return -math.inf

    def is_feasible(self, primal: PrimalT, /) -> bool | None:
        """Whether a point that `feasible` moved met the constraints exactly. None is unknown."""
        return False

    def unrepaired(self, primal: PrimalT, point: PrimalT, /) -> Bracket | None:
        """The objective's formula at `primal`, which `feasible` moved to `point`.

        The bounds must hold if `primal` is feasible. They keep the repair from deciding a verdict.
        """
        return None

    def witnesses(self, primal: PrimalT, dual: DualT) -> tuple[PrimalT, DualT]:
        """Copies for a solution, checked to be finite and shaped like the trivial ones."""
        like_primal, like_dual = self.trivial()
        primal = shaped_like("primal", primal, like_primal, factors=self.factored)
        return primal, shaped_like("dual", dual, like_dual)

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        """Advice, if the scale of the data keeps `tol` from being proved."""
        return None

    def relaxation(self) -> "BaseProblem[PrimalT, DualT]":
        """The looser problem that a solution marked `relaxed` refers to."""
        raise InputError(f"a {type(self).__name__} has no additional relaxation")

    @classmethod
    def require_size(cls, t: int) -> None:
        """Refuse more than `MAX_POINTS` points."""
        limits.require(t, f"points of a {cls.__name__}", cls.MAX_POINTS, "use a sample of them")

    def arguments(self) -> dict[str, Any]:
        """What would make this problem again."""
        return {name: getattr(self, name) for name in signature(type(self)).parameters}

    def remade(self, **changes: Any) -> Self:
        """This problem with some of its `arguments` changed."""
        return type(self)(**self.arguments() | changes)

    def subset(self, rows: Array) -> Self:
        """This problem on some of its points, in the order given."""
        data = {name: value for name, value in self.arguments().items() if value is not None}
        changes = {name: data[name][rows] for name in data.keys() & {"X", "y", "Y"}}
        for name in data.keys() & {"K", "kernels"}:
            changes[name] = data[name][..., rows, :][..., rows]
        return self.remade(**changes)

    def file_fields(self) -> dict[str, Any]:
        """What a file holds of it."""
        return ({} if self.model == files.FIRST_MODEL else {"model": self.model}) | self.arguments()

    def save(self, path: PathLike) -> None:
        """Write a versioned file, atomically: .mat or .json by that suffix, and otherwise .npz."""
        fields = self.file_fields()
        files.write_fields(path, "problem", files.version_for(fields), fields)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved problem, or a plain file with the data and any of the settings."""
        with files.checked(
            files.open_fields(path), path, "problem", files.LATEST, allow_plain=True
        ) as archive:
            return cls.from_archive(archive)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        """The inverse of `file_fields`. Only a plain file may leave settings to their defaults."""
        name = archive.scalar("model") if "model" in archive else files.FIRST_MODEL
        if (kind := MODELS.get(name)) is None:
            raise InputError(f"its model {name!r} is unknown; import the module that defines it")
        if not issubclass(kind, cls):
            raise InputError(f"it holds a {kind.__name__}; read it with cvx2.load")
        if "X" in archive and "K" in archive:
            raise InputError("it holds both X and K; keep one")
        parameters = signature(kind).parameters
        archive.refuse_misspellings([*parameters, "K", "model"])
        arguments = {
            name: _argument(archive, name, item.default)
            for name, item in parameters.items()
            if item.default is item.empty or archive.version or name in archive
            if not (name == "X" and "K" in archive) and name not in kind.OPTIONS
        }
        arguments |= {name: _option(archive, name) for name in kind.OPTIONS if name in archive}
        return kind.from_arguments(archive, arguments)

    @classmethod
    def from_arguments(cls, archive: Archive, arguments: dict[str, Any]) -> Self:
        """The last step of `from_archive`."""
        return cls(**arguments)

    def set_fields(self, **fields: Any) -> None:
        """For `__init__`: set attributes, and make the arrays among them read-only."""
        vars(self).update({name: frozen(value) for name, value in fields.items()})

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        way = f"use problem.replace({name}=...)" if hasattr(self, "replace") else "make a new one"
        raise AttributeError(f"a {type(self).__name__} is immutable; {way}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.set_fields(**migrated(self.model, state))

    def __repr__(self) -> str:
        shown = {n: v for n, v in self.arguments().items() if isinstance(v, int | float | str)}
        settings = "".join(f", {name}={value!r}" for name, value in shown.items())
        return f"{type(self).__name__}(t={self.t}{settings})"


class KernelProblem(BaseProblem[PrimalT, DualT]):
    """A problem whose points are rows of X, used as given, or come as a kernel K.

    Weights W are in X's own coordinates or are coefficients of K's columns, so that the
    responses on the training points are X @ W or K @ W.
    """

    takes_sparse: ClassVar[bool] = False  # otherwise a sparse X is made dense
    X: Matrix | None  # None if the problem was made from a kernel
    K: Array | None  # None unless it was
    data: Data  # whichever of the two there is, with the products that bounds need
    alpha: float

    def __init__(self, X: Any) -> None:
        """X may also be `Data`, which is not validated again."""
        if not isinstance(X, Data):
            self.require_size((*shape_of(X), 0)[0])
            if not self.takes_sparse:
                require_entries(
                    "X", shape_of(X), "use fewer rows or columns, or pass the kernel XX'"
                )
            X = real_matrix("X", X)
            X = Features(X if self.takes_sparse else dense(X))
        given = {"X": None, "K": None} | {"K" if isinstance(X, Kernel) else "X": X.matrix}
        self.set_fields(**given, t=X.t, data=X)

    @classmethod
    def from_kernel(cls, K: Any, *args: Any, **settings: Any) -> Self:
        """The same problem with a t x t input kernel in place of X."""
        cls.require_size((*shape_of(K), 0)[0])
        return cls(Kernel(validated_kernel("the kernel K", K)), *args, **settings)

    def arguments(self) -> dict[str, Any]:
        return {"X": self.X, "K": self.K} | super().arguments()

    def remade(self, **changes: Any) -> Self:
        arguments = self.arguments() | changes
        X, K = arguments.pop("X"), arguments.pop("K")
        return type(self)(X, **arguments) if K is None else self.from_kernel(K, **arguments)

    @classmethod
    def from_arguments(cls, archive: Archive, arguments: dict[str, Any]) -> Self:
        if "K" not in archive:
            return cls(**arguments)
        # A saved kernel was accepted once, perhaps with rounding measured by its largest entry.
        K = validated_kernel("the kernel K", archive.array("K"), lenient=bool(archive.version))
        return cls(Kernel(K), **arguments)

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        return scaling_fault(self.data, self.alpha, tol)

    def no_weights(self, columns: int) -> Array:
        """W = 0."""
        limits.require_columns(self.data.width)
        return np.zeros((self.data.width, columns))


def _option(archive: Archive, name: str) -> Any:
    """A word, a vector, which MATLAB makes a column, or a square matrix."""
    value = archive.array(name)
    if value.dtype.kind == "U":
        return archive.scalar(name)
    return value if name == "affinity" else dense(value).ravel()


def _argument(archive: Archive, name: str, default: Any) -> Any:
    """MATLAB has only matrices. A setting that can be a word can also be a list of weights."""
    value = archive.array(name)
    if default is inspect.Parameter.empty:
        is_vector = name == "y" and value.size == max(value.shape, default=1)
        return value.ravel() if is_vector else value
    return value.ravel() if isinstance(default, str) and value.size > 1 else archive.scalar(name)
