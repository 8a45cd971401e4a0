"""The shape of a model: validated data, a certificate with its witnesses, and a way to files."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from inspect import signature
from typing import Any, ClassVar, Generic, NoReturn, Self, TypeVar, cast

import numpy as np

from cvx2 import released
from cvx2.core import archives, limits, models
from cvx2.core.archives import Archive
from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.core.validation import (
    real_array,
    real_matrix,
    require_entries,
    row_count,
    scaling_fault,
    shape_of,
    validated_kernel,
)
from cvx2.numerics.arrays import Array, Matrix, dense, frozen, is_sparse
from cvx2.numerics.ball import Bracket
from cvx2.numerics.data import Data, Features, Kernel

PrimalT = TypeVar("PrimalT")
DualT = TypeVar("DualT")

Witness = TypeVar("Witness")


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
    ROWS: ClassVar[tuple[str, ...]] = ("X", "y", "Y")  # arguments with a row for each point
    SQUARES: ClassVar[tuple[str, ...]] = ("K", "kernels")  # and those with a column for each too
    factored: ClassVar[bool] = False  # whether the primal's parts may have any common width
    t: int = 0  # the number of points
    floor: float = 0.0  # the gap divides by max(|objective|, floor)
    least: float = 0.0  # no objective is below this

    def __init_subclass__(cls, model: str | None = None) -> None:
        super().__init_subclass__()
        if model is not None:
            cls.model = model
            models.USERS_PROBLEMS[model] = cls
            cls.MAX_POINTS = models.sizes(model).points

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
        """What would make this problem again, less the options that are left alone."""
        names = (name for name in signature(type(self)).parameters if name not in self.OPTIONS)
        return {name: getattr(self, name) for name in names} | self.options

    @property
    def options(self) -> dict[str, Any]:
        """Those of `OPTIONS` that are set."""
        return {name: value for name in self.OPTIONS if (value := vars(self).get(name)) is not None}

    def replace(self, **changes: Any) -> Self:
        """This problem with some arguments changed. It shares whatever data is left alone."""
        arguments = self.arguments()
        names = dict.fromkeys([*arguments, *self.OPTIONS])
        unknown = sorted(changes.keys() - names.keys())
        if unknown:
            raise InputError(f"replace takes {', '.join(names)}; got {', '.join(unknown)}")
        return self._made(arguments, changes)

    def _made(self, arguments: dict[str, Any], changes: dict[str, Any]) -> Self:
        return type(self)(**arguments | changes)

    def subset(self, rows: Array, **changes: Any) -> Self:
        """This problem on some of its points, in the order given."""
        for name, value in self.arguments().items():
            if value is not None and name in self.ROWS and name not in changes:
                changes[name] = value[rows]
            elif value is not None and name in self.SQUARES and (name != "K" or "X" not in changes):
                changes[name] = value[..., rows, :][..., rows]
        return self.replace(**changes)

    def file_fields(self) -> dict[str, Any]:
        """What a file holds of it.

        A .mat file that is cut between two variables is valid, so it must end in a required one.
        """
        return {"version": archives.LATEST, "model": self.model} | self.options | self.arguments()

    def save(self, path: PathLike) -> None:
        """Write a versioned file, atomically: .mat or .json by that suffix, and otherwise .npz."""
        archives.write_fields(path, "problem", self.file_fields())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved problem, or a plain file with the data and any of the settings."""
        with archives.checked(
            archives.open_fields(path), path, "problem", archives.LATEST, allow_plain=True
        ) as archive:
            return cls.from_archive(archive)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        """The inverse of `file_fields`. Only a plain file may leave settings to their defaults."""
        kind = models.problem_class(archive.scalar("model") if "model" in archive else models.FIRST)
        if not issubclass(kind, cls):
            raise InputError(f"it holds a {kind.__name__}; read it with cvx2.load")
        if "X" in archive and "K" in archive:
            raise InputError("it holds both X and K; keep one")
        bare = not any(name in archive for name in ("model", *kind.OPTIONS))
        if bare and archive.may_be_cut and archive.version == 2:
            raise InputError("it says version 2 and names no model, so it was cut; save it again")
        parameters = signature(kind).parameters
        archive.refuse_misspellings([*parameters, "K", "model"])
        arguments = {
            name: _argument(archive, name, item.default)
            for name, item in parameters.items()
            if item.default is item.empty or archive.version or name in archive
            if not (name == "X" and "K" in archive) and name not in kind.OPTIONS
        }
        for name in filter(archive.__contains__, kind.OPTIONS):
            arguments[name] = _option(archive, name, name in kind.SQUARES)
        return kind.from_arguments(archive, arguments)

    @classmethod
    def from_arguments(cls, archive: Archive, arguments: dict[str, Any]) -> Self:
        """The last step of `from_archive`."""
        return cls(**arguments)

    def set_fields(self, **fields: Any) -> None:
        """For `__init__`: set attributes, and make the arrays among them read-only."""
        vars(self).update({name: frozen(value) for name, value in fields.items()})

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(
            f"a {type(self).__name__} is immutable; use problem.replace({name}=...)"
        )

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} is immutable")

    def __getstate__(self) -> dict[str, Any]:
        return self._without_caches(vars(self)) | {"_state_version": released.STATE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.set_fields(**self._without_caches(released.problem_state(self.model, state)))

    @classmethod
    def _without_caches(cls, state: dict[str, Any]) -> dict[str, Any]:
        return {
            n: v for n, v in state.items() if not isinstance(getattr(cls, n, 0), cached_property)
        }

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
            self.require_size(row_count(X))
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
        return cls(cls._kernel(K), *args, **settings)

    @classmethod
    def _kernel(cls, K: Any) -> Kernel:
        cls.require_size(row_count(K))
        return Kernel(validated_kernel("the kernel K", K))

    def arguments(self) -> dict[str, Any]:
        return {"X": self.X, "K": self.K} | super().arguments()

    def _made(self, arguments: dict[str, Any], changes: dict[str, Any]) -> Self:
        settings = {name: v for name, v in (arguments | changes).items() if name not in ("X", "K")}
        if changes.get("K") is not None:
            return type(self)(self._kernel(changes["K"]), **settings)
        return type(self)(changes.get("X", self.data), **settings)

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


def _option(archive: Archive, name: str, square: bool) -> Any:
    """A word, a vector, which MATLAB makes a column, or a square matrix."""
    value = archive.array(name)
    if value.dtype.kind == "U":
        return archive.scalar(name)
    return value if square else dense(value).ravel()


def _argument(archive: Archive, name: str, default: Any) -> Any:
    """MATLAB has only matrices. A setting that can be a word can also be a list of weights."""
    value = archive.array(name)
    if default is inspect.Parameter.empty:
        is_vector = name == "y" and value.size == max(value.shape, default=1)
        return value.ravel() if is_vector else value
    return value.ravel() if isinstance(default, str) and value.size > 1 else archive.scalar(name)


def named_parts(name: str, witness: Any) -> dict[str, Matrix]:
    """Its arrays, as `name` or as `name.field`."""
    if not isinstance(witness, tuple):
        return {name: witness}
    return {f"{name}.{field}": part for field, part in cast(Any, witness)._asdict().items()}


def with_parts(like: Witness, parts: Iterable[Matrix]) -> Witness:
    """A witness of the same type as `like`."""
    return cast(Witness, type(like)(*parts) if isinstance(like, tuple) else next(iter(parts)))


def is_finite(witness: Any) -> bool:
    """Whether it is there, with every part, and holds no NaN or infinity."""
    parts = named_parts("", witness).values()
    return all(p is not None and np.isfinite(p.data if is_sparse(p) else p).all() for p in parts)


def shaped_like(name: str, witness: Witness, like: Witness, *, factors: bool = False) -> Witness:
    """A copy, checked to be finite and of the same shapes. `factors` may have any one width."""
    given = list(named_parts(name, witness).values())
    width = (np.shape(given[0]) or (1,))[-1]
    parts = []
    for (label, model), part in zip(named_parts(name, like).items(), given, strict=True):
        shape = (model.shape[0], width) if factors else model.shape
        parts.append(real_matrix(label, part) if is_sparse(part) else real_array(label, part))
        if parts[-1].shape != shape:
            raise InputError(
                f"{label} must have shape {shape} for this problem, got {np.shape(part)}"
            )
    return with_parts(like, parts)
