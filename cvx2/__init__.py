"""Convex two-layer modeling: training through a relaxation, with a certificate."""

import lazy_loader

from cvx2 import released

__version__ = "0.3.0"

released.install()

# The names of __init__.pyi load on first use, so `solve` never pays for CVXPY or scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
