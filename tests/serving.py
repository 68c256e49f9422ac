"""Real gRPC servers on loopback: in the test's own process, or as `recsvc serve`."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from recsvc.server.endpoint import Endpoint
from recsvc.server.monitoring.counters import Counters
from recsvc.server.rebuilds.queue import RebuildQueue
from recsvc.server.security import load_security
from recsvc.server.settings import ServerSettings


@contextmanager
def serve_in_process(engine, **settings):
    """Yields the address. Rebuilds run only on request, on a thread. `settings` are those of ServerSettings."""
    settings = ServerSettings(store=Path("unused"), **{"listen": "127.0.0.1:0"} | settings)
    rebuilds = RebuildQueue(lambda order: engine.reindex(order.only, full=order.full, tune=order.tune))
    endpoint = Endpoint(engine, rebuilds, settings.listen, settings, load_security(settings), Counters())
    try:
        yield f"127.0.0.1:{endpoint.port}"
    finally:
        endpoint.drain(0)
        rebuilds.close()


def eventually(condition, seconds=120):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def freeze(pid):
    """A signal takes a moment to stop every thread."""
    os.kill(pid, signal.SIGSTOP)
    eventually(lambda: all("T (stopped)" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status")))


def health(address, service=""):
    with grpc.insecure_channel(address) as channel:
        response = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), timeout=10)
    return health_pb2.HealthCheckResponse.ServingStatus.Name(response.status)


class ServerProcess:
    """`recsvc serve` on free ports, with one worker unless flags say otherwise. Entering waits until it is ready."""

    def __init__(self, store, *flags, **environment):
        ports = [f"--{name}=127.0.0.1:0" for name in ("listen", "probe-listen", "metrics-listen")]
        folder = [f"--store={store}"] if store else []
        command = [sys.executable, "-m", "recsvc", "serve", *folder, "--workers=1", *ports, *flags]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RECSVC_")}
        self.process = subprocess.Popen(command, env=inherited | environment, stderr=subprocess.PIPE, text=True)
        self.lines = []
        self._reader = threading.Thread(target=lambda: self.lines.extend(self.process.stderr), daemon=True)
        self._reader.start()

    def __enter__(self):
        try:
            self.address = self.wait_for("ready")["address"]
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def events(self, name):
        # Parsing every line of a long log would hold up a benchmark's own calls.
        entries = [json.loads(line) for line in self.lines[:] if name in line and line.startswith("{")]
        return [entry for entry in entries if entry["event"] == name]

    def wait_for(self, name, count=1):
        """The log's entry once there are `count` of this event."""
        eventually(lambda: len(self.events(name)) >= count or not self._reader.is_alive())
        assert len(self.events(name)) >= count, "".join(self.lines)
        return self.events(name)[count - 1]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.wait_for('starting')['metrics']}/metrics") as page:
            families = list(text_string_to_metric_families(page.read().decode()))
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        assert samples, f"there is no metric {name}"
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait(self):
        """The exit status, once every process that shares the log has ended."""
        self._reader.join(120)
        assert not self._reader.is_alive(), "a process of the server lives on"
        self.process.stderr.close()
        return self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.wait()
