"""Standard output and error that outlive their reader."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from errno import EINVAL, EIO, EPIPE
from typing import Any, TextIO, cast

_READER_GONE = (EPIPE, EIO, EINVAL)  # a closed pipe, a closed terminal, and either on Windows


class _Lasting:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        encoding = self._stream.encoding or "utf-8"  # such as a code page, which lacks Greek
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
    """Inside, a command goes on to write its files though nobody reads what it prints."""
    with open(os.devnull, "w") as nowhere:
        out, err = (cast(TextIO, _Lasting(s or nowhere)) for s in (sys.stdout, sys.stderr))
        with redirect_stdout(out), redirect_stderr(err):
            try:
                yield
            finally:
                out.flush()
