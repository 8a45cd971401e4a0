"""The exceptions, warnings and exit statuses that every model shares."""

from enum import IntEnum


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause and what to try."""


class SizeError(InputError):
    """The input is past a stated limit, and was refused before any work was done."""


class NotCertifiedWarning(UserWarning):
    """A solver stopped with a certified gap above the tolerance that was asked for."""


class Exit(IntEnum):
    """How a command ends."""

    SUCCESS = 0
    WRONG = 1  # an answer was proved wrong
    BAD_INPUT = 2
    UNDECIDED = 3  # not certified, or proved neither way
