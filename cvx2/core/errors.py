"""The exceptions, warnings and exit statuses that every model shares."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum

_COLLECTED: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause and what to try."""


class SizeError(InputError):
    """The input is past a stated limit, and was refused before any work was done."""


class NotCertifiedWarning(UserWarning):
    """A solver stopped with a certified gap above the tolerance that was asked for."""


def warn(message: str, category: type[Warning] = UserWarning, stacklevel: int = 2) -> None:
    """Warn of an open gap or of doubtful data, unless the caller collects such warnings."""
    messages = _COLLECTED.get()
    if messages is None:
        warnings.warn(message, category, stacklevel=stacklevel + 1)
    else:
        messages.append(message)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Collect the messages of `warn` in a list, in this thread alone.

    Python's own warning filters would affect every thread.
    """
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


class Exit(IntEnum):
    """The exit status of a command."""

    SUCCESS = 0
    WRONG = 1  # an answer was proved wrong
    BAD_INPUT = 2
    UNDECIDED = 3  # not certified, or proved neither way


class ShadowedError(ImportError):
    """A user's own module called `reference` hides cvx2's."""
