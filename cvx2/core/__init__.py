"""What every model shares. A new model needs the names here: see docs/reference/architecture.md."""

from cvx2.core.oracle import Oracle, oracle_of
from cvx2.core.problem import BaseProblem, KernelProblem
from cvx2.core.solving import solver_of

__all__ = ["BaseProblem", "KernelProblem", "Oracle", "oracle_of", "solver_of"]
