"""How far the certificate shows each of a solver's claims to be off."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from cvx2.checking.answer import Answer
from cvx2.checking.verdict import Claim, Verdict
from cvx2.core.problem import BaseProblem
from cvx2.numerics.arrays import dense
from cvx2.numerics.bracket import Bracket
from cvx2.two_layer.witness import Dual

_NO_OPTIMUM = re.compile("infeasible|unbounded", re.IGNORECASE)


def judged(
    problem: BaseProblem[Any, Any], answer: Answer, verdict: Verdict
) -> Iterator[tuple[str, Claim]]:
    """The claims that the answer makes, given the verdict on its point."""

    def above(high: float, low: float) -> float:
        """By what share `high` passes `low`: at most 1, which is also what NaN gets."""
        return 1.0 if np.isnan(high - low) else min(1.0, Bracket(low, high, problem.floor).gap)

    if (value := answer.objective) is not None:
        off = max(above(value, verdict.objective_upper), above(verdict.objective_lower, value))
        text = f"the objective is given as {value:.8g}, but is {verdict.objective:.8g}"
        yield "objective", Claim(text, off)
    if (value := answer.lower_bound) is not None:
        text = f"the lower bound {value:.10g} is above a feasible value, {verdict.upper_bound:.10g}"
        yield "lower_bound", Claim(text, above(value, verdict.upper_bound), strict=True)
    if answer.dual is not None:
        value = problem.lower_bound(answer.dual)[0]
        text = f"the dual proves {value:.8g}, but the optimum is at least {verdict.lower_bound:.8g}"
        # On badly scaled data it may be our own allowance for rounding that lowers the bound.
        blurred = problem.scaling_fault(verdict.upper_bound, verdict.tol)
        claims = [Claim(text, 0.0 if blurred else above(verdict.lower_bound, value))]
        if isinstance(answer.dual, Dual):
            claims += _off_their_sets(answer.dual)
        yield "dual", max(claims, key=lambda claim: claim.off)
    if answer.status is not None:
        text = f"the status is {answer.status!r}, but the problem is feasible and has an optimum"
        yield "status", Claim(text, float(bool(_NO_OPTIMUM.search(answer.status))))


def _off_their_sets(dual: Dual) -> list[Claim]:
    """The certificate would move them there, and so pass over any fault of scale or of sign."""
    Omega, Lambda, P = map(dense, dual[:3])
    sizes = {
        f"{name} is not stochastic": max(-M.min(), np.abs(M.sum(axis=1) - 1).max())
        for name, M in (("Omega", Omega), ("Lambda", Lambda))
    } | {"P has a negative entry": -P.min()}
    return [
        Claim(f"the dual's {fault} (by {size:.3g})", float(np.clip(size, 0, 1)))
        for fault, size in sizes.items()
    ]
