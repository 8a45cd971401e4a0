"""Tools for testing a solver of problem (20)."""

from cvx2.testing.strategies import codes, feasible_kernels, problems

__all__ = ["codes", "feasible_kernels", "problems"]
