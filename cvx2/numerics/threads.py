"""Threading: BLAS is held to one thread, and blocks of work are shared among our own threads."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded before the controller looks)
from threadpoolctl import ThreadpoolController

# The limit belongs to the process, so solves in several threads share it: the first one in sets
# it, and the last one out restores it.
_lock = threading.Lock()
_holders: list[Any] = []
_helpers: ContextVar[ThreadPoolExecutor | None] = ContextVar("helpers", default=None)

Item = TypeVar("Item")
Result = TypeVar("Result")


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
            limit = _holders.pop()
            if limit is not None:
                limit.restore_original_limits()


def allowed_threads() -> int:
    """The number of threads that BLAS may use now.

    That is every core, unless a variable such as OMP_NUM_THREADS says otherwise, as it does in
    joblib's workers, or another solve is running in this process.
    """
    pools = _controller().select(user_api="blas").info()
    if pools:
        return min(int(pool["num_threads"]) for pool in pools)
    # threadpoolctl cannot see Apple's Accelerate, whose limit is this variable.
    limit = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    if _holders:
        return 1
    return max(1, int(limit)) if limit.isdecimal() else os.cpu_count() or 1


@contextmanager
def cores(count: int | None = None) -> Iterator[None]:
    """Hold BLAS to one thread inside the block, and give `in_parallel` `count` threads.

    By default the count is `allowed_threads()`.
    """
    count = count or allowed_threads()
    quiet = partial(np.seterr, all="ignore")
    with one_thread(), ThreadPoolExecutor(count, initializer=quiet) as pool:  # started on demand
        token = _helpers.set(pool if count > 1 else None)
        try:
            yield
        finally:
            _helpers.reset(token)


def in_parallel(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply the function to each item, and return the results in order.

    They do not depend on the number of threads.
    """
    items = list(items)
    pool = _helpers.get()  # None in a worker thread, so a nested call never waits for the pool
    return list(
        map(function, items) if pool is None or len(items) < 2 else pool.map(function, items)
    )


def as_finished(order: str) -> str:
    """Return joblib's `return_as`: `order` if the backend supports generators, or else "list"."""
    from joblib.parallel import get_active_backend

    return order if get_active_backend()[0].supports_return_generator else "list"
