"""Inside a worker: open the store, serve until SIGTERM, drain."""

import gc
import os
import signal
import threading
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, Final

import structlog

from recsvc.errors import Error
from recsvc.server.monitoring.counters import Counters
from recsvc.server.processes.periodic import periodic
from recsvc.server.rebuilds.queue import Order, Progress
from recsvc.server.security import Security
from recsvc.server.settings import ServerSettings

READY: Final = "ready"
_REFRESH_SECONDS: Final = 1.0


class _SupervisorsRebuilds:
    """The supervisor's queue of rebuilds, reached through the pipe."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._turn = threading.Lock()

    def request(self, order: Order) -> str:
        rebuild_id: str = self._ask("request", order)
        return rebuild_id

    def progress(self, rebuild_id: str) -> Progress:
        progress: Progress = self._ask("progress", rebuild_id)
        return progress

    def announce_ready(self) -> None:
        with self._turn:
            self._pipe.send(READY)

    def _ask(self, method: str, argument: object) -> Any:
        with self._turn:
            self._pipe.send((method, argument))
            answer = self._pipe.recv()
        if isinstance(answer, Error):
            raise answer
        return answer


def work(
    pipe: Connection, address: str, settings: ServerSettings, security: Security, counters: Counters, core: int | None
) -> None:
    """Sends READY, or else the Error that keeps it from serving."""
    # There is a worker for each core already. NumPy reads this as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from recsvc.engine.embedded import Engine
    from recsvc.server.endpoint import Endpoint

    try:
        engine = Engine(settings.folder, settings.metric, settings.text_model)
        engine.warm_up()
    except Error as error:
        pipe.send(error)
        return
    # Otherwise each full collection would pause calls to walk all that the imports and Numba have built.
    gc.collect()
    gc.freeze()

    signals = SimpleQueue[int]()
    signal.signal(signal.SIGTERM, lambda number, _: signals.put(number))
    supervisor = _SupervisorsRebuilds(pipe)
    endpoint = Endpoint(engine, supervisor, address, settings, security, counters, core)
    supervisor.announce_ready()
    structlog.get_logger().info("worker ready")
    # An idle worker too must let go of a replaced generation, which frees its disk space.
    with engine, periodic("refresh", _REFRESH_SECONDS, engine.refresh):
        signals.get()
        endpoint.drain(settings.drain_timeout)
