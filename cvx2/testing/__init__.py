"""Tools for testing a solver: a conformance suite, instances and strategies."""

from cvx2.testing import instances
from cvx2.testing.conformance import SolverFailure, check_solver, solver_tests
from cvx2.testing.strategies import codes, feasible_kernels, problems

__all__ = [
    "SolverFailure",
    "check_solver",
    "codes",
    "feasible_kernels",
    "instances",
    "problems",
    "solver_tests",
]
