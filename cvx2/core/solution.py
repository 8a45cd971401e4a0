"""What every solver of every model returns."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from tabulate import tabulate

from cvx2.core import files
from cvx2.core.errors import InputError
from cvx2.core.files import Archive
from cvx2.core.interchange import PathLike
from cvx2.core.problem import BaseProblem, DualT, PrimalT
from cvx2.core.status import Progress, Status
from cvx2.core.witness import named_parts, with_parts
from cvx2.numerics.arrays import Array, frozen
from cvx2.numerics.bracket import Bracket

ProblemT = TypeVar("ProblemT", bound=BaseProblem[Any, Any], covariant=True)

_SCALARS: dict[str, Any] = dict.fromkeys(("objective", "lower_bound", "tol", "seconds"), float)
_SCALARS |= {"status": Status, "method": str, "relaxed": bool}
_HISTORY = tuple(field.name for field in fields(Progress))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Generic[ProblemT, PrimalT, DualT]):
    """A feasible point, and a proof of how far from optimal it can be.

    Each problem's docstring says what its `primal` and `dual` hold.
    """

    problem: ProblemT
    primal: PrimalT  # the feasible point
    dual: DualT  # the multipliers behind the lower bound
    objective: float  # the objective at `primal`
    lower_bound: float
    status: Status
    tol: float  # the gap that was asked for
    seconds: float
    method: str
    history: tuple[Progress, ...] = ()
    relaxed: bool = False  # True if the bounds are those of `problem.relaxation()`

    def __post_init__(self) -> None:
        for part in (named_parts("primal", self.primal) | named_parts("dual", self.dual)).values():
            frozen(part)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def bracket(self) -> Bracket:
        """Both bounds, as they are stored."""
        return Bracket(self.lower_bound, self.objective, self.problem.floor)

    @property
    def gap(self) -> float:
        """(objective - lower_bound) / max(|objective|, problem.floor)."""
        return self.bracket.gap

    def recheck(self) -> Bracket:
        """Both bounds, recomputed from the problem and the witnesses. Trusts no stored number."""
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
        kind = "" if self.problem.model == files.FIRST_MODEL else f"{type(self.problem).__name__}, "
        return (
            f"Solution({kind}status='{self.status}', objective={self.objective:.10g}, "
            f"lower_bound={self.lower_bound:.10g}, gap={self.gap:.2e})"
        )

    def _repr_html_(self) -> str:
        rows = [("problem", repr(self.problem)), *self.summary().items()]
        return str(tabulate(rows, tablefmt="html", disable_numparse=True))

    def save(self, path: PathLike) -> None:
        """Write a versioned .npz file, atomically. It holds the problem and both witnesses."""
        content = self.problem.file_fields() | {name: getattr(self, name) for name in _SCALARS}
        content |= named_parts("primal", self.primal) | named_parts("dual", self.dual)
        content |= {f"history.{n}": [getattr(row, n) for row in self.history] for n in _HISTORY}
        files.write_archive(path, "solution", files.version_for(content), content)

    @classmethod
    def load(cls, path: PathLike) -> "Solution[Any, Any, Any]":
        """Read a saved solution. Its bounds are the file's word until `recheck` confirms them."""
        with files.read_archive(path, "solution", files.LATEST) as archive:
            return cls.from_archive(archive)

    @staticmethod
    def from_archive(archive: Archive) -> "Solution[Any, Any, Any]":
        """The solution that an open file holds."""
        problem: BaseProblem[Any, Any] = BaseProblem.from_archive(archive)
        saved = (
            with_parts(like, map(archive.array, named_parts(name, like)))
            for name, like in zip(("primal", "dual"), problem.trivial(), strict=True)
        )
        primal, dual = problem.witnesses(*saved)
        columns = [archive.array(f"history.{name}").tolist() for name in _HISTORY]
        history = tuple(Progress(*row) for row in zip(*columns, strict=True))
        scalars = {name: kind(archive.scalar(name)) for name, kind in _SCALARS.items()}
        return Solution(problem=problem, primal=primal, dual=dual, history=history, **scalars)


def require_same_problem(problem: BaseProblem[Any, Any], solution: object) -> None:
    """Refuse a solution of some other problem, and name the first field that differs."""
    if not isinstance(solution, Solution):
        raise InputError(f"solution must be a cvx2.Solution, got {type(solution).__name__}")
    ours, theirs = (p.file_fields() | {"model": p.model} for p in (problem, solution.problem))
    for name in ours | theirs:
        value, given = ours.get(name, ()), theirs.get(name, ())
        if np.shape(value) != np.shape(given) or np.sum(value != given):
            raise InputError(f"the solution is of another problem: its {name} differs")
