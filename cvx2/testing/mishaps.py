"""The ways in which a solver gives no answer at all, and the alarm that stops one."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

TIMED_OUT, CRASHED, NO_ANSWER, BAD_ANSWER = "timed out", "crashed", "no answer", "bad answer"


class Mishap(BaseException):
    """The solver gave no N. Not an Exception, so that a solver's own handlers let it through."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"{kind}: {message}")
        self.kind = kind
        self.output = ""  # what a program printed


@contextmanager
def alarm(seconds: float | None) -> Iterator[None]:
    """Break into the block once its time is up. Only a Unix main thread can be broken into."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    if seconds is None or not on_main_thread or not hasattr(signal, "setitimer"):
        yield
        return

    def ring(*_: Any) -> NoReturn:
        raise Mishap(TIMED_OUT, f"the solver was stopped after {seconds:g} s")

    start = time.monotonic()
    handler = signal.signal(signal.SIGALRM, ring)
    pending, interval = signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL if handler is None else handler)
        if pending:  # the test runner has a timer of its own
            left = max(1e-3, pending - (time.monotonic() - start))
            signal.setitimer(signal.ITIMER_REAL, left, interval)


def printable(text: str) -> str:
    """Without the control characters that XML forbids and that terminals obey."""
    return "".join(c for c in text if c.isprintable() or c in "\n\t")
