"""Prometheus metrics of the whole server: all workers' calls, the store, and the rebuilds."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate

import structlog
from grpc import StatusCode
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from recsvc.server.addresses import Address, require_free
from recsvc.server.monitoring.counters import LATENCY_BOUNDS, METHOD_NAMES, SOURCES, Counters
from recsvc.server.rebuilds.queue import RebuildQueue
from storage.manifest import HALVES
from storage.store import Store


class _Sources(Collector):
    def __init__(self, sources: list[Callable[[], Iterator[Metric]]]) -> None:
        self._sources = sources

    def collect(self) -> Iterator[Metric]:
        for source in self._sources:
            try:
                yield from source()
            except Exception:
                # The other metrics matter all the more when the store can't be read.
                structlog.get_logger().exception("metrics failed")


@contextmanager
def serve_metrics(address: Address, sources: list[Callable[[], Iterator[Metric]]]) -> Iterator[Address]:
    """Each scrape calls every source. Yields the address with port 0 replaced."""
    require_free(address)
    registry = CollectorRegistry()
    registry.register(_Sources(sources))
    server, _ = start_http_server(address.port, str(address.ip), registry)
    try:
        yield replace(address, port=server.server_port)
    finally:
        server.shutdown()
        server.server_close()


def call_metrics(workers: list[Counters]) -> Iterator[Metric]:
    received = CounterMetricFamily(
        "recsvc_calls_received", "Calls that arrived, also those dropped.", labels=["method"]
    )
    handled = CounterMetricFamily("recsvc_calls", "Calls that were answered or refused.", labels=["method", "code"])
    latency = HistogramMetricFamily("recsvc_call_duration_seconds", "From arrival to answer.", labels=["method"])
    bounds = [*(str(float(bound)) for bound in LATENCY_BOUNDS), "+Inf"]
    for name in METHOD_NAMES:
        counters = [worker.method(name) for worker in workers]
        received.add_metric([name], sum(one.received() for one in counters))
        for code in StatusCode:
            if (count := sum(one.handled(code) for one in counters)) or code in (StatusCode.OK, StatusCode.INTERNAL):
                handled.add_metric([name, code.name], count)
        buckets = accumulate(map(sum, zip(*(one.buckets() for one in counters), strict=True)))
        latency.add_metric([name], list(zip(bounds, buckets, strict=True)), sum(one.seconds() for one in counters))
    items = CounterMetricFamily("recsvc_recommended_items", "Items recommended, by their source.", labels=["source"])
    for place, source in enumerate(SOURCES):
        items.add_metric([source], sum(worker.sources()[place] for worker in workers))
    yield from (received, handled, latency, items)


def rebuild_metrics(rebuilds: RebuildQueue) -> Iterator[Metric]:
    finished = CounterMetricFamily("recsvc_rebuilds", "Rebuilds that this server ran.", labels=["outcome"])
    for outcome in ("succeeded", "failed"):
        finished.add_metric([outcome], rebuilds.outcomes[outcome])
    yield finished
    yield GaugeMetricFamily("recsvc_rebuilding", "1 while this server runs a rebuild.", rebuilds.is_busy())


def store_metrics(store: Store) -> Iterator[Metric]:
    gauges = {
        name: GaugeMetricFamily(f"recsvc_{name}", description, labels=["half"])
        for name, description in {
            "index_generation": "Grows with each rebuild.",
            "index_age_seconds": "Since the index was built.",
            "index_build_seconds": "How long that took.",
            "index_recall": "Against exact search, as the build measured it.",
            "index_rows": "Documents or purchases in the index.",
            "store_bytes": "The generation and the journal on disk.",
            "journal_writes": "Write calls that wait for a rebuild.",
            "journal_rows": "The rows in those calls.",
            "journal_age_seconds": "How long the oldest has waited; 0 if there is none.",
        }.items()
    }
    now = time.time()
    for half in HALVES:
        backlog, generation = store.backlog(half), store.manifest().half(half).generation
        values = {
            "index_generation": generation.number if generation else 0,
            "index_age_seconds": generation and now - generation.built_at,
            "index_build_seconds": generation and generation.build_seconds,
            "index_recall": generation and generation.recall,
            "index_rows": backlog.indexed,
            "store_bytes": store.size_bytes(half),
            "journal_writes": backlog.writes,
            "journal_rows": backlog.rows,
            "journal_age_seconds": now - (backlog.oldest or now),
        }
        for name, value in values.items():
            if isinstance(value, int | float):
                gauges[name].add_metric([half], value)
    yield from gauges.values()
    yield GaugeMetricFamily("recsvc_pending_erasures", "Erased users still on disk.", store.backlog("users").erasures)
    yield GaugeMetricFamily("recsvc_rebuild_failed", "1 if the latest rebuild failed.", bool(store.rebuild_error()))
