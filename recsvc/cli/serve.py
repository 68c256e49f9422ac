"""`recsvc serve`."""

from recsvc.server.settings import ServerSettings


def serve(settings: ServerSettings) -> None:
    """Serve a store over gRPC, and rebuild its indexes as it changes.

    Example: recsvc serve --store shop --listen 127.0.0.1:50051
    """
    from recsvc.server.processes.supervisor import Supervisor

    Supervisor(settings).run()
