"""The base classes of every problem: validated data, a certificate, and saving and loading."""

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
    and a witness, and nothing of any solver. They must allow for their own rounding error.

    Attributes
    ----------
    t : int
        The number of points.
    OPTIONS : tuple of str
        The arguments that a saved file holds only if they are set.
    ROWS : tuple of str
        The arguments that have a row for each point, which `subset` selects from.
    SQUARES : tuple of str
        The arguments that have both a row and a column for each point.
    factored : bool
        Whether the primal's arrays may have any number of columns, the same for each.
    floor : float
        The least denominator of the gap, which divides by max(|objective|, floor).
    least : float
        A number that no objective is below.
    """

    model: ClassVar[str]
    MAX_POINTS: ClassVar[float]
    OPTIONS: ClassVar[tuple[str, ...]] = ()
    ROWS: ClassVar[tuple[str, ...]] = ("X", "y", "Y")
    SQUARES: ClassVar[tuple[str, ...]] = ("K", "kernels")
    factored: ClassVar[bool] = False
    t: int = 0
    floor: float = 0.0
    least: float = 0.0

    def __init_subclass__(cls, model: str | None = None) -> None:
        super().__init_subclass__()
        if model is not None:
            cls.model = model
            models.USERS_PROBLEMS[model] = cls
            cls.MAX_POINTS = models.sizes(model).points

    @abstractmethod
    def trivial(self) -> tuple[PrimalT, DualT]:
        """Return a primal and a dual witness that are known without solving."""

    def feasible(self, primal: PrimalT) -> PrimalT:
        """Return a feasible point near `primal`.

        A feasible `primal` should be returned as it is. A model that may move one must also define
        `is_feasible`.

        Parameters
        ----------
        primal : array or named tuple of arrays
            A primal witness, which may be infeasible.
        """
        return primal

    @abstractmethod
    def objective(self, point: PrimalT, /) -> float:
        """Return the objective at a feasible point, rounded up.

        Parameters
        ----------
        point : array or named tuple of arrays
            A feasible point, as `feasible` returns it.
        """

    @abstractmethod
    def bound(self, dual: DualT, /) -> float:
        """Return a lower bound on the optimum, valid for any multipliers of the right shape.

        Parameters
        ----------
        dual : array or named tuple of arrays
            The multipliers, in the shape that `trivial` gives them.
        """

    def upper_bound(self, primal: PrimalT) -> tuple[float, PrimalT]:
        """Make `primal` feasible, and return the objective there together with that point.

        Parameters
        ----------
        primal : array or named tuple of arrays
            A primal witness, which may be infeasible.
        """
        with np.errstate(all="ignore"):  # whatever overflows gives no bound
            point = self.feasible(primal)
            return float(np.fmin(self.objective(point), math.inf)), point

    def lower_bound(self, dual: DualT) -> tuple[float, DualT]:
        """Return the bound that these multipliers prove, and the multipliers to keep with it.

        Parameters
        ----------
        dual : array or named tuple of arrays
            The multipliers, in the shape that `trivial` gives them.
        """
        with np.errstate(all="ignore"):
            value = self.bound(dual)
        return (value if self.least < value < math.inf else self.least), dual

    def objective_below(self, point: PrimalT, /) -> float:
        """Return the objective at a feasible point, rounded down.

        The default is minus infinity, with which `check` cannot prove that a point's objective is
        too high.

        Parameters
        ----------
        point : array or named tuple of arrays
            A feasible point, as `feasible` returns it.
        """
        return -math.inf

    def is_feasible(self, primal: PrimalT, /) -> bool | None:
        """Return whether a point that `feasible` moved had met the constraints exactly.

        None means that this is unknown.

        Parameters
        ----------
        primal : array or named tuple of arrays
            The point before it was moved.
        """
        return False

    def unrepaired(self, primal: PrimalT, point: PrimalT, /) -> Bracket | None:
        """Return bounds on the objective's formula at a point before its repair, or None.

        The bounds must hold if `primal` is feasible. `check` uses them so that the cost of the
        repair does not count against an answer.

        Parameters
        ----------
        primal : array or named tuple of arrays
            A primal witness, which may be infeasible.
        point : array or named tuple of arrays
            The result of `feasible` for `primal`.
        """
        return None

    def witnesses(self, primal: PrimalT, dual: DualT) -> tuple[PrimalT, DualT]:
        """Return copies of both witnesses, checked to be finite and of the right shapes.

        Parameters
        ----------
        primal : array or named tuple of arrays
            A primal witness, which may be infeasible.
        dual : array or named tuple of arrays
            The multipliers, in the shape that `trivial` gives them.
        """
        like_primal, like_dual = self.trivial()
        primal = shaped_like("primal", primal, like_primal, factors=self.factored)
        return primal, shaped_like("dual", dual, like_dual)

    def scaling_fault(self, objective: float, tol: float) -> str | None:
        """Return advice if the scale of the data keeps `tol` from being proved, or else None.

        Parameters
        ----------
        objective : float
            The best objective that was found.
        tol : float
            The relative gap that was asked for.
        """
        return None

    def relaxation(self) -> "BaseProblem[PrimalT, DualT]":
        """Return the looser problem that a solution marked `relaxed` refers to.

        Only problem (20) has one among the built-in models. The others raise `InputError`.
        """
        raise InputError(f"a {type(self).__name__} has no additional relaxation")

    @classmethod
    def require_size(cls, t: int) -> None:
        """Raise `SizeError` if there are more than `MAX_POINTS` points.

        Parameters
        ----------
        t : int
            The number of points.
        """
        limits.require(t, f"points of a {cls.__name__}", cls.MAX_POINTS, "use a sample of them")

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that would make this problem again, without the unset options."""
        names = (name for name in signature(type(self)).parameters if name not in self.OPTIONS)
        return {name: getattr(self, name) for name in names} | self.options

    @property
    def options(self) -> dict[str, Any]:
        """The arguments named in `OPTIONS` that are set, as a dict."""
        return {name: value for name in self.OPTIONS if (value := vars(self).get(name)) is not None}

    def replace(self, **changes: Any) -> Self:
        """Return this problem with some arguments changed. Unchanged data is shared.

        Parameters
        ----------
        **changes : dict
            New values for any of the constructor's arguments.
        """
        arguments = self.arguments()
        names = dict.fromkeys([*arguments, *self.OPTIONS])
        unknown = sorted(changes.keys() - names.keys())
        if unknown:
            raise InputError(f"replace takes {', '.join(names)}; got {', '.join(unknown)}")
        return self._made(arguments, changes)

    def _made(self, arguments: dict[str, Any], changes: dict[str, Any]) -> Self:
        return type(self)(**arguments | changes)

    def subset(self, rows: Array, **changes: Any) -> Self:
        """Return this problem on some of its points.

        Parameters
        ----------
        rows : array of int
            The indices of the points to keep, in the order that they will have.
        **changes : dict
            New values for any other arguments, as for `replace`.
        """
        for name, value in self.arguments().items():
            if value is not None and name in self.ROWS and name not in changes:
                changes[name] = value[rows]
            elif value is not None and name in self.SQUARES and (name != "K" or "X" not in changes):
                changes[name] = value[..., rows, :][..., rows]
        return self.replace(**changes)

    def file_fields(self) -> dict[str, Any]:
        """Return the fields that a saved file holds, by name.

        A .mat file that is truncated between two variables is still valid. So the last field is a
        required one, whose absence shows the damage.
        """
        return {"version": archives.LATEST, "model": self.model} | self.options | self.arguments()

    def save(self, path: PathLike) -> None:
        """Write the problem to a versioned file, atomically.

        Parameters
        ----------
        path : str or path
            The file to write. The suffixes .mat and .json choose those formats, and any other gives
            an .npz archive.
        """
        archives.write_fields(path, "problem", self.file_fields())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved problem, or a plain file with the data and any of the settings.

        Parameters
        ----------
        path : str or path
            An .npz, .mat or .json file.
        """
        with archives.checked(
            archives.open_fields(path), path, "problem", archives.LATEST, allow_plain=True
        ) as archive:
            return cls.from_archive(archive)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        """Build the problem from a file's fields. This is the inverse of `file_fields`.

        Only a plain file, which names no format, may leave settings to their defaults.

        Parameters
        ----------
        archive : Archive
            The fields of the open file.
        """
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
        """Call the constructor, as the last step of `from_archive`. A subclass may add checks.

        Parameters
        ----------
        archive : Archive
            The fields of the open file.
        arguments : dict
            The constructor's arguments, as they were read from those fields.
        """
        return cls(**arguments)

    def set_fields(self, **fields: Any) -> None:
        """Set attributes from within `__init__`, and make the arrays among them read-only.

        Parameters
        ----------
        **fields : dict
            The values of the attributes, by name.
        """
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

    Parameters
    ----------
    X : (t, n) array or sparse matrix
        The data, with a row for each point. To give a kernel in its place, use `from_kernel`.

    Attributes
    ----------
    X : array, sparse matrix or None
        The data, or None if the problem was made from a kernel.
    K : array or None
        The input kernel if the problem was made from one, and otherwise None.
    takes_sparse : bool
        Whether a sparse X stays sparse. If not, it is made dense.
    data : Data
        Whichever of X and K was given, with the products that bounds need.
    """

    takes_sparse: ClassVar[bool] = False
    X: Matrix | None
    K: Array | None
    data: Data
    alpha: float

    def __init__(self, X: Any) -> None:
        # X may also be `Data`, which is not validated again.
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
        """Make the problem from an input kernel in place of X.

        Parameters
        ----------
        K : (t, t) array
            The kernel between the training points. It must be symmetric and PSD, to within rounding
            error.
        *args : tuple
            The constructor's positional arguments after X, such as y.
        **settings : dict
            The constructor's keyword arguments.
        """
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
        """Return W = 0, with a row for each column of X or K.

        Parameters
        ----------
        columns : int
            The number of columns of W.
        """
        limits.require_columns(self.data.width)
        return np.zeros((self.data.width, columns))


def _option(archive: Archive, name: str, square: bool) -> Any:
    """Read an option: a string, a square matrix, or a vector, which MATLAB saves as a column."""
    value = archive.array(name)
    if value.dtype.kind == "U":
        return archive.scalar(name)
    return value if square else dense(value).ravel()


def _argument(archive: Archive, name: str, default: Any) -> Any:
    """Read a constructor's argument in its usual shape, since MATLAB saves only matrices.

    A setting whose default is a string may also be a list of weights.
    """
    value = archive.array(name)
    if default is inspect.Parameter.empty:
        is_vector = name == "y" and value.size == max(value.shape, default=1)
        return value.ravel() if is_vector else value
    return value.ravel() if isinstance(default, str) and value.size > 1 else archive.scalar(name)


def named_parts(name: str, witness: Any) -> dict[str, Matrix]:
    """Return a witness's arrays, under the key `name` or under `name.field` for each field."""
    if not isinstance(witness, tuple):
        return {name: witness}
    return {f"{name}.{field}": part for field, part in cast(Any, witness)._asdict().items()}


def with_parts(like: Witness, parts: Iterable[Matrix]) -> Witness:
    """A witness of the same type as `like`."""
    return cast(Witness, type(like)(*parts) if isinstance(like, tuple) else next(iter(parts)))


def is_finite(witness: Any) -> bool:
    """Whether a witness and all its parts are present, and hold no NaN or infinity."""
    parts = named_parts("", witness).values()
    return all(p is not None and np.isfinite(p.data if is_sparse(p) else p).all() for p in parts)


def shaped_like(name: str, witness: Witness, like: Witness, *, factors: bool = False) -> Witness:
    """Return a copy of the witness, checked to be finite and to have the shapes of `like`.

    With `factors`, its arrays may have any number of columns, the same for each.
    """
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
