"""`recsvc serve`."""

from contextlib import ExitStack
from dataclasses import replace

import typer

from recsvc.server.settings import ServerSettings


def serve(context: typer.Context, settings: ServerSettings) -> None:
    """Serve a store over gRPC, and rebuild its indexes as it changes.

    Example: recsvc serve --store shop --listen 127.0.0.1:50051
    """
    from recsvc.server.processes.supervisor import Supervisor
    from recsvc.server.roles.temporary import temporary_folder

    if settings.follow is None and settings.store is None:
        context.fail("Give --store DIR, or --follow URL for a replica.")
    if settings.follow is not None and settings.publish is not None:
        context.fail("Give either --publish, for the writer, or --follow, for a replica.")
    with ExitStack() as stack:
        if settings.follow is not None:
            folder = settings.store or stack.enter_context(temporary_folder())
            # The metric and the text model are the writer's to choose.
            settings = replace(settings, store=folder, metric=None, text_model=None)
        Supervisor(settings).run()
