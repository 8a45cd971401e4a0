import threading

import pytest
from joblib import Parallel, cpu_count, delayed
from threadpoolctl import ThreadpoolController

from cvx2.numerics import threads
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


def test_a_blas_that_cannot_be_seen_leaves_every_core_or_its_own_limit(monkeypatch):
    monkeypatch.setattr(threads, "_controller", lambda: ThreadpoolController().select(prefix=""))
    monkeypatch.setattr(threads, "_holders", [])
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    assert allowed_threads() == 8
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "3")
    assert allowed_threads() == 3
