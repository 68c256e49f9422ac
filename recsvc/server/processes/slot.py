"""The supervisor's side of one worker: start it, answer it, and replace it when it dies or is stuck."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, Final

import structlog

from recsvc.errors import Error, Internal
from recsvc.server.monitoring.counters import Counters
from recsvc.server.processes.child import Child
from recsvc.server.processes.watchdog import Stuck, Watchdog
from recsvc.server.processes.worker import READY, work
from recsvc.server.rebuilds.queue import Rebuilds
from recsvc.server.security import Security
from recsvc.server.settings import ServerSettings

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 10.0
_ENVIRONMENT: Final = {
    # There is a worker for each core already.
    "OPENBLAS_NUM_THREADS": "1",
    # By default each thread's heap keeps what it once needed, and a worker stays 300 MB larger after a bulk load.
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_ARENA_MAX": "2",
    "MALLOC_MMAP_THRESHOLD_": str(2 * 2**20),
}
_log = structlog.get_logger()


class WorkerSlot:
    """`notify` is called whenever `ready` or `failure` changes."""

    def __init__(
        self,
        number: int,
        core: int | None,
        address: str,
        settings: ServerSettings,
        security: Security,
        rebuilds: Rebuilds,
        notify: Callable[[], None],
    ) -> None:
        self.counters = Counters()
        self.ready = False
        self.failure: Error | None = None
        self.restarts = 0
        self._name = f"worker-{number}"
        self._start = partial(
            Child,
            self._name,
            settings.log_level,
            work,
            address,
            settings,
            security,
            self.counters,
            core,
            defaults=_ENVIRONMENT,
        )
        self._stuck_timeout = settings.stuck_timeout
        self._rebuilds = rebuilds
        self._notify = notify
        self._stopping = threading.Event()
        self._replacing = threading.Lock()
        self._child = self._start()
        self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
        self._thread.start()

    def begin_drain(self) -> None:
        with self._replacing:
            self._stopping.set()
            self._child.terminate()

    def end_drain(self, deadline: float) -> None:
        self._child.kill_after(deadline - time.monotonic())
        self._thread.join()

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            error = self._attend()
            pause = _FIRST_PAUSE if self.ready else min(2 * pause, _LONGEST_PAUSE)
            self.ready = False
            ending = self._child.wait()
            if self._stopping.is_set():
                return
            self.failure = error or Internal(f"{self._name} {ending}")
            _log.error("worker ended", worker=self._name, error=str(self.failure))
            self._notify()
            if not self._replace(pause):
                return

    def _replace(self, pause: float) -> bool:
        """False if the server stops first."""
        while not self._stopping.wait(pause):
            try:
                with self._replacing:
                    if not self._stopping.is_set():
                        self._child = self._start()
                        self.restarts += 1
                        return True
            except OSError:
                _log.exception("worker not started", worker=self._name)
                pause = _LONGEST_PAUSE
        return False

    def _attend(self) -> Error | None:
        """Until the worker ends. Returns the reason, if one is known."""
        child = self._child
        if (first := child.receive()) != READY:
            return first if isinstance(first, Error) else None
        self.ready, self.failure = True, None
        self._notify()
        watchdog = Watchdog(child.pipe, child.pid, self._stuck_timeout)
        try:
            while True:
                child.pipe.send(self._answer(*watchdog.receive()))
        except Stuck as error:
            child.kill_after(0)
            return Internal(f"{self._name} {error}")
        except (EOFError, OSError):
            return None

    def _answer(self, method: str, argument: object) -> Any:
        try:
            return getattr(self._rebuilds, method)(argument)
        except Error as error:
            return error
