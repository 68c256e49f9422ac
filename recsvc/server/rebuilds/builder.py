"""Each rebuild in a process of its own, at low priority, so that it neither slows calls nor leaves memory behind."""

import os
import signal
import sys
import threading
from multiprocessing.connection import Connection
from typing import Final

import structlog

from recsvc.errors import Error, Internal
from recsvc.overheads import cut_overheads
from recsvc.server.processes.child import Child
from recsvc.server.rebuilds.queue import UNEXPECTED_FAILURE, Abandoned, Order
from recsvc.server.settings import ServerSettings
from storage.manifest import HALVES
from storage.store import Store

_DONE: Final = "done"
_NICENESS: Final = 10
_CLEANUP_SECONDS: Final = 3.0
_log = structlog.get_logger()


class Builder:
    def __init__(self, store: Store, settings: ServerSettings) -> None:
        self._store = store
        self._settings = settings
        self._starting = threading.Lock()
        self._stopped = False
        self._child: Child | None = None
        store.tidy()

    def build(self, order: Order) -> None:
        with self._starting:
            if self._stopped:
                raise Abandoned("the server is stopping")
            child = self._child = Child("rebuild", self._settings.log_level, _rebuild, self._settings, order)
        outcome = child.receive()
        ending = child.wait()
        if isinstance(outcome, Error):
            raise outcome
        if outcome != _DONE:
            if self._stopped:
                raise Abandoned("the server is stopping")
            cause = f"the rebuild's process {ending}; it may have run out of memory"
            self._store.record_rebuild_error([order.only] if order.only else HALVES, cause)
            self._store.tidy()
            raise Internal(cause)

    def stop(self) -> None:
        """An interrupted rebuild leaves the store as it was."""
        with self._starting:
            self._stopped = True
        if self._child:
            self._child.terminate()
            self._child.kill_after(_CLEANUP_SECONDS)


def _rebuild(pipe: Connection, settings: ServerSettings, order: Order) -> None:
    os.nice(_NICENESS)
    cut_overheads()
    _log.info("building")
    from recsvc.rebuild.run import rebuild

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        rebuild(settings.folder, order.only, order.full, order.tune, settings.rebuild_jobs)
    except Error as error:
        pipe.send(error)
    except Exception:
        _log.exception("fault in a rebuild")
        pipe.send(UNEXPECTED_FAILURE)
    else:
        pipe.send(_DONE)
