"""Control of BLAS threads."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController


@cache
def _controller() -> Any:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """Run BLAS on one thread inside the block.

    NumPy and SciPy each bring a thread pool. When small products alternate between the two,
    the idle pool spins on the cores that the busy one needs.
    """
    return _controller().limit(limits=1, user_api="blas")
