"""Tools for testing a solver: a conformance suite, instances and strategies."""

import lazy_loader

# The names in __init__.pyi load on first use, so loading an instance does not import Hypothesis.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
