"""How far the indexes are behind the writes. Cheap: nothing here maps a generation or loads Numba."""

from recsvc.engine.faults import storage_errors
from recsvc.model.results import Half
from storage.store import Backlog, Store


def backlog(store: Store, half: Half) -> Backlog:
    with storage_errors():
        return store.backlog(half)
