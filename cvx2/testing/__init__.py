"""Tools for testing a solver of problem (20): a conformance suite, instances and strategies."""

from cvx2.testing import instances
from cvx2.testing.conformance import SolverFailure, check_solver
from cvx2.testing.strategies import codes, feasible_kernels, problems

__all__ = ["SolverFailure", "check_solver", "codes", "feasible_kernels", "instances", "problems"]
