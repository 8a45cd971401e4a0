"""What every model shares. A new model needs the names here: see docs/solvers/own-model.md."""

from cvx2.core.models import oracle_of, solver_of
from cvx2.core.oracle import Oracle
from cvx2.core.problem import BaseProblem, KernelProblem

__all__ = ["BaseProblem", "KernelProblem", "Oracle", "oracle_of", "solver_of"]
