"""The sibling models of the talk "Learning with Output Kernels and Latent Kernels".

Each has a problem class, which `solve` and `oracle.solve` both take and certify, and a
scikit-learn estimator.
"""

import lazy_loader

# Importing a model's folder registers its name, its solver and its oracle adapter.
from . import clustering, least_squares, manifold, multilabel, multiple_kernels, robust, supervised

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
