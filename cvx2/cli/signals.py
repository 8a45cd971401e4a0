"""Ctrl-C, SIGTERM and SIGHUP end a command, but never the saving of its result."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cvx2.core.status import Callback, Progress

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
_PATIENCE = 3.0  # seconds. A closing terminal, or `timeout`, sends its signal twice at once.


@dataclass
class Signals:
    """The first signal is a KeyboardInterrupt, unless there is a result to save."""

    saving: bool = False
    first: float | None = None

    def __call__(self, number: int, _: object) -> None:
        now = time.monotonic()
        if self.first is None:
            self.first = now
            if not self.saving:
                raise KeyboardInterrupt
        elif number == signal.SIGINT and now - self.first > _PATIENCE:  # the user insists
            raise KeyboardInterrupt

    def watching(self, tol: float, limit: float | None, show: Callback | None) -> Callback:
        """A callback that starts to shield a solve at its last iteration."""

        def callback(progress: Progress) -> None:
            self.saving = progress.gap <= tol or (limit is not None and progress.seconds >= limit)
            if show is not None:
                show(progress)

        return callback


@contextmanager
def handled() -> Iterator[Signals]:
    """A signal that the caller ignores, as `nohup` does SIGHUP, stays ignored."""
    signals, main = Signals(), threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _NAMES if main and hasattr(signal, name)]
    wanted = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, signals) for number in wanted}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
