"""What both faces raise. Each class is named after the gRPC status that carries it."""


class Error(Exception):
    """The base of every error that recsvc raises on purpose. Its message is written for users."""


class InvalidArgument(Error, ValueError):
    """The request is wrong or past a limit. Nothing of it was stored."""


class InvalidRow(InvalidArgument):
    """One row of a batch is wrong. `row` counts from 0, and `field` names the batch's column."""

    def __init__(self, row: int, field: str, cause: str) -> None:
        super().__init__(row, field, cause)
        self.row, self.field, self.cause = row, field, cause

    def __str__(self) -> str:
        return f"row {self.row}, {self.field}: {self.cause}"


class NotFound(Error, LookupError):
    """The document, user or store does not exist."""


class FailedPrecondition(Error):
    """The request can't be met as things stand: a store of another metric or a newer format, a read-only replica."""


class ResourceExhausted(Error):
    """The disk is full or the server is overloaded. Try again later."""


class DataLoss(Error):
    """A file of the store is damaged."""


class Unauthenticated(Error):
    """The token is missing or unknown."""


class PermissionDenied(Error):
    """The token does not cover this call."""


class Unavailable(Error):
    """The server can't be reached."""


class DeadlineExceeded(Error):
    """The call ran past its deadline. A write may have been stored; repeating it is safe."""


class Internal(Error):
    """A fault in the server. Its log has the details."""
