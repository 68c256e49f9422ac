"""A real gRPC server in the test's own process."""

from contextlib import contextmanager
from pathlib import Path

from recsvc.server.endpoint import Endpoint
from recsvc.server.monitoring.counters import Counters
from recsvc.server.rebuilds.queue import RebuildQueue
from recsvc.server.security import load_security
from recsvc.server.settings import ServerSettings


@contextmanager
def serve_in_process(engine, **settings):
    """Yields the address. Rebuilds run only on request, on a thread. `settings` are those of ServerSettings."""
    settings = ServerSettings(store=Path("unused"), **settings)
    rebuilds = RebuildQueue(lambda order: engine.reindex(order.only, full=order.full, tune=order.tune))
    endpoint = Endpoint(engine, rebuilds, "127.0.0.1:0", settings, load_security(settings), Counters())
    try:
        yield f"127.0.0.1:{endpoint.port}"
    finally:
        endpoint.drain(0)
        rebuilds.close()
