"""A proof of a saved solution's bounds that does not trust floating point."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cvx2.checking.duals import violations_of
from cvx2.checking.rational import ExactProblem, fits
from cvx2.checking.verdict import Judgement, Outcome
from cvx2.core import limits
from cvx2.core.errors import InputError, SizeError
from cvx2.core.solution import Solution
from cvx2.core.validation import positive_number
from cvx2.numerics.arrays import EPS
from cvx2.two_layer.bounds import sparse_dual
from cvx2.two_layer.problem import Problem, TwoLayerSolution
from cvx2.two_layer.slack import Slack

_ROUNDING = 1e-9  # the relative error that a stored number or witness may have


@dataclass(frozen=True, kw_only=True, repr=False)
class Proof(Judgement):
    """The result of `prove`: bounds on the optimum, derived in rational arithmetic.

    It is true exactly when its outcome is optimal.
    """

    #: An exact lower bound on the optimum, from the solution's multipliers.
    lower_bound: Fraction
    #: An exact upper bound on the optimum, from the solution's feasible point.
    objective: Fraction
    #: The most that was added to a diagonal entry of K to make it exactly PSD.
    kernel_shift: Fraction
    #: A message for each thing that the solution claims and its witnesses do not show.
    faults: tuple[str, ...]
    #: The largest relative gap that counts as optimal.
    tol: float
    #: Whether the bounds are those of the problem without N >= 0.
    relaxed: bool
    #: The least denominator of the gap, which the problem sets.
    floor: float = 0.0

    @property
    def gap(self) -> Fraction:
        """The exact relative gap, (objective - lower_bound) / objective."""
        return (self.objective - self.lower_bound) / max(self.objective, Fraction(self.floor))

    @property
    def outcome(self) -> Outcome:
        """Wrong if there are `faults`, or else optimal if gap <= tol, or else undecided."""
        if self.faults:
            return Outcome.WRONG
        return Outcome.OPTIMAL if self.gap <= self.tol else Outcome.UNDECIDED

    @property
    def reason(self) -> str:
        """One line that explains the outcome."""
        if self.faults:
            return "the certificate is rejected: " + "; ".join(self.faults)
        side = "within" if self.gap <= self.tol else "above"
        which = " for the problem without N >= 0" if self.relaxed else ""
        return (
            f"rational arithmetic proves a gap of {_double(self.gap):.2e}{which}, "
            f"{side} tol = {self.tol:g}"
        )

    def summary(self) -> dict[str, str]:
        """Return the proof as a dict from headings to lines of text, for printing."""
        return {
            "verdict": str(self.outcome),
            "reason": self.reason,
            "objective": f"{_double(self.objective):.15g}",
            "lower bound": f"{_double(self.lower_bound):.15g}",
            "gap": f"{_double(self.gap):.2e}",
        } | ({"kernel shift": f"{_double(self.kernel_shift):.2e}"} if self.kernel_shift else {})


def prove(solution: TwoLayerSolution, *, tol: float | None = None) -> Proof:
    """Prove a solution's bounds again in rational arithmetic.

    Both bounds are derived from the solution's witnesses and the exact values of X or K.

    Parameters
    ----------
    solution : Solution
        A solution of problem (20). One of more than 200 points, or with a matrix of more than
        500,000 entries, is refused with a `SizeError`.
    tol : float, optional
        The relative gap to prove. By default it is the tolerance that the solution was solved to.

    Returns
    -------
    Proof
        The exact bounds, and any claims of the solution that they do not support.
    """
    if not isinstance(getattr(solution, "problem", None), Problem):
        given = repr(solution) if isinstance(solution, Solution) else type(solution).__name__
        raise InputError(f"an exact proof needs a cvx2.Solution of problem (20), got {given}")
    tol = positive_number("tol", solution.tol if tol is None else tol)
    problem = solution.problem
    if not fits(problem) or max(map(np.size, solution.primal)) > limits.PROVED_ENTRIES:
        raise SizeError(
            f"an exact proof is limited to {limits.PROVED_POINTS} points, and to "
            f"{limits.PROVED_ENTRIES} entries of a matrix; use solution.recheck()"
        )
    primal, dual = problem.witnesses(solution.primal, solution.dual)
    if any(part.size and abs(part).max() > limits.LARGEST_ENTRY for part in (*primal, *dual)):
        raise InputError(f"the solution's witnesses have entries beyond {limits.LARGEST_ENTRY:g}")
    data = ExactProblem(problem)
    lower = data.lower_bound(dual, relaxed=solution.relaxed)
    upper = data.upper_bound(primal, relaxed=solution.relaxed)
    return Proof(
        lower_bound=lower,
        objective=upper,
        kernel_shift=data.shift,
        faults=(*_infeasibilities(solution), *_false_claims(solution.as_stated(), lower, upper)),
        tol=tol,
        relaxed=solution.relaxed,
        floor=problem.floor,
    )


def _infeasibilities(solution: TwoLayerSolution) -> list[str]:
    """List the constraints that the solution's witnesses violate.

    The exact bounds hold for any witnesses, but a solution claims that its own are feasible.
    """
    H = solution.primal.H
    P = solution.dual.P
    errors = {
        "the rows of H are not unit vectors": np.abs((H * H).sum(axis=1) - 1).max(),
        "HH' has a negative entry": 0.0 if solution.relaxed else -(H @ H.T).min(),
        "P is not symmetric": abs(P - P.T).max(),
    } | violations_of(solution.problem, solution.dual)
    return [f"{fault} (by {size:.2g})" for fault, size in errors.items() if size > _ROUNDING]


def _false_claims(solution: TwoLayerSolution, lower: Fraction, upper: Fraction) -> list[str]:
    """List the stored bounds that claim more than their witnesses show, beyond rounding error."""
    problem = solution.problem
    dual = sparse_dual(solution.dual)
    room = _ROUNDING * _double(upper) + 100 * float(problem.level.mid.sum()) * EPS
    claims = {
        "objective": (solution.objective, _double(upper), -1),
        "lower bound": (solution.lower_bound, _double(lower), 1),
        "lower bound implied by y": (Slack(problem, *dual[:3]).value(dual.y), _double(lower), 1),
    }
    faults = [
        f"its {name} is {claimed:.12g}, but the witnesses give {proved:.12g}"
        for name, (claimed, proved, side) in claims.items()
        if not side * (claimed - proved) <= room
    ]
    if not faults and solution.status == "optimal" and solution.gap > solution.tol:
        return [
            f"its status is optimal at tol = {solution.tol:g}, with a gap of {solution.gap:.2e}"
        ]
    return faults


def _double(value: Fraction) -> float:
    return float(value) if abs(value) < 10**308 else math.inf
