"""What every solver of every model returns."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

import numpy as np
from tabulate import tabulate

from cvx2.core import archives, models
from cvx2.core.archives import Archive
from cvx2.core.errors import InputError
from cvx2.core.files import PathLike
from cvx2.core.problem import BaseProblem, DualT, PrimalT, named_parts, with_parts
from cvx2.core.status import Progress, Status
from cvx2.numerics.arrays import Array, frozen
from cvx2.numerics.ball import Bracket

ProblemT = TypeVar("ProblemT", bound=BaseProblem[Any, Any], covariant=True)

_SCALARS: dict[str, Any] = dict.fromkeys(("objective", "lower_bound", "tol", "seconds"), float)
_SCALARS |= {"status": Status, "method": str, "relaxed": bool}
_HISTORY = tuple(item.name for item in fields(Progress))
_STATED = ("lower_bound", "objective", "status", "history")  # what a file claims without proof


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Generic[ProblemT, PrimalT, DualT]):
    """A feasible point, and a proof of how far from optimal it can be.

    Each problem's docstring says what its `primal` and `dual` hold.
    """

    problem: ProblemT  #: The problem that was solved.
    primal: PrimalT  #: The feasible point.
    dual: DualT  #: The multipliers that prove the lower bound.
    objective: float  #: The objective at `primal`, which is an upper bound on the optimum.
    lower_bound: float  #: The proved lower bound on the optimum.
    status: Status  #: Why the solve ended.
    tol: float  #: The relative gap that was asked for.
    seconds: float  #: The time that the solve took.
    method: str  #: The name of the method or the general solver, such as "auto" or "clarabel".
    #: The best bounds after each iteration.
    history: tuple[Progress, ...] = field(default_factory=tuple)
    relaxed: bool = False  #: True if the bounds are those of `problem.relaxation()`.

    def __post_init__(self) -> None:
        for part in (named_parts("primal", self.primal) | named_parts("dual", self.dual)).values():
            frozen(part)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Set the stored bounds aside. They are rechecked when one of them is first read."""
        stated = state.get("_stated") or {name: state[name] for name in _STATED}
        vars(self).update({n: v for n, v in state.items() if n not in _STATED}, _stated=stated)
        self.__post_init__()

    def __getattr__(self, name: str) -> Any:
        if name not in _STATED or "_stated" not in vars(self):
            return object.__getattribute__(self, name)
        vars(self).update(_proved(self.as_stated(), self.recheck()))
        return vars(self)[name]

    def as_stated(self) -> Self:
        """Return a loaded solution with the numbers that its file claims, proved or not.

        A solution that was not loaded is returned as it is.
        """
        return replace(self, **vars(self)["_stated"]) if "_stated" in vars(self) else self

    @property
    def bracket(self) -> Bracket:
        """The lower bound and the objective, as a `Bracket` with `lower`, `upper` and `gap`."""
        return Bracket(self.lower_bound, self.objective, self.problem.floor)

    @property
    def gap(self) -> float:
        """The relative gap, (objective - lower_bound) / max(|objective|, problem.floor)."""
        return self.bracket.gap

    def recheck(self) -> Bracket:
        """Recompute both bounds from the problem and the witnesses, trusting no stored number."""
        problem = self._certified
        primal, dual = problem.witnesses(self.primal, self.dual)
        return Bracket(problem.lower_bound(dual)[0], problem.upper_bound(primal)[0], problem.floor)

    @property
    def _certified(self) -> Any:
        return self.problem.relaxation() if self.relaxed else self.problem

    # The next four exist only for a model that has a latent kernel and classes.

    @property
    def N(self) -> Array:
        """The t x t latent kernel, formed anew on each use."""
        return self._certified.latent_kernel(self.primal)

    @cached_property
    def rank(self) -> int:
        """The number of eigenvalues of N above 1e-6 of the largest."""
        return self._certified.latent_rank(self.primal)

    @property
    def scores(self) -> Array:
        """The t x m class scores, for unlabelled points too."""
        return self._certified.class_scores(self.primal)

    @property
    def labels(self) -> Array:
        """The class with the highest score, for each point."""
        return self.scores.argmax(axis=1)

    def summary(self) -> dict[str, str]:
        """The certificate as named lines of text."""
        return {
            "objective": f"{self.objective:.10g}",
            "lower bound": f"{self.lower_bound:.10g}",
            "gap": f"{self.gap:.2e}",
            "status": str(self.status),
            **({"rank": str(self.rank)} if hasattr(self, "rank") else {}),
            "time": f"{self.seconds:.2f} s",
        }

    def __repr__(self) -> str:
        kind = "" if self.problem.model == models.FIRST else f"{type(self.problem).__name__}, "
        return (
            f"Solution({kind}status='{self.status}', objective={self.objective:.10g}, "
            f"lower_bound={self.lower_bound:.10g}, gap={self.gap:.2e})"
        )

    def _repr_html_(self) -> str:
        rows = [("problem", repr(self.problem)), *self.summary().items()]
        return str(tabulate(rows, tablefmt="html", disable_numparse=True))

    def save(self, path: PathLike) -> None:
        """Write a versioned .npz file, atomically. It holds the problem and both witnesses.

        Parameters
        ----------
        path : str or path
            The file to write. It is an .npz archive, whatever its suffix.
        """
        content = self.problem.file_fields() | {name: getattr(self, name) for name in _SCALARS}
        content |= named_parts("primal", self.primal) | named_parts("dual", self.dual)
        content |= {f"history.{n}": [getattr(row, n) for row in self.history] for n in _HISTORY}
        archives.write_archive(path, "solution", content)

    @classmethod
    def load(cls, path: PathLike) -> "Solution[Any, Any, Any]":
        """Read a saved solution. It shows only the bounds and status that its witnesses prove.

        Parameters
        ----------
        path : str or path
            A file that `save` wrote.
        """
        with archives.read_archive(path, "solution", archives.LATEST) as archive:
            return cls.from_archive(archive)

    @staticmethod
    def from_archive(archive: Archive) -> "Solution[Any, Any, Any]":
        """Build the solution from a file's fields.

        Parameters
        ----------
        archive : Archive
            The fields of the open file.
        """
        problem: BaseProblem[Any, Any] = BaseProblem.from_archive(archive)
        saved = (
            with_parts(like, map(archive.array, named_parts(name, like)))
            for name, like in zip(("primal", "dual"), problem.trivial(), strict=True)
        )
        primal, dual = problem.witnesses(*saved)
        columns = [archive.array(f"history.{name}").tolist() for name in _HISTORY]
        history = tuple(Progress(*row) for row in zip(*columns, strict=True))
        scalars = {name: kind(archive.scalar(name)) for name, kind in _SCALARS.items()}
        solution = Solution.__new__(Solution)
        solution.__setstate__(
            scalars | dict(problem=problem, primal=primal, dual=dual, history=history)
        )
        return solution


def _proved(stated: Solution[Any, Any, Any], proof: Bracket) -> dict[str, Any]:
    """The stored bounds, status and history, with none claiming more than the proof."""

    def weakened(row: Progress | Solution[Any, Any, Any]) -> Bracket:
        lower = np.fmin(row.lower_bound, proof.lower)
        upper = np.fmax(row.objective, proof.upper)
        return Bracket(float(lower), float(upper), proof.floor)

    def true_row(row: Progress) -> Progress:
        found = weakened(row)
        return replace(row, lower_bound=found.lower, objective=found.upper, gap=found.gap)

    bracket = weakened(stated)
    status = stated.status
    if status is Status.OPTIMAL and not bracket.gap <= stated.tol:
        status = Status.INACCURATE
    bounds = {"lower_bound": bracket.lower, "objective": bracket.upper}
    return bounds | {"status": status, "history": tuple(map(true_row, stated.history))}


def require_same_problem(problem: BaseProblem[Any, Any], solution: object) -> None:
    """Refuse a solution of some other problem, and name the first field that differs."""
    if not isinstance(solution, Solution):
        raise InputError(f"solution must be a cvx2.Solution, got {type(solution).__name__}")
    ours, theirs = ({"model": p.model} | p.arguments() for p in (problem, solution.problem))
    for name in ours | theirs:
        value = ours.get(name, ())
        given = theirs.get(name, ())
        if np.shape(value) != np.shape(given) or np.sum(value != given) > _gaps(value, given):
            raise InputError(f"the solution is of another problem: its {name} differs")


def _gaps(value: Any, given: Any) -> int:
    """Count the entries that are NaN in both arrays. They compare unequal, but do not differ."""
    return int(np.sum(np.isnan(value) & np.isnan(given))) if isinstance(value, np.ndarray) else 0


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a solve.

    Parameters
    ----------
    solution : Solution
        The best point so far, with its true gap. It is kept as the attribute `solution`.
    """

    def __init__(self, solution: Solution[Any, Any, Any]) -> None:
        super().__init__(solution)
        self.solution = solution
