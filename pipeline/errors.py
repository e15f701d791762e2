"""The exceptions that are reported as a message without a traceback, and the warning for a partial result."""


class InputError(Exception):
    """An error that the user can fix. Its one-line message names the input and the reason."""


class OutputError(InputError):
    """A result cannot be written, so the remaining inputs are not processed."""


class PartialResultWarning(UserWarning):
    """Part of the input was not read, so signs may be missing. The message names the file and the reason."""


class StopRequested(Exception):
    """The time limit expired or a signal arrived, as the message states. The caller writes the partial result."""
