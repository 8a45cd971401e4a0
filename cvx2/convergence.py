"""How estimators report a solve that stopped short, in scikit-learn's terms."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from sklearn.exceptions import ConvergenceWarning

from cvx2.errors import NotCertifiedWarning


@contextmanager
def convergence_warnings() -> Iterator[None]:
    """Turn each NotCertifiedWarning of the block into a ConvergenceWarning. Others pass as is."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", NotCertifiedWarning)
            yield
    finally:
        for item in caught:
            if issubclass(item.category, NotCertifiedWarning):
                warnings.warn(str(item.message), ConvergenceWarning, stacklevel=4)
            else:
                warnings.warn_explicit(item.message, item.category, item.filename, item.lineno)
