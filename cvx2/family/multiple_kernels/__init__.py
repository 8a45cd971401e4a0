"""Multiple kernel learning."""

from cvx2.family.multiple_kernels import oracle, solver
from cvx2.family.multiple_kernels.problem import Combination, MultipleKernelProblem
