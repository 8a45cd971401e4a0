"""The supervised classifiers."""

from cvx2.family.supervised import oracle, solver
from cvx2.family.supervised.problem import LogisticProblem, MulticlassProblem, SVMProblem
