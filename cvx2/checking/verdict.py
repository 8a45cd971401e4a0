"""What is known about a latent kernel N, and what follows from it."""

from dataclasses import dataclass
from enum import StrEnum

from cvx2.numerics.bracket import Bracket

_BROKEN = {
    "symmetric": "N = N'",
    "psd": "N PSD",
    "nonnegative": "N >= 0",
    "diagonal": "diag N = k",
}


class Outcome(StrEnum):
    """The first two are proved."""

    OPTIMAL = "optimal"
    WRONG = "wrong"
    UNDECIDED = "undecided"


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Bounds on F(N) and on the optimum. It is true exactly when N is proved optimal."""

    # The worst violation of each constraint, in N's units: "symmetric", "psd" (minus the least
    # eigenvalue), "nonnegative" and "diagonal".
    violations: dict[str, float]
    repair_distance: float  # the largest change of an entry that making N feasible took
    objective: float  # F at the repaired N, from above
    objective_lower: float  # below F, at the repaired N and at N as given
    lower_bound: float  # on the optimum
    upper_bound: float  # on the optimum
    tol: float  # relative
    feas_tol: float  # relative to k
    k: int

    @property
    def feasible(self) -> bool:
        """Whether every violation is at most feas_tol times k."""
        return max(self.violations.values()) <= self.feas_tol * self.k

    @property
    def gap(self) -> float:
        """(objective - lower_bound) / objective: the most that N can be off by."""
        return Bracket(self.lower_bound, self.objective).gap

    @property
    def excess(self) -> float:
        """(objective_lower - upper_bound) / objective_lower, or 0: the least that N is off by."""
        return Bracket(self.upper_bound, self.objective_lower).gap

    @property
    def optimal(self) -> bool:
        """Proved: N is feasible and `gap` is at most tol."""
        return self.feasible and self.gap <= self.tol

    @property
    def wrong(self) -> bool:
        """Proved: N is infeasible, or `excess` is above tol."""
        return not self.feasible or self.excess > self.tol

    @property
    def outcome(self) -> Outcome:
        if self.optimal:
            return Outcome.OPTIMAL
        return Outcome.WRONG if self.wrong else Outcome.UNDECIDED

    @property
    def reason(self) -> str:
        """The outcome's grounds, in a line."""
        if not self.feasible:
            broken = ", ".join(
                f"{_BROKEN[name]} by {size:.3g}"
                for name, size in self.violations.items()
                if size > self.feas_tol * self.k
            )
            return f"infeasible: it breaks {broken} (k = {self.k}, feas_tol = {self.feas_tol:g})"
        if self.optimal:
            return f"F(N) is within {self.gap:.2e} of the optimum (tol = {self.tol:g})"
        if self.wrong:
            return (
                f"not optimal: F(N) >= {self.objective_lower:.8g}, but the optimum is at most "
                f"{self.upper_bound:.8g}; off by {self.excess:.2e} (tol = {self.tol:g})"
            )
        return (
            f"N is off by between {self.excess:.2e} and {self.gap:.2e}, and tol = {self.tol:g} "
            "lies between; give a tighter solution, more time or a more nearly feasible N"
        )

    def summary(self) -> dict[str, str]:
        """The verdict as named lines of text."""
        return {
            "verdict": str(self.outcome),
            "reason": self.reason,
            "feasible": "yes" if self.feasible else "no",
            "violations": ", ".join(f"{name} {size:.1e}" for name, size in self.violations.items()),
            "repair distance": f"{self.repair_distance:.1e}",
            "objective": f"{self.objective:.10g}",
            "lower bound": f"{self.lower_bound:.10g}",
            "gap": f"{self.gap:.2e}",
        }

    def __bool__(self) -> bool:
        return self.optimal

    def __str__(self) -> str:
        return f"{self.outcome}: {self.reason}"
