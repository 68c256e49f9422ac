"""The servers that are measured, each on loopback, and the stores that they serve."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from pyarrow import csv

import recsvc
from tests.serving import eventually

EMPTY_HANDLER = """
import grpc, sys
from concurrent.futures import ThreadPoolExecutor
server = grpc.server(ThreadPoolExecutor(8))
server.add_registered_method_handlers("Empty", {"Call": grpc.unary_unary_rpc_method_handler(lambda *_: b"")})
server.add_insecure_port(sys.argv[1])
server.start()
server.wait_for_termination()
"""


def document_store(data: Path, work: Path) -> Path:
    """Built once for each `work` folder."""
    with recsvc.open(work / data.name, json.loads((data / "about.json").read_text())["metric"]) as db:
        if not db.status().documents.count:
            vectors = np.load(data / "base.npy")
            db.upsert_documents(np.arange(len(vectors)), vectors)
        db.reindex()
    return work / data.name


def purchase_store(data: Path, work: Path) -> Path:
    with recsvc.open(work / data.name) as db:
        if not db.status().users.count:
            purchases = read_purchases(data)
            db.record_purchases(purchases["user_id"], purchases["item_id"], purchases["timestamp"])
        db.reindex()
    return work / data.name


def read_purchases(data: Path):
    return csv.read_csv(next(data.glob("purchases.csv*")))


@contextmanager
def empty_server():
    """A grpcio server whose handler neither parses nor answers anything. Yields its address and process."""
    address = f"127.0.0.1:{_free_port()}"
    with _running([sys.executable, "-c", EMPTY_HANDLER, address], address) as process:
        yield address, process


@contextmanager
def chroma_server(folder: Path):
    """Yields a client. Telemetry is off in both."""
    import chromadb

    port = _free_port()
    command = [Path(sys.executable).with_name("chroma"), "run", "--path", folder, "--host", "127.0.0.1"]
    with _running([*command, "--port", str(port)], f"127.0.0.1:{port}", ANONYMIZED_TELEMETRY="False"):
        yield chromadb.HttpClient("127.0.0.1", port, settings=chromadb.Settings(anonymized_telemetry=False))


@contextmanager
def on_core(place: int):
    """Processes that start meanwhile stay on one core: the first for 0, the last for -1."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(cores)[place]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def family(process) -> list[psutil.Process]:
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


@contextmanager
def _running(command, address, **environment):
    host, port = address.split(":")

    def listens():
        assert process.poll() is None, f"{command[0]} has exited"
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(listens)
            yield process
        finally:
            process.terminate()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]
