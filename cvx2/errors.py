"""The exceptions and warnings that every model shares."""


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause and what to try."""


class SizeError(InputError):
    """The input is past a stated limit, and was refused before any work was done."""


class NotCertifiedWarning(UserWarning):
    """A solver stopped with a certified gap above the tolerance that was asked for."""
