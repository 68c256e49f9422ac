"""A writer that keeps publishing, and a replica that keeps following."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Final, NoReturn

import structlog
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from recsvc.cluster.publishing import remote_at
from recsvc.engine.faults import storage_errors
from recsvc.errors import Error, FailedPrecondition
from recsvc.server.rebuilds.queue import Order
from recsvc.server.roles.role import Role
from storage.errors import Unreachable
from storage.manifest import HALVES
from storage.replication.mirror import Mirror, open_replica
from storage.replication.publisher import Publisher, taken
from storage.replication.standing import read_only_message, replica_lag
from storage.store import MANIFEST, Store

_PAUSE_SECONDS: Final = 0.5
# A generation that takes longer to move goes on in the background.
_PATIENCE_SECONDS: Final = 1.0
# An idle writer too looks at what is published, and sends again what has gone missing.
_AUDIT_SECONDS: Final = 60.0
_LAST_ROUND_SECONDS: Final = 10.0
_log = structlog.get_logger()


class _Rounds(Role, ABC):
    """Runs rounds on a thread. Unlike other duties it may hang on the network, so stopping waits only so long."""

    name: str

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._started_at = time.time()
        self._rounds = self._failures = 0
        self._last_failure: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="replication", daemon=True)

    @abstractmethod
    def _round(self) -> None: ...

    @abstractmethod
    def _lag(self) -> float: ...

    @contextmanager
    def running(self) -> Iterator[None]:
        self._thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._thread.join(_LAST_ROUND_SECONDS)

    def metrics(self) -> Iterator[Metric]:
        lag = GaugeMetricFamily(
            "recsvc_replication_lag_seconds",
            "Since all was last known to be published, on a writer, or served, on a replica.",
            labels=["role"],
        )
        lag.add_metric([self.name], self._lag())
        failures = CounterMetricFamily("recsvc_replication_failures", "Rounds that failed.", labels=["role"])
        failures.add_metric([self.name], self._failures)
        yield from (lag, failures)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._attempt()
            self._stopping.wait(_PAUSE_SECONDS)

    def _attempt(self) -> None:
        try:
            with storage_errors():
                self._round()
        except Exception as error:
            self._failures += 1
            if str(error) != self._last_failure:
                _log.error("replication failed", error=str(error), exc_info=not isinstance(error, Error))
            self._last_failure = str(error)
        else:
            if self._last_failure is not None:
                _log.info("replication resumed")
            self._last_failure = None
        self._rounds += 1


class PublishingWriter(_Rounds):
    name = "writer"

    def __init__(self, folder: Path, url: str, address: str) -> None:
        """A blank or outdated store is refused now, before it takes writes that could never be published."""
        remote = remote_at(url)
        if not (folder / MANIFEST).exists() and remote.publication():
            raise taken(remote, f"holds a store, while {folder} has none")
        super().__init__(Store(folder, create=True))
        self._publisher = Publisher(self.store, remote, address)
        try:
            self._publisher.check()
        except Unreachable as error:
            _log.warning("serving without knowing what is published", error=str(error))
        self._published: list[bytes] = []
        self._audit_at = 0.0
        self._current_at = self._started_at

    def _round(self) -> None:
        now, stamps = time.time(), [self.store.head.stamp(half) for half in HALVES]
        if stamps != self._published or now >= self._audit_at:
            self._published = []
            if not self._publisher.publish(_PATIENCE_SECONDS):
                return
            self._published, self._audit_at = stamps, now + _AUDIT_SECONDS
        self._current_at = now

    def _lag(self) -> float:
        return time.time() - self._current_at

    def _run(self) -> None:
        super()._run()
        # For the writes that were acknowledged while the workers drained.
        self._attempt()

    @contextmanager
    def running(self) -> Iterator[None]:
        with super().running():
            yield
        if self._thread.is_alive() or not self._published:
            _log.warning("stopping with changes unpublished; the next start or `recsvc publish` sends them")


class _NoRebuilds:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def request(self, order: Order) -> NoReturn:
        raise FailedPrecondition(read_only_message(self._folder))

    def progress(self, rebuild_id: str) -> NoReturn:
        raise FailedPrecondition(read_only_message(self._folder))


class Replica(_Rounds):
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
        self._mirror.pull(_PATIENCE_SECONDS)

    def _lag(self) -> float:
        lag = replica_lag(self.store.path)
        return time.time() - self._started_at if lag is None else lag
