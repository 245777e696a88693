"""An exception for each exit status of the command line."""


class IngotError(Exception):
    status: int


class CheckFailedError(IngotError):
    """A check or a budget failed, such as the accuracy of a quantized model."""

    status = 1


class InvalidInputError(IngotError, ValueError):
    """Bad usage, invalid input, or a failed write."""

    status = 2


class UnsupportedError(IngotError):
    """A valid model needs something that Ingot does not support."""

    status = 3


class InternalError(IngotError):
    """A bug in Ingot."""

    status = 4


def error_for(status: int, message: str) -> IngotError:
    return (CheckFailedError, InvalidInputError, UnsupportedError, InternalError)[status - 1](message)
