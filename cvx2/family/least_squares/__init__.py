"""Least squares with an output kernel."""

from cvx2.family.least_squares import oracle, solver
from cvx2.family.least_squares.problem import LeastSquaresProblem
