"""Errors as gRPC statuses."""

from collections.abc import Iterable
from typing import Final

from grpc import StatusCode

from recsvc import errors

_CODES: Final = {
    errors.InvalidArgument: StatusCode.INVALID_ARGUMENT,
    errors.NotFound: StatusCode.NOT_FOUND,
    errors.FailedPrecondition: StatusCode.FAILED_PRECONDITION,
    errors.ResourceExhausted: StatusCode.RESOURCE_EXHAUSTED,
    errors.DataLoss: StatusCode.DATA_LOSS,
    errors.Unauthenticated: StatusCode.UNAUTHENTICATED,
    errors.PermissionDenied: StatusCode.PERMISSION_DENIED,
    errors.Unavailable: StatusCode.UNAVAILABLE,
    errors.DeadlineExceeded: StatusCode.DEADLINE_EXCEEDED,
    errors.Internal: StatusCode.INTERNAL,
}
_CLASSES: Final = {code.value[0]: kind for kind, code in _CODES.items()} | {
    StatusCode.UNIMPLEMENTED.value[0]: errors.FailedPrecondition,
    StatusCode.CANCELLED.value[0]: errors.Unavailable,
}
# A status travels in a header, which clients drop past 8 KiB; escaping makes a character up to 12 bytes.
_MESSAGE_CHARACTERS: Final = 500


def code_of(error: errors.Error) -> StatusCode:
    return next((code for kind, code in _CODES.items() if isinstance(error, kind)), StatusCode.INTERNAL)


def message_of(error: errors.Error) -> str:
    """A message that quotes a very long id loses its middle."""
    message, half = str(error), _MESSAGE_CHARACTERS // 2
    return message if len(message) <= _MESSAGE_CHARACTERS else f"{message[:half]}...{message[-half:]}"


def trailers_of(error: errors.Error) -> list[tuple[str, str]]:
    if isinstance(error, errors.InvalidRow):
        return [("recsvc-row", str(error.row)), ("recsvc-field", error.field)]
    return []


def decode_error(code: int, message: str, trailers: Iterable[tuple[str, str]] = ()) -> errors.Error:
    found = dict(trailers)
    if "recsvc-row" in found:
        return errors.InvalidRow(int(found["recsvc-row"]), found["recsvc-field"], message.partition(": ")[2])
    return _CLASSES.get(code, errors.Internal)(message)
