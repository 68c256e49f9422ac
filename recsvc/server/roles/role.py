"""The plain role: a writer on its own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext

from prometheus_client.core import Metric

from recsvc.server.rebuilds.queue import Rebuilds
from storage.store import Store


class Role:
    def __init__(self, store: Store) -> None:
        self.store = store
        # What answers Reindex, if the server is not to rebuild.
        self.rebuilds: Rebuilds | None = None

    def running(self) -> AbstractContextManager[None]:
        """Entered once the server holds the store, and left after its workers have drained."""
        return nullcontext()

    def can_serve(self) -> bool:
        return True

    def metrics(self) -> Iterator[Metric]:
        return iter(())
