"""What is known about a solver's answer, and what follows from it."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from cvx2.core.validation import positive_number
from cvx2.numerics.ball import Bracket

FEAS_TOL = 1e-6
FeasTol: TypeAlias = float | Literal["tier"]

_BROKEN = {
    "symmetric": "N = N'",
    "psd": "N PSD",
    "nonnegative": "N >= 0",
    "diagonal": "diag N = k",
    "constraints": "its constraints",
}
_FEW_DIGITS = 6
_NEAR_MISS = 1e-2  # a larger violation is a mistake, so no looser tolerance is suggested


@dataclass(frozen=True)
class Tolerances:
    """The tolerances by which an answer is judged."""

    tol: float
    feas_tol: float
    tiered: bool  # whether feas_tol was given as "tier", and so equals tol
    accuracy: float  # the relative gap to which our own bounds are computed

    @classmethod
    def of(cls, tol: float, feas_tol: FeasTol, accuracy: float | None = None) -> Self:
        """Validate a user's tolerances. The accuracy is tol/1000 unless it is given."""
        tol = positive_number("tol", tol)
        tiered = isinstance(feas_tol, str) and feas_tol == "tier"
        feas_tol = tol if tiered else positive_number('feas_tol, unless it is "tier",', feas_tol)
        return cls(tol, feas_tol, tiered, accuracy or tol / 1e3)


class Outcome(StrEnum):
    """The result of a check. OPTIMAL and WRONG are both proved."""

    #: The answer is proved right, to within the tolerances.
    OPTIMAL = "optimal"
    #: The answer is proved wrong, by more than the tolerances allow.
    WRONG = "wrong"
    #: The bounds are not tight enough to prove either.
    UNDECIDED = "undecided"


class Judgement:
    """The base of results that have an `outcome` and a `reason`, and are true if optimal."""

    def __bool__(self: Any) -> bool:
        return self.outcome is Outcome.OPTIMAL

    def __str__(self: Any) -> str:
        return f"{self.outcome}: {self.reason}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"


@dataclass(frozen=True)
class Term:
    """The value of one term of the objective, at the answer and at the optimum."""

    answer: float
    optimum: float


@dataclass(frozen=True)
class Claim:
    """Something that a solver claims about its answer, and how far that is from the truth."""

    fault: str  # the message to show if the claim is too far off
    off: float  # a lower bound on its relative error, capped at 1
    # Whether it may be off by only feas_tol, as a bound may, rather than by tol.
    strict: bool = False
    weak: bool = False  # whether it is a valid bound, which is not wrong however loose it is


@dataclass(frozen=True, kw_only=True)
class Verdict(Judgement):
    """The result of `cvx2.check`. It is true exactly when N is proved optimal.

    It holds bounds on the optimum and on F(N), the objective at N. Unless N is exactly feasible, it
    is first repaired, which means that it is moved to a feasible matrix nearby.
    """

    #: The worst violation of each constraint, in N's units. The keys are "symmetric", "psd" (minus
    #: the least eigenvalue), "nonnegative" and "diagonal". A sibling has only "constraints".
    violations: dict[str, float]
    #: The largest change to an entry of N that the repair made.
    repair_distance: float
    #: The largest difference between an entry of N and that of the matrix for which `objective` is
    #: proved. It is 0 if that matrix is N itself.
    distance: float
    #: An upper bound on F at the repaired N. If N is exactly feasible, it also bounds F(N).
    objective: float
    #: A lower bound on F, both at the repaired N and at N as given.
    objective_lower: float
    #: An upper bound on F, both at the repaired N and at N as given. A claimed objective must lie
    #: between `objective_lower` and this, to within `tol`.
    objective_upper: float
    #: A lower bound on the optimum.
    lower_bound: float
    #: An upper bound on the optimum.
    upper_bound: float
    #: The largest relative gap that counts as optimal.
    tol: float
    #: The largest violation that counts as feasible, as a fraction of k.
    feas_tol: float
    #: The problem's k, by which violations are scaled. It is 1 for a sibling.
    k: int
    #: The row and the column of N at which each of the `violations` is worst. For "psd", these are
    #: the two rows that contribute most to the least eigenvalue's eigenvector.
    places: dict[str, tuple[int, int]] = field(default_factory=dict)
    #: The terms of the objective, by name. Each has its value at the `answer` and at the `optimum`.
    terms: dict[str, Term] = field(default_factory=dict)
    #: The claims that came with the answer, by name. Each says by how much it is `off`.
    claims: dict[str, Claim] = field(default_factory=dict)
    #: The six DIMACS errors, if the answer was a full solution of the exported SDP.
    dimacs: tuple[float, ...] | None = None
    #: The number of digits to which N was printed, if it came from SDPA.
    digits: int | None = None
    #: Whether `feas_tol` was given as "tier", so that it always equals `tol`.
    tiered: bool = False
    #: Whether N was judged without N >= 0, and with diag N <= k in place of diag N = k.
    relaxed: bool = False
    #: The least denominator of a relative gap, which the problem sets.
    floor: float = 0.0

    def at(self, tol: float) -> "Verdict":
        """Return the verdict that the same evidence gives at another tolerance.

        Parameters
        ----------
        tol : float
            The largest relative gap that counts as optimal. If `tiered` is true, it also replaces
            `feas_tol`.
        """
        tol = positive_number("tol", tol)
        return replace(self, tol=tol, feas_tol=tol if self.tiered else self.feas_tol)

    @property
    def violation(self) -> float:
        """The worst violation of any constraint, as a fraction of k."""
        return max(self.violations.values()) / self.k

    @property
    def feasible(self) -> bool:
        """Whether every violation is at most feas_tol times k."""
        return max(self.violations.values()) <= self.feas_tol * self.k

    @property
    def gap(self) -> float:
        """The most by which N can be above the optimum, (objective - lower_bound) / objective."""
        return Bracket(self.lower_bound, self.objective, self.floor).gap

    @property
    def excess(self) -> float:
        """The least by which N is above the optimum.

        It is (objective_lower - upper_bound) / objective_lower, or 0 if that is negative.
        """
        return Bracket(self.upper_bound, self.objective_lower, self.floor).gap

    @property
    def false_claims(self) -> dict[str, Claim]:
        """The claims that the certificate disproves."""
        return {
            name: claim
            for name, claim in self.claims.items()
            if claim.off == 1 or claim.off > (self.feas_tol if claim.strict else self.tol)
            if not claim.weak
        }

    @property
    def weak_claims(self) -> dict[str, Claim]:
        """The claims whose multipliers are valid, but whose bound is more than tol too low."""
        return {name: c for name, c in self.claims.items() if c.weak and c.off > self.tol}

    @property
    def optimal(self) -> bool:
        """Whether N is proved optimal.

        That requires that N is `feasible`, that `distance` is at most feas_tol times k, that `gap`
        is at most tol, and that no claim is false.
        """
        near = self.feasible and self.distance <= self.feas_tol * self.k
        return near and self.gap <= self.tol and not self.false_claims

    @property
    def fault(self) -> str | None:
        """What is proved wrong, which is "infeasible", "not optimal", "false claim" or None."""
        if not self.feasible:
            return "infeasible"
        if self.excess > self.tol:
            return "not optimal"
        return "false claim" if self.false_claims else None

    @property
    def wrong(self) -> bool:
        """Whether it is proved that N is infeasible, `excess` is above tol or a claim is false."""
        return self.fault is not None

    @property
    def outcome(self) -> Outcome:
        """Whether the answer is proved optimal, proved wrong, or neither."""
        if self.optimal:
            return Outcome.OPTIMAL
        return Outcome.WRONG if self.wrong else Outcome.UNDECIDED

    @property
    def reason(self) -> str:
        """One line that explains the outcome."""
        point, value = ("N", "F(N)") if self.places else ("the point", "its objective")
        where = f", once {point} is moved by {self.distance:.1e}" if self.distance else ""
        if self.fault is None and self.gap <= self.tol:
            found = f"{value} is within {self.gap:.2e} of the optimum (tol = {self.tol:g}){where}"
            found += "" if self.optimal else ", which feas_tol does not allow"
            weak = [claim.fault for claim in self.weak_claims.values()]
            return "; ".join([found, *weak, *(self._printing() if weak else ())])
        if self.fault is None:
            return (
                f"{point} is off by between {self.excess:.2e} and {self.gap:.2e}, and tol = "
                f"{self.tol:g} lies between; give a tighter solution, more time or a more nearly "
                f"feasible {point.removeprefix('the ')}"
            )
        grounds = [claim.fault for claim in self.false_claims.values()]
        if self.fault == "infeasible":
            # Other claims may be false only because N is infeasible.
            status = self.false_claims.get("status")
            grounds = [self._infeasibility(), *([status.fault] if status else [])]
        elif self.fault == "not optimal":
            first = f"{value} >= {self.objective_lower:.8g}, but the optimum is at most "
            grounds.insert(0, f"{first}{self.upper_bound:.8g}; off by {self.excess:.2e}")
            grounds[0] += f" (tol = {self.tol:g})"
        return f"{self.fault}: {'; '.join(grounds + self._printing())}"

    def _infeasibility(self) -> str:
        names = _BROKEN | ({"diagonal": "diag N <= k"} if self.relaxed else {})
        broken = ", ".join(
            f"{names[name]} by {size:.3g}{self._where(name)}"
            for name, size in self.violations.items()
            if size > self.feas_tol * self.k
        )
        scale = f"k = {self.k}, " if self.places else ""
        text = f"it breaks {broken} ({scale}feas_tol = {self.feas_tol:g})"
        if self.excess > max(self.tol, self.violation):
            return f"{text}; worse, it is not optimal even once repaired, by {self.excess:.2e}"
        if self.gap > self.tol or self.violation > _NEAR_MISS:
            return text
        needed = max(self.violation, self.repair_distance / self.k)
        enough = 10.0 ** np.ceil(np.log10(needed))
        ways = f"feas_tol = {enough:g}" + (' or "tier"' if needed <= self.tol else "")
        text += f"; repaired, it is within {self.gap:.1e} of the optimum"
        return text if self.false_claims else f"{text}, so {ways} passes it"

    def _where(self, name: str) -> str:
        if name not in self.places:
            return ""
        i, j = self.places[name]
        return f" around rows {i} and {j}" if name == "psd" else f" at N[{i}, {j}]"

    def _printing(self) -> list[str]:
        """A note for the reason, if printing N to too few digits could have caused the error."""
        if self.digits is None or self.digits >= _FEW_DIGITS:
            return []
        if max(self.violation, self.excess) > 100 * 10.0**-self.digits:
            return []
        return [
            f"SDPA printed only {self.digits} digits, which is enough to cause this: set xPrint, "
            "XPrint and YPrint to %+.16e in its parameter file"
        ]

    def summary(self) -> dict[str, str]:
        """Return the verdict as a dict from headings to lines of text, for printing."""
        lines = {
            "verdict": str(self.outcome),
            "reason": self.reason,
            "feasible": "yes" if self.feasible else "no",
            "violations": ", ".join(f"{name} {size:.1e}" for name, size in self.violations.items()),
            "repair distance": f"{self.repair_distance:.1e}",
            "objective": f"{self.objective:.10g}",
            "lower bound": f"{self.lower_bound:.10g}",
            "gap": f"{self.gap:.2e}",
        }
        for name, term in self.terms.items():
            lines[name] = f"{term.answer:.6f}, and {term.optimum:.6f} at the optimum"
        if self.dimacs is not None:
            lines["DIMACS errors"] = " ".join(f"{error:.2e}" for error in self.dimacs)
        return lines
