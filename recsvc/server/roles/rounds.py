"""What a publishing writer and a replica share: a round of replication twice a second."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

import structlog
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from recsvc.engine.faults import storage_errors
from recsvc.errors import Error
from recsvc.server.roles.role import Role
from storage.store import Store

_PAUSE_SECONDS: Final = 0.5
# A generation that takes longer to move goes on in the background.
PATIENCE_SECONDS: Final = 1.0
_LAST_ROUND_SECONDS: Final = 10.0
_log = structlog.get_logger()


class Rounds(Role, ABC):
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
