"""Around each call: parsing, errors as statuses, counters and the log."""

import re
import secrets
import time
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Final, NoReturn

import grpc
import structlog
from google.protobuf.message import DecodeError

from recsvc.errors import DataLoss, Error, FailedPrecondition, Internal, InvalidArgument
from recsvc.server.calls.lanes import Lane
from recsvc.server.monitoring.counters import MethodCounters
from recsvc.wire.errors import code_of, message_of, trailers_of
from recsvc.wire.methods import Method
from storage.errors import ReadOnly, StorageError

# When the gate saw the call, so that its latency includes its wait for a thread.
ARRIVAL: Final = ContextVar[float]("arrival")

_SLOW_SECONDS: Final = 1.0
_QUIET_SECONDS: Final = 1.0
_SUMMARIES: Final = {
    grpc.StatusCode.INTERNAL: "internal error",
    grpc.StatusCode.DATA_LOSS: "a file of the store is damaged",
    grpc.StatusCode.FAILED_PRECONDITION: "the server can't use its files",
}
_log = structlog.get_logger()


class Reporter:
    """Counts and logs the calls of one method. It logs nothing of a request, nor messages that may quote one."""

    def __init__(self, name: str, counters: MethodCounters, log_every_call: bool) -> None:
        self.counters = counters
        self._name = name
        self._log_from_seconds = 0.0 if log_every_call else _SLOW_SECONDS
        self._quiet_until = 0.0

    def succeed(self, context: grpc.ServicerContext) -> None:
        seconds = time.perf_counter() - ARRIVAL.get()
        self.counters.count_handled(0, seconds)
        if seconds >= self._log_from_seconds:
            _log.info("call", **self._fields(context, grpc.StatusCode.OK, seconds))

    def turn_away(self, context: grpc.ServicerContext, error: Error) -> NoReturn:
        """As `abort`, but with one log line a second: a flood of refusals must cost little."""
        now = time.perf_counter()
        if now >= self._quiet_until:
            self._quiet_until = now + _QUIET_SECONDS
            self.abort(context, error)
        code = code_of(error)
        self.counters.count_handled(code.value[0], now - ARRIVAL.get())
        context.abort(code, str(error))

    def abort(self, context: grpc.ServicerContext, cause: Exception) -> NoReturn:
        seconds = time.perf_counter() - ARRIVAL.get()
        code = code_of(cause) if isinstance(cause, Error) else grpc.StatusCode.INTERNAL
        self.counters.count_handled(code.value[0], seconds)
        fields = self._fields(context, code, seconds)
        if isinstance(cause, Error) and not _tells_internals(cause):
            _log.info("call", **fields)
            error = cause
        else:
            _log.error("call", **fields, exc_info=cause)
            what = _SUMMARIES[code]
            error = Error(f"{what}; the server's log has the details under request id {fields['request_id']}")
        context.set_trailing_metadata((("x-request-id", fields["request_id"]), *trailers_of(error)))
        context.abort(code, message_of(error))

    def _fields(self, context: grpc.ServicerContext, code: grpc.StatusCode, seconds: float) -> dict[str, Any]:
        given = str(dict(context.invocation_metadata()).get("x-request-id", ""))
        return {
            "method": self._name,
            "code": code.name,
            "seconds": round(seconds, 6),
            "request_id": given if re.fullmatch("[!-~]{1,128}", given) else secrets.token_hex(8),
            "peer": context.peer(),
        }


def _tells_internals(error: Error) -> bool:
    """Errors about files name paths on the server."""
    about_files = isinstance(error, FailedPrecondition) and isinstance(error.__cause__, OSError | StorageError)
    return (about_files and not isinstance(error.__cause__, ReadOnly)) or isinstance(error, Internal | DataLoss)


def method_handler(method: Method, answer: Callable[[Any], Any], reporter: Reporter, lane: Lane) -> Any:
    """gRPC itself drops a call whose deadline passes while it waits in the lane."""
    parse = method.request.FromString

    def handle(payload: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            response: bytes = answer(parse(payload)).SerializeToString()
        except DecodeError:
            reporter.abort(context, InvalidArgument(f"the request is not a valid {method.request.__name__}"))
        except Exception as error:
            reporter.abort(context, error)
        reporter.succeed(context)
        return response

    handle.experimental_thread_pool = lane  # type: ignore[attr-defined]
    return grpc.unary_unary_rpc_method_handler(handle)
