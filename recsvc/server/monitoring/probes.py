"""gRPC health on a port of its own. The supervisor answers, so the workers' load can't delay it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Final

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from recsvc.server.addresses import Address, require_free
from recsvc.wire.methods import SERVICES

_READINESS_NAMES: Final = ("", "readiness", *(service.full_name for service in SERVICES))


def add_health(server: grpc.Server) -> Callable[[bool], None]:
    """Add the health service, live but not ready. Returns the function that sets readiness."""
    servicer = health.HealthServicer()
    statuses = health_pb2.HealthCheckResponse

    def set_ready(ready: bool) -> None:
        for name in _READINESS_NAMES:
            servicer.set(name, statuses.SERVING if ready else statuses.NOT_SERVING)

    servicer.set("liveness", statuses.SERVING)
    set_ready(False)
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    return set_ready


@contextmanager
def serve_probes(address: Address) -> Iterator[tuple[Address, Callable[[bool], None]]]:
    """Always in plain text, as Kubernetes needs. Yields the address with port 0 replaced, and `set_ready`."""
    require_free(address)
    server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.so_reuseport", 0)])
    set_ready = add_health(server)
    address = replace(address, port=server.add_insecure_port(str(address)))
    server.start()
    try:
        yield address, set_ready
    finally:
        server.stop(None).wait()
