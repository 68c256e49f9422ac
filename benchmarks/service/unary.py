"""Unary calls under h2load, beside an empty grpcio handler."""

import struct
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.service.servers import empty_server, family, on_core
from tests.serving import ServerProcess

CALLS_PER_REQUEST = 1_000


def calls_per_cpu_second(store: Path, method: str, requests: list) -> tuple[float, float]:
    """Of recsvc and of the empty handler. h2load can repeat only one request, so the two take turns with each."""
    with ExitStack() as stack:
        with on_core(-1):
            server = stack.enter_context(ServerProcess(store))
            empty_address, empty = stack.enter_context(empty_server())
        targets = {
            f"http://{server.address}/recsvc.v1.Recommender/{method}": server.process,
            f"http://{empty_address}/Empty/Call": empty,
        }
        for url in targets:
            _h2load(url, requests[0])
        before = [_cpu_seconds(process) for process in targets.values()]
        for request in requests:
            for url in targets:
                _h2load(url, request)
        spent = [_cpu_seconds(process) - start for process, start in zip(targets.values(), before, strict=True)]
        # To h2load a gRPC error is a success.
        assert server.metric("recsvc_calls_total", code="OK") == (len(requests) + 1) * CALLS_PER_REQUEST
    return tuple(len(requests) * CALLS_PER_REQUEST / seconds for seconds in spent)


def _h2load(url: str, request) -> None:
    payload = request.SerializeToString()
    with tempfile.NamedTemporaryFile() as body, on_core(0):
        body.write(struct.pack(">BI", 0, len(payload)) + payload)
        body.flush()
        headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
        load = ["-n", str(CALLS_PER_REQUEST), "-c", "4", "-m", "8", "-d", body.name]
        report = subprocess.run(["h2load", *load, *headers, url], capture_output=True, text=True, timeout=120).stdout
    assert f"{CALLS_PER_REQUEST} succeeded" in report, report


def _cpu_seconds(process) -> float:
    return sum(sum(member.cpu_times()[:2]) for member in family(process))
