from . import instances as instances
from .conformance import SolverFailure as SolverFailure
from .conformance import check_solver as check_solver
from .conformance import solver_tests as solver_tests
from .strategies import codes as codes
from .strategies import feasible_kernels as feasible_kernels
from .strategies import problems as problems
