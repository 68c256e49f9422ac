"""A replica that keeps following."""

import time
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from recsvc.cluster.publishing import remote_at
from recsvc.errors import FailedPrecondition
from recsvc.server.rebuilds.queue import Order
from recsvc.server.roles.rounds import PATIENCE_SECONDS, Rounds
from storage.replication.mirror import Mirror, open_replica
from storage.replication.standing import Following, replica_lag


class _NoRebuilds:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def request(self, order: Order) -> NoReturn:
        self._refuse()

    def progress(self, rebuild_id: str) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        following = Following.read(self._folder)
        assert following is not None
        raise FailedPrecondition(following.refusal())


class Replica(Rounds):
    name = "replica"

    def __init__(self, folder: Path, url: str) -> None:
        self._remote = remote_at(url)
        super().__init__(open_replica(folder, self._remote))
        self.rebuilds = _NoRebuilds(folder)

    @cached_property
    def _mirror(self) -> Mirror:
        """Making it removes files, so that waits until this server holds the store."""
        return Mirror(self.store, self._remote)

    def can_serve(self) -> bool:
        """Once it has been whole, and has tried to catch up."""
        return self._rounds > 0 and replica_lag(self.store.path) is not None

    def _round(self) -> None:
        self._mirror.pull(PATIENCE_SECONDS)

    def _lag(self) -> float:
        lag = replica_lag(self.store.path)
        return time.time() - self._started_at if lag is None else lag
