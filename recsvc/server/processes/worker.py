"""Inside a worker: open the store, serve until SIGTERM, drain."""

import gc
import signal
import threading
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, Final

import structlog

from recsvc.errors import Error
from recsvc.server.monitoring.counters import Counters
from recsvc.server.processes.periodic import periodic
from recsvc.server.processes.watchdog import PULSES_PER_TIMEOUT, Pulse
from recsvc.server.rebuilds.queue import Order, Progress
from recsvc.server.security import Security
from recsvc.server.settings import ServerSettings

READY: Final = "ready"
_REFRESH_SECONDS: Final = 1.0


class _Supervisor:
    """The supervisor and its queue of rebuilds, reached through the pipe."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        # Calls may arrive before the worker has said that it is ready, which must be its first message.
        self._turn = threading.Lock()
        self._turn.acquire()

    def request(self, order: Order) -> str:
        rebuild_id: str = self._ask("request", order)
        return rebuild_id

    def progress(self, rebuild_id: str) -> Progress:
        progress: Progress = self._ask("progress", rebuild_id)
        return progress

    def announce_ready(self) -> None:
        self._pipe.send(READY)
        self._turn.release()

    def send_pulse(self, queries_move: bool) -> None:
        with self._turn:
            self._pipe.send(Pulse(queries_move))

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
    # The supervisor imports this module too, and has no use for the engine.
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
    supervisor = _Supervisor(pipe)
    endpoint = Endpoint(engine, supervisor, address, settings, security, counters, core)
    supervisor.announce_ready()
    structlog.get_logger().info("worker ready")
    pulse_seconds = settings.stuck_timeout / PULSES_PER_TIMEOUT
    with (
        engine,
        periodic("pulse", pulse_seconds, lambda: supervisor.send_pulse(endpoint.queries_move())),
        # An idle worker too must let go of a replaced generation, which frees its disk space.
        periodic("refresh", _REFRESH_SECONDS, engine.refresh),
    ):
        signals.get()
        endpoint.drain(settings.drain_timeout)
