"""Stopping a student's endless loop."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from cvx2.course.faults import Fault


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raise a `Fault` inside any function that the block calls, once this time has passed.

    A trace function reads the clock as the code runs. An alarm signal would not work on Windows,
    and a second process could not be sent a function that was defined in a notebook.
    """
    end = time.monotonic() + seconds

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        frame.f_trace_opcodes = True  # `while True: pass` never reaches a new line
        if time.monotonic() > end:
            raise Fault(f"it was stopped after {seconds:g} seconds; look for an endless loop")
        return watch

    previous = sys.gettrace()  # a debugger's, or that of a tool that measures coverage
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(previous)
