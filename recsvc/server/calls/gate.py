"""Admission: a call without the right token, or one too many, is refused before its request is read."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import grpc

from recsvc.errors import Error, ResourceExhausted
from recsvc.server.calls.handling import ARRIVAL, Reporter
from recsvc.server.calls.lanes import Lane
from recsvc.server.calls.tokens import Role, Tokens


@dataclass(frozen=True, slots=True)
class Route:
    role: Role
    lane: Lane
    reporter: Reporter


class Gate(grpc.ServerInterceptor):
    """Runs on the thread that accepts all calls, so it never waits."""

    def __init__(self, routes: dict[str, Route], tokens: Tokens, max_waiting: int, refusals: Lane) -> None:
        self._routes = routes
        self._tokens = tokens or None
        self._max_waiting = max_waiting
        self._refusals = refusals

    def intercept_service(self, continuation: Callable[[Any], Any], handler_call_details: Any) -> Any:
        route = self._routes.get(handler_call_details.method)
        if route is None:
            return continuation(handler_call_details)
        ARRIVAL.set(time.perf_counter())
        route.reporter.counters.count_received()
        if self._tokens and (refusal := self._tokens.refusal(handler_call_details.invocation_metadata, route.role)):
            return self._refuse(route, refusal)
        if route.lane.waiting() >= self._max_waiting:
            return self._refuse(route, ResourceExhausted("the server is overloaded; try again shortly"))
        return continuation(handler_call_details)

    def _refuse(self, route: Route, error: Error) -> Any:
        def refuse(_: object, context: grpc.ServicerContext) -> None:
            route.reporter.turn_away(context, error)

        refuse.experimental_thread_pool = self._refusals  # type: ignore[attr-defined]
        # As a stream, the request is not waited for.
        return grpc.stream_unary_rpc_method_handler(refuse)
