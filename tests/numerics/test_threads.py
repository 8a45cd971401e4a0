import threading

import pytest
from joblib import Parallel, cpu_count, delayed

from cvx2.numerics.threads import allowed_threads, cores, in_parallel


def test_items_are_shared_among_the_threads_and_come_back_in_order():
    together = threading.Barrier(3, timeout=60)

    def work(item):
        together.wait()
        return in_parallel(abs, [-item, item])  # a nested call runs where it is

    with cores(3):
        assert in_parallel(work, range(6)) == [[item, item] for item in range(6)]


def test_an_error_in_any_thread_reaches_the_caller():
    with cores(2), pytest.raises(ZeroDivisionError):
        in_parallel(lambda item: 1 / item, [3, 2, 1, 0, 1])


def test_joblibs_workers_take_only_their_share(monkeypatch):
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    shares = Parallel(2)(delayed(allowed_threads)() for _ in range(2))
    assert max(shares) <= max(1, cpu_count() // 2)
