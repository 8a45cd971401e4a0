"""Control of BLAS threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

# The limit belongs to the process, so solves in several threads share it: the first one in sets
# it, and the last one out restores it.
_lock = threading.Lock()
_holders: list[Any] = []


@cache
def _controller() -> Any:
    return ThreadpoolController()


@contextmanager
def one_thread() -> Iterator[None]:
    """Run BLAS on one thread inside the block.

    NumPy and SciPy each bring a thread pool. When small products alternate between the two,
    the idle pool spins on the cores that the busy one needs.
    """
    with _lock:
        _holders.append(None if _holders else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if (limit := _holders.pop()) is not None:
                limit.restore_original_limits()
