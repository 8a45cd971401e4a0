"""Judging a solver's multipliers.

They may be tight, valid but weak, in violation of their constraints, or right except for one slip,
such as a wrong sign, scale or transpose.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cvx2.checking.verdict import Claim, Verdict
from cvx2.core.problem import BaseProblem, named_parts, with_parts
from cvx2.numerics.arrays import dense
from cvx2.numerics.ball import Bracket
from cvx2.numerics.margins import from_stochastic
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.terms import Dual

_DIAGNOSED_POINTS = 400
_CLEARLY = 10  # the factor by which undoing a slip must shrink the error


def dual_claim(problem: BaseProblem[Any, Any], dual: Any, verdict: Verdict) -> Claim:
    """Judge the multipliers as a claim.

    The claim is false if they violate their constraints, or if they prove the optimum only once a
    slip is undone.
    """
    # On badly scaled data it may be our own allowance for rounding that lowers the bound.
    blurred = problem.scaling_fault(verdict.upper_bound, verdict.tol)

    def claims(dual: Any) -> list[Claim]:
        value = problem.lower_bound(dual)[0]
        text = f"the dual proves {value:.8g}, but the optimum is at least {verdict.lower_bound:.8g}"
        short = Bracket(value, verdict.lower_bound, problem.floor).gap
        short = 0.0 if blurred else float(np.fmin(1.0, short))
        # Violations are measured separately, because the certificate repairs the multipliers and
        # would so hide a wrong scale or sign.
        sizes = violations_of(problem, dual) if isinstance(problem, Problem) else {}
        faults = (Claim(f"the dual's {x} (by {y:.3g})", min(1.0, y)) for x, y in sizes.items())
        return [*faults, Claim(f"{text}, so it is valid but weak", short, weak=True)]

    def error(dual: Any) -> float:
        return max(claim.off for claim in claims(dual))

    given = claims(dual)
    off = max(claim.off for claim in given)
    if off > verdict.tol and problem.t <= _DIAGNOSED_POINTS:
        for words, undone in _slips(problem, dual):
            if error(undone) <= min(verdict.tol, off / _CLEARLY):
                return Claim(f"the dual proves the optimum only with {words}", off)
    return max(given, key=lambda claim: (claim.off > verdict.tol and not claim.weak, claim.off))


def violations_of(problem: Problem, dual: Dual) -> dict[str, float]:
    """How far multipliers of problem (20) violate each of their constraints."""
    Omega, Lambda, P = map(dense, dual[:3])
    return {
        "Omega is not stochastic": from_stochastic(Omega),
        "Lambda is not stochastic": problem.second_loss.violation(Lambda),
        "P has a negative entry": max(0.0, float(-P.min())),
    }


def _slips(problem: BaseProblem[Any, Any], dual: Any) -> Iterator[tuple[str, Any]]:
    """Yield each common slip in words, with the multipliers after it is undone."""
    parts = {name.removeprefix("dual."): dense(M) for name, M in named_parts("dual", dual).items()}
    factors = {"the sign of {} changed": -1.0}
    usual = {name: getattr(problem, name, 1) for name in ("gamma", "k")} | {"2": 2}
    for name, value in usual.items():
        if value not in (0, 1):
            factors |= {f"{{}} multiplied by {name}": value, f"{{}} divided by {name}": 1 / value}
    together = [("P", "y"), tuple(parts)] if isinstance(dual, Dual) else []
    for names in [*((name,) for name in parts), *together]:
        for words, factor in factors.items():
            scaled = [M * factor if name in names else M for name, M in parts.items()]
            yield words.format(" and ".join(names)), with_parts(dual, scaled)
    for name, M in parts.items():
        if M.ndim == 2 and M.shape[0] == M.shape[1]:
            yield f"{name} transposed", with_parts(dual, list((parts | {name: M.T}).values()))
