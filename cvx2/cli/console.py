"""What the subcommands share: exit statuses, live progress and aligned output."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum

from cvx2.status import Callback, Progress


class Exit(IntEnum):
    SUCCESS = 0
    WRONG = 1  # an answer was proved wrong
    BAD_INPUT = 2
    UNDECIDED = 3  # not certified, or proved neither way


@contextmanager
def live_progress() -> Iterator[Callback | None]:
    """A callback that keeps the gap on one line of the terminal; None if there is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return

    def show(progress: Progress) -> None:
        line = (
            f"{progress.seconds:6.1f} s  gap {progress.gap:.2e}  "
            f"[{progress.lower_bound:.8g}, {progress.objective:.8g}]  {progress.phase}"
        )
        # The cursor is left at the start, so that a warning overwrites the line.
        print(f"\x1b[K{line}\r", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def print_fields(fields: Mapping[str, str]) -> None:
    """Print names and values in two columns."""
    width = max(map(len, fields))
    for name, text in fields.items():
        print(f"{name:<{width}}  {text}")
