"""What every solver of problem (20) returns."""

from dataclasses import dataclass, fields
from functools import cached_property
from html import escape

import numpy as np

from cvx2.arrays import Array, frozen
from cvx2.certificate import certify, validated_dual, validated_primal
from cvx2.problem import Problem, problem_fields, problem_from_archive
from cvx2.status import Bracket, Progress, Status
from cvx2.storage import PathLike, read_archive, write_archive
from cvx2.witness import Dual, Primal

FORMAT_VERSION = 1
RANK_CUT = 1e-6  # eigenvalues of N below this share of the largest do not count towards its rank
_SCALARS = ("objective", "lower_bound", "tol", "seconds", "method", "relaxed")
_HISTORY = tuple(field.name for field in fields(Progress))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution:
    """A feasible point of (20), and a proof of how far from optimal it can be."""

    problem: Problem
    primal: Primal  # the feasible point
    dual: Dual  # the multipliers behind the lower bound
    objective: float  # the objective at `primal`
    lower_bound: float
    status: Status
    tol: float  # the gap that was asked for
    seconds: float
    method: str
    history: tuple[Progress, ...] = ()
    relaxed: bool = False  # True if the bounds are those of the problem without N >= 0

    def __post_init__(self) -> None:
        for part in (*self.primal, *self.dual):
            frozen(part)

    @property
    def gap(self) -> float:
        """(objective - lower_bound) / objective."""
        return Bracket(self.lower_bound, self.objective).gap

    @property
    def N(self) -> Array:
        """The t x t latent kernel k HH', formed anew on each use."""
        N = self.primal.H @ self.primal.H.T
        N *= self.problem.k
        np.fill_diagonal(N, self.problem.k)
        return N if self.relaxed else np.maximum(N, 0, out=N)  # only rounding is clipped

    @property
    def scores(self) -> Array:
        """The t x m class scores B = HV', for unlabelled points too."""
        return self.primal.H @ self.primal.V.T

    @property
    def labels(self) -> Array:
        """The class with the highest score, for each point."""
        return self.scores.argmax(axis=1)

    @cached_property
    def rank(self) -> int:
        """The number of eigenvalues of N above 1e-6 of the largest."""
        values = np.linalg.svd(self.primal.H, compute_uv=False) ** 2
        return int((values > RANK_CUT * values[0]).sum())

    def recheck(self) -> Bracket:
        """Both bounds, recomputed from the problem and the witnesses. Trusts no stored number."""
        return certify(self.problem, self.primal, self.dual, relaxed=self.relaxed)

    def summary(self) -> dict[str, str]:
        """The certificate as named lines of text."""
        return {
            "objective": f"{self.objective:.10g}",
            "lower bound": f"{self.lower_bound:.10g}",
            "gap": f"{self.gap:.2e}",
            "status": str(self.status),
            "rank": str(self.rank),
            "time": f"{self.seconds:.2f} s",
        }

    def __repr__(self) -> str:
        return (
            f"Solution(status='{self.status}', objective={self.objective:.10g}, "
            f"lower_bound={self.lower_bound:.10g}, gap={self.gap:.2e})"
        )

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th style='text-align:left'>{name}</th><td>{escape(text)}</td></tr>"
            for name, text in self.summary().items()
        )
        return f"<table><caption>{escape(repr(self.problem))}</caption>{rows}</table>"

    def save(self, path: PathLike) -> None:
        """Write a versioned .npz file, atomically. It holds the problem and both witnesses."""
        content = problem_fields(self.problem) | {"status": str(self.status)}
        content |= {name: getattr(self, name) for name in _SCALARS}
        content |= {f"primal.{name}": part for name, part in self.primal._asdict().items()}
        content |= {f"dual.{name}": part for name, part in self.dual._asdict().items()}
        content |= {f"history.{n}": [getattr(row, n) for row in self.history] for n in _HISTORY}
        write_archive(path, "solution", FORMAT_VERSION, content)

    @classmethod
    def load(cls, path: PathLike) -> "Solution":
        """Read a saved solution. Its bounds are the file's word until `recheck` confirms them."""
        with read_archive(path, "solution", FORMAT_VERSION) as archive:
            problem = problem_from_archive(archive)
            primal = Primal(*(archive.array(f"primal.{name}") for name in Primal._fields))
            dual = Dual(*(archive.array(f"dual.{name}") for name in Dual._fields))
            columns = [archive.array(f"history.{name}").tolist() for name in _HISTORY]
            return cls(
                problem=problem,
                primal=validated_primal(problem, primal),
                dual=validated_dual(problem, dual),
                objective=float(archive.scalar("objective")),
                lower_bound=float(archive.scalar("lower_bound")),
                status=Status(archive.scalar("status")),
                tol=float(archive.scalar("tol")),
                seconds=float(archive.scalar("seconds")),
                method=str(archive.scalar("method")),
                history=tuple(Progress(*row) for row in zip(*columns, strict=True)),
                relaxed=bool(archive.scalar("relaxed")),
            )
