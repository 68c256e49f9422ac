"""Builds on Dask against local ones, and what each costs. About 3 minutes for three data sets and 200,000 users.

The scheduler and its workers run on loopback. Each build runs in a process of its own, which is watched from here.
"""

import argparse
import logging
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import distributed
import numpy as np
import psutil

import recsvc
from benchmarks.output import print_columns
from benchmarks.recommend.purchases import Purchases
from benchmarks.recommend.synthetic import power_law_histories
from benchmarks.similar.data import DataSet, recall
from storage.store import Store

WORKERS = 2
SAMPLING_SECONDS = 0.2
SPEED_ROUNDS = 9


@dataclass
class Build:
    """Of the command and its children. Memory is PSS, with mapped files."""

    seconds: float = 0
    cpu_seconds: float = 0
    peak_memory: int = 0
    peak_disk: int = 0


def reindex(store: Path, *flags: str) -> Build:
    build, began = Build(), time.perf_counter()
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "recsvc", "reindex", "--full", f"--store={store}", *flags]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, FileNotFoundError):
                family = process, *process.children(recursive=True)
                build.peak_memory = max(build.peak_memory, sum(one.memory_full_info().pss for one in family))
                build.peak_disk = max(build.peak_disk, size_of(store))
            time.sleep(SAMPLING_SECONDS)
    assert process.returncode == 0
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    build.seconds = time.perf_counter() - began
    build.cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return build


def size_of(store: Path) -> int:
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


def load_kernels() -> None:
    import index.documents.build
    import index.users.build  # noqa: F401
    from index.documents.searcher import warm_up

    warm_up()


def cpu_and_peak() -> tuple[float, int]:
    """A worker's CPU seconds so far, and its peak of resident bytes since the last call."""
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    Path("/proc/self/clear_refs").write_text("5")
    return time.process_time(), int(peak.split()[1]) * 1024


def build_both_ways(client: distributed.Client, local: Path, remote: Path, half: str) -> dict[str, str]:
    """`local` holds the data in its journal, and `remote` becomes a copy."""
    shutil.copytree(local, remote)
    before = client.run(cpu_and_peak)
    with distributed.get_task_stream(client) as stream:
        caller = reindex(remote, f"--only={half}", f"--scheduler={client.scheduler.address}")
    after = client.run(cpu_and_peak)
    # The local build starts from a generation, as a server's do.
    shutil.rmtree(local)
    shutil.copytree(remote, local)
    alone = reindex(local, f"--only={half}")
    # The first task only checks the workers' version.
    tasks = len(stream.data) - 1
    on_workers = sum(after[worker][0] - before[worker][0] for worker in after)
    return {
        "store, MB": f"{size_of(local) / 1e6:,.0f}",
        "local: seconds": f"{alone.seconds:.1f}",
        "local: CPU seconds": f"{alone.cpu_seconds:.1f}",
        "local: peak memory, MB": f"{alone.peak_memory / 1e6:,.0f}",
        "local: peak disk, MB": f"{alone.peak_disk / 1e6:,.0f}",
        "Dask: seconds": f"{caller.seconds:.1f}",
        "caller: CPU seconds": f"{caller.cpu_seconds:.1f}",
        "caller: peak memory, MB": f"{caller.peak_memory / 1e6:,.0f}",
        "tasks": f"{tasks}",
        "workers: CPU seconds": f"{on_workers:.1f}",
        "CPU seconds a task": f"{on_workers / tasks:.2f}",
        "a worker's peak memory, MB": f"{max(peak for _, peak in after.values()) / 1e6:,.0f}",
    }


def documents(client: distributed.Client, data: DataSet, local: Path, remote: Path) -> dict[str, str]:
    with recsvc.open(local, data.metric) as db:
        db.upsert_documents(data.ids(), data.base)
    cells = {"rows": "{:,} x {}".format(*data.base.shape)} | build_both_ways(client, local, remote, "documents")
    with recsvc.open(local) as built_locally, recsvc.open(remote) as built_on_dask:
        best = {"local": np.inf, "Dask": np.inf}
        for _ in range(SPEED_ROUNDS):
            for name, db in ("local", built_locally), ("Dask", built_on_dask):
                began = time.process_time()
                found = db.similar_batch(data.queries)
                best[name] = min(best[name], time.process_time() - began)
                cells[f"recall@10, {name}"] = f"{recall([hits.ids for hits in found], data.truth[:, :10]):.3f}"
    return cells | {"query speed, Dask / local": f"{best['local'] / best['Dask']:.2f}"}


def users(client: distributed.Client, count: int, local: Path, remote: Path) -> dict[str, str]:
    histories = power_law_histories(count)
    with recsvc.open(local) as db:
        Purchases("made up", histories, histories).record_in(db)
    cells = {"rows": f"{len(histories.items):,} purchases"} | build_both_ways(client, local, remote, "users")
    ours, theirs = (
        store.generation("users", store.manifest().users.generation) for store in map(Store, (local, remote))
    )
    equal = all(np.array_equal(array, theirs.arrays[name]) for name, array in ours.arrays.items())
    return cells | {"equal graphs": "yes" if equal else "NO"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="each with base.npy, queries.npy and truth.npy")
    parser.add_argument("--users", type=int, nargs="*", default=[200_000])
    arguments = parser.parse_args()
    jobs = [(folder.name, documents, DataSet(folder)) for folder in arguments.folders]
    jobs += [(f"{count:,} users", users, count) for count in arguments.users]
    network = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    columns = {}
    with (
        distributed.LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, silence_logs=logging.ERROR, **network
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(load_kernels)
        for name, measure, subject in jobs:
            with tempfile.TemporaryDirectory() as folder:
                columns[name] = measure(client, subject, Path(folder, "local"), Path(folder, "remote"))
    print_columns(columns)


if __name__ == "__main__":
    main()
