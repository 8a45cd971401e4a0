"""Robust regression."""

from cvx2.core.released import Dropped as _Scaled  # named in old pickles
from cvx2.family.robust import oracle, solver
from cvx2.family.robust.problem import RobustDual, RobustProblem
