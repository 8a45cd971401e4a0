"""What every command needs: printing, checks of its output paths, and handling of signals."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from errno import EINVAL, EIO, EPIPE
from pathlib import Path
from typing import Any, TextIO, cast

from tqdm import tqdm

from cvx2.core.errors import InputError
from cvx2.core.files import require_writable
from cvx2.core.status import Callback, Progress

_READER_GONE = (EPIPE, EIO, EINVAL)  # a closed pipe, a closed terminal, and either on Windows

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")
# A second Ctrl-C within this many seconds is ignored, because a closing terminal, or `timeout`,
# sends its signal twice at once.
_PATIENCE = 3.0


def progress(items: Iterable[Any] | None = None, total: int | None = None) -> Any:
    """Make a progress bar on standard error.

    It shows only on a terminal, and is erased at the end.
    """
    form = "{desc}" if items is None and total is None else None
    return tqdm(items, total=total, bar_format=form, disable=None, leave=False, ncols=80, nrows=2)


def advance(bar: Any, done: int, total: int) -> None:
    """Move the bar to `done` out of `total`, for work that reports its count by a callback."""
    bar.total = total
    bar.bar_format = None if done < total else "{desc}"
    bar.update(done - bar.n)


def say(text: str, stream: TextIO | None = None) -> None:
    """Print a line at once, above any progress bar."""
    with tqdm.external_write_mode():
        print(text, file=stream, flush=True)


def print_fields(fields: Mapping[str, str]) -> None:
    """Print names and values in two columns."""
    width = max(map(len, fields))
    for name, text in fields.items():
        say(f"{name:<{width}}  {text}")


def report(fields: dict[str, str]) -> None:
    """Print fields that hold text from a user's file, with control characters escaped."""
    width = len("cross-validated")

    def shown(text: str) -> str:
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

    print_fields({name.ljust(width): shown(text) for name, text in fields.items()})


def require_outputs(outputs: dict[str, Path | None], inputs: Sequence[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy another file."""
    taken = list(inputs)
    for flag, path in outputs.items():
        if path is not None:
            require_writable(path)
            for other in taken:
                both = path.exists() and other.exists()
                if path.samefile(other) if both else path.resolve() == other.resolve():
                    raise InputError(f"{flag} would overwrite {other}; name another file")
            taken.append(path)


class _Lasting:
    """An output stream that survives a closed pipe, and characters that it cannot encode."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"  # it may be a code page that lacks some letters
        with self._surviving():
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._surviving():
            self._stream.flush()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in _READER_GONE:
                raise
            with open(os.devnull, "w") as nowhere, suppress(OSError):
                os.dup2(nowhere.fileno(), self._stream.fileno())  # Python flushes it again at exit


@contextmanager
def lasting_streams() -> Iterator[None]:
    """Let a command go on to write its files even if the reader of its output has gone."""
    with open(os.devnull, "w") as nowhere:
        out, err = (cast(TextIO, _Lasting(s or nowhere)) for s in (sys.stdout, sys.stderr))
        with redirect_stdout(out), redirect_stderr(err):
            yield


@dataclass
class Signals:
    """A signal handler that lets a command save its result before it stops.

    The first signal raises KeyboardInterrupt, unless `saving` says that a result is about to be
    saved. After that, only a Ctrl-C that comes over `_PATIENCE` seconds later raises it.
    """

    saving: bool = False
    first: float | None = None  # the time of the first signal, if one has come

    def __call__(self, number: int, _: object) -> None:
        now = time.monotonic()
        if self.first is None:
            self.first = now
            if not self.saving:
                raise KeyboardInterrupt
        elif number == signal.SIGINT and now - self.first > _PATIENCE:  # the user insists
            raise KeyboardInterrupt

    def watching(self, tol: float, limit: float | None, bar: Any, verbose: int = 0) -> Callback:
        """Make a callback that shows a solve's bounds, and sets `saving` at its last iteration."""

        def callback(progress: Progress) -> None:
            self.saving = progress.gap <= tol or (limit is not None and progress.seconds >= limit)
            (say if verbose else bar.set_description_str)(str(progress))

        return callback


@contextmanager
def handled() -> Iterator[Signals]:
    """Handle SIGINT, SIGTERM and SIGHUP with a `Signals` for the length of the block.

    A signal that the caller ignores, as `nohup` ignores SIGHUP, stays ignored.
    """
    signals = Signals()
    main = threading.current_thread() is threading.main_thread()
    numbers = [getattr(signal, name) for name in _NAMES if main and hasattr(signal, name)]
    wanted = [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, signals) for number in wanted}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
