"""`recsvc serve`."""

import inspect
from typing import Any

from recsvc.server.settings import ServerSettings


def serve(**options: Any) -> None:
    """Serve a store over gRPC, and rebuild its indexes as it changes.

    Example: recsvc serve --store shop --listen 127.0.0.1:50051
    """
    from recsvc.server.processes.supervisor import Supervisor

    Supervisor(ServerSettings(**options)).run()


# Typer reads the options from the signature, and the settings are defined once.
serve.__signature__ = inspect.signature(ServerSettings)  # type: ignore[attr-defined]
serve.__annotations__ = dict(ServerSettings.__annotations__)
