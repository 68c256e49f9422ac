"""One gRPC server over one engine: what a worker runs."""

import os
from typing import Any, Final

import grpc
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection

from recsvc.model.database import Database
from recsvc.server.calls.gate import Gate, Route
from recsvc.server.calls.handling import Reporter, method_handler
from recsvc.server.calls.lanes import Lane
from recsvc.server.calls.tokens import SERVICE_ROLES, Role
from recsvc.server.monitoring.counters import Counters
from recsvc.server.monitoring.probes import add_health
from recsvc.server.rebuilds.queue import Rebuilds
from recsvc.server.security import Security
from recsvc.server.services.admin import Admin
from recsvc.server.services.catalog import Catalog
from recsvc.server.services.recommender import Recommender
from recsvc.server.settings import ServerSettings
from recsvc.wire.methods import METHODS, PING_MILLISECONDS, REQUEST_BYTES, SERVICES, Method

# Searches hold the GIL, so threads only cover waits: for a request to arrive, for the disk, for the text model.
_THREADS: Final = {"queries": 8, "batches": 2, "writes": 4, "admin": 2, "refusals": 1, "health": 4}
_POLLED: Final = ("GetStatus", "GetRebuild")


class Endpoint:
    """Serves from the moment it is made, with its single queries held to `core` if one is given."""

    def __init__(
        self,
        database: Database,
        rebuilds: Rebuilds,
        address: str,
        settings: ServerSettings,
        security: Security,
        counters: Counters,
        core: int | None = None,
    ) -> None:
        self._lanes = {name: Lane(name, threads) for name, threads in _THREADS.items() if name != "queries"}
        if core is not None:
            # A query passes between several threads, and waking one on another core costs more than the search. Threads
            # started from here on inherit the core; the lanes above stay free, since embedding can use every core.
            os.sched_setaffinity(0, {core})
        self._lanes["queries"] = Lane("queries", _THREADS["queries"])

        def route(name: str, role: Role, lane: str) -> Route:
            log_every_call = settings.log_level == "debug" or (role > Role.read and name not in _POLLED)
            return Route(role, self._lanes[lane], Reporter(name, counters.method(name), log_every_call))

        routes = {method.path: route(method.name, SERVICE_ROLES[method.service], _lane(method)) for method in METHODS}
        routes[f"/{reflection.SERVICE_NAME}/ServerReflectionInfo"] = route("ServerReflectionInfo", Role.read, "health")
        gate = Gate(routes, security.tokens, settings.max_waiting, self._lanes["refusals"])
        self._server = grpc.server(self._lanes["health"], interceptors=[gate], options=_options(settings))

        servicers = Recommender(database, counters), Catalog(database), Admin(database, rebuilds)
        for service, servicer in zip(SERVICES, servicers, strict=True):
            self._add_service(service.full_name, servicer, routes)
        self._set_ready = add_health(self._server)
        names = [*(service.full_name for service in SERVICES), health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)

        if security.tls:
            self.port = self._server.add_secure_port(address, security.tls.credentials())
        else:
            self.port = self._server.add_insecure_port(address)
        self._set_ready(True)
        self._server.start()

    def queries_move(self) -> bool:
        """The other lanes may rightly stand still for long, as writes do behind an import."""
        return self._lanes["queries"].moves()

    def drain(self, seconds: float) -> None:
        """Take no new calls, and give those under way this long to finish."""
        self._set_ready(False)
        self._server.stop(seconds).wait()
        for lane in self._lanes.values():
            lane.shutdown()

    def _add_service(self, name: str, servicer: object, routes: dict[str, Route]) -> None:
        handlers = {}
        for method in METHODS:
            if method.path.startswith(f"/{name}/"):
                route = routes[method.path]
                handlers[method.name] = method_handler(
                    method, getattr(servicer, method.name), route.reporter, route.lane
                )
        self._server.add_registered_method_handlers(name, handlers)


def _lane(method: Method) -> str:
    if method.service == "Recommender":
        return "batches" if method.name.startswith("Batch") else "queries"
    return "writes" if method.service == "Catalog" or method.name == "EraseUser" else "admin"


def _options(settings: ServerSettings) -> list[tuple[str, Any]]:
    return [
        ("grpc.max_receive_message_length", REQUEST_BYTES),
        ("grpc.max_connection_age_ms", settings.max_connection_age * 1000),
        # A caller that vanishes in mid-request must not hold a thread for hours.
        ("grpc.keepalive_time_ms", 60_000),
        # By default gRPC hangs up on a client that pings more often than every five minutes.
        ("grpc.http2.min_ping_interval_without_data_ms", PING_MILLISECONDS // 2),
        # Calls that the gate has not yet seen. Past these, gRPC cancels them, which does not tell a client to back off.
        ("grpc.server.max_pending_requests", 50_000),
        ("grpc.server.max_pending_requests_hard_limit", 100_000),
        ("grpc.enable_channelz", 0),
    ]
