"""The server's first process. It holds the store and the ports, and keeps workers and rebuilds going."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Final, Literal

import structlog
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from recsvc.engine.faults import storage_errors
from recsvc.rebuild.pool import usable_cores
from recsvc.server.addresses import Address, reserved
from recsvc.server.monitoring.logs import configure_logs
from recsvc.server.monitoring.metrics import call_metrics, rebuild_metrics, serve_metrics, store_metrics
from recsvc.server.monitoring.probes import serve_probes
from recsvc.server.processes.periodic import periodic
from recsvc.server.processes.slot import WorkerSlot
from recsvc.server.rebuilds.builder import Builder
from recsvc.server.rebuilds.queue import RebuildQueue, Rebuilds
from recsvc.server.rebuilds.schedule import Schedule
from recsvc.server.roles import role_of
from recsvc.server.roles.role import Role
from recsvc.server.security import load_security
from recsvc.server.settings import ServerSettings
from storage.store import Store

_SCHEDULE_SECONDS: Final = 0.5
# How often to look whether a new replica has filled.
_FILLING_SECONDS: Final = 0.05
# What a worker gets for exiting, after its calls have had their time.
_EXIT_SECONDS: Final = 3.0
_log = structlog.get_logger()


class Supervisor:
    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._security = load_security(settings)
        self._events = SimpleQueue[Literal["stop", "workers changed"]]()
        self._slots: list[WorkerSlot] = []
        self._metrics: list[Callable[[], Iterator[Metric]]] = [self._worker_metrics]
        self._set_ready: Callable[[bool], None] = lambda _: None
        self._addresses: dict[str, str] = {}

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT. Raises an Error if the server can't start."""
        configure_logs(self._settings.log_level, "supervisor")
        # gRPC's own notes in the children are not JSON.
        os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self._events.put("stop"))
        address = Address.resolve(self._settings.listen)
        self._security.check_exposure(address, self._settings.insecure)
        with ExitStack() as stack:
            address = stack.enter_context(reserved(address))
            self._addresses["address"] = str(address)
            self._start_monitoring(stack)
            with storage_errors():
                role = role_of(self._settings, address)
                store = role.store
                stack.enter_context(store.exclusive("server"))
                stack.enter_context(role.running())
            self._metrics += [partial(store_metrics, store), role.metrics]
            if not self._wait_until_filled(role):
                return
            rebuilds = role.rebuilds or self._start_rebuilds(stack, store)
            self._start_workers(stack, address, rebuilds)
            _log.info("starting", store=str(store.path), workers=len(self._slots), **self._addresses)
            self._watch_workers()
            _log.info("draining")
        _log.info("stopped")

    def _start_monitoring(self, stack: ExitStack) -> None:
        if listen := self._settings.probe_listen:
            address, self._set_ready = stack.enter_context(serve_probes(Address.resolve(listen)))
            self._addresses["probes"] = str(address)
        if listen := self._settings.metrics_listen:
            self._addresses["metrics"] = str(stack.enter_context(serve_metrics(Address.resolve(listen), self._metrics)))

    def _wait_until_filled(self, role: Role) -> bool:
        """False if told to stop first. Only a replica has to wait."""
        if not role.can_serve():
            _log.info("catching up", **self._addresses)
        while not role.can_serve():
            with suppress(Empty):
                if self._events.get(timeout=_FILLING_SECONDS) == "stop":
                    return False
        return True

    def _start_rebuilds(self, stack: ExitStack, store: Store) -> RebuildQueue:
        builder = Builder(store, self._settings)
        rebuilds = stack.enter_context(closing(RebuildQueue(builder.build)))
        stack.callback(builder.stop)
        schedule = Schedule(store.backlog, rebuilds, self._settings.rebuild_interval)
        stack.enter_context(periodic("schedule", _SCHEDULE_SECONDS, lambda: schedule.check(time.time())))
        self._metrics.append(partial(rebuild_metrics, rebuilds))
        return rebuilds

    def _start_workers(self, stack: ExitStack, address: Address, rebuilds: Rebuilds) -> None:
        stack.callback(self._drain_workers)
        notify = partial(self._events.put, "workers changed")
        for number, core in enumerate(_cores_for(self._settings.workers or usable_cores())):
            self._slots.append(WorkerSlot(number, core, str(address), self._settings, self._security, rebuilds, notify))

    def _watch_workers(self) -> None:
        """Ready when all workers have come up, and from then on while any is."""
        started = False
        while self._events.get() != "stop":
            if not started:
                if failure := next((slot.failure for slot in self._slots if slot.failure), None):
                    raise failure
                if not all(slot.ready for slot in self._slots):
                    continue
            self._set_ready(any(slot.ready for slot in self._slots))
            if not started:
                _log.info("ready", **self._addresses)
            started = True

    def _drain_workers(self) -> None:
        self._set_ready(False)
        deadline = time.monotonic() + self._settings.drain_timeout + _EXIT_SECONDS
        for slot in self._slots:
            slot.begin_drain()
        for slot in self._slots:
            slot.end_drain(deadline)

    def _worker_metrics(self) -> Iterator[Metric]:
        yield from call_metrics([slot.counters for slot in self._slots])
        yield GaugeMetricFamily("recsvc_workers_ready", "Workers that serve.", sum(slot.ready for slot in self._slots))
        restarts = sum(slot.restarts for slot in self._slots)
        yield CounterMetricFamily("recsvc_worker_restarts", "Workers that were replaced.", restarts)


def _cores_for(workers: int) -> Sequence[int | None]:
    """A core each, but only with one worker per core: servers that share a larger machine would all pick the first."""
    cores = sorted(os.sched_getaffinity(0))
    return cores if len(cores) == workers else [None] * workers
