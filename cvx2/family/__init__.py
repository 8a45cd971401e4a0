"""The sibling models of the talk "Learning with Output Kernels and Latent Kernels".

Each has a problem class, which `solve` and `oracle.solve` both take and certify, and a
scikit-learn estimator.
"""

import lazy_loader

from cvx2.core.solution import Solution
from cvx2.core.solving import solve

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
