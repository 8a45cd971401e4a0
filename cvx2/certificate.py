"""The two bounds on problem (20), for a candidate from any solver: see docs/certificate.md."""

from cvx2.numerics.bracket import Bracket
from cvx2.two_layer.bounds import lower_bound, upper_bound
from cvx2.two_layer.problem import Problem
from cvx2.two_layer.witness import Dual, Primal

__all__ = ["Dual", "Primal", "certify", "lower_bound", "upper_bound"]


def certify(problem: Problem, primal: Primal, dual: Dual, *, relaxed: bool = False) -> Bracket:
    """Recompute both bounds. `relaxed` refers them to the problem without N >= 0."""
    lower = (problem.relaxation() if relaxed else problem).lower_bound(dual)[0]
    return Bracket(lower, upper_bound(problem, primal, relaxed=relaxed)[0])
