"""Mixed load across several rebuilds: errors, latency, memory and disk over time. Takes its duration plus a minute.

python -m benchmarks.service.soak --text DATA/text-384 --purchases DATA/amazon-book [--duration 600]

The writes replace documents and purchases, so the data keeps its size and any growth is a leak.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

import recsvc
from benchmarks.service import servers
from tests.serving import ServerProcess

WINDOWS = 10
REBUILDS = 8


class Load:
    """Each method with an entry in RATES makes one call."""

    def __init__(self, db, text, purchases):
        self.db = db
        self.vectors, self.queries = np.load(text / "base.npy"), np.load(text / "queries.npy")
        self.purchases = servers.read_purchases(purchases)

    def fill(self):
        self._upsert(np.arange(len(self.vectors)))
        self._record(self.purchases)
        self.db.reindex()

    def similar(self, random):
        filter = {"shelf": int(random.integers(10))} if random.random() < 0.2 else None
        assert len(self.db.similar(random.choice(self.queries), filter=filter)) == 10

    def recommend(self, random):
        assert (
            len(self.db.recommend(self.purchases["user_id"][int(random.integers(len(self.purchases)))].as_py())) == 10
        )

    def batch(self, random):
        assert len(self.db.similar_batch(random.choice(self.queries, 100))) == 100

    def write(self, random):
        if random.random() < 0.5:
            return self._record(self.purchases.slice(random.integers(len(self.purchases)), 5))
        rows = random.integers(len(self.vectors), size=5)
        if random.random() < 0.1:
            self.db.delete_documents(rows)
        return self._upsert(rows)

    def _upsert(self, rows):
        self.db.upsert_documents(rows, self.vectors[rows], [{"shelf": row % 10} for row in rows])

    def _record(self, rows):
        self.db.record_purchases(rows["user_id"], rows["item_id"], rows["timestamp"])


# The most calls a second, each kind from one thread.
RATES = {"similar": 200, "recommend": 200, "batch": 2, "write": 10}


def repeat(call, rate, start, duration, seed):
    """Each call's start, its latency, and whether it failed. A slow call delays the next, so the run ends on time."""
    random = np.random.default_rng(seed)
    calls = []
    while (began := time.monotonic() - start) < duration:
        try:
            call(random)
            failed = False
        except (recsvc.Error, AssertionError) as error:
            print(f"{call.__name__} at {began:.1f} s: {error!r}", file=sys.stderr)
            failed = True
        latency = time.monotonic() - start - began
        calls.append((began, latency, failed))
        time.sleep(max(0, 1 / rate - latency))
    return np.array(calls)


def watch(server, start, duration):
    """Each second: the time, the PSS of supervisor and workers, the store's size and the rebuilds so far."""
    processes = [psutil.Process(entry["pid"]) for entry in (*server.events("ready"), *server.events("worker ready"))]
    samples = []
    while (now := time.monotonic() - start) < duration:
        memory = sum(process.memory_full_info().pss for process in processes)
        disk = 0
        for path in Path(server.wait_for("starting")["store"]).rglob("*"):
            with suppress(FileNotFoundError):
                disk += path.stat().st_blocks * 512
        samples.append((now, memory / 1e6, disk / 1e6, len(server.events("rebuild finished")) - 1))
        time.sleep(1)
    return np.array(samples)


def report(calls, samples, duration):
    print(f"| until, s | calls | errors | {' | '.join(f'{kind} p50 / p99, ms' for kind in calls)} ", end="")
    print("| slowest, ms | PSS, MB | disk, MB | rebuilds |\n" + "|---" * (7 + len(calls)) + "|")
    edges = np.linspace(0, duration, WINDOWS + 1)
    for begin, end in [*pairwise(edges), (0, duration)]:
        *kinds, seen = (rows[(begin <= rows[:, 0]) & (rows[:, 0] < end)] for rows in (*calls.values(), samples))
        cells = [
            "all" if end - begin == duration else f"{end:.0f}",
            f"{sum(map(len, kinds)):,}",
            f"{sum(rows[:, 2].sum() for rows in kinds):.0f}",
            *("{:.1f} / {:.1f}".format(*np.percentile(rows[:, 1], (50, 99)) * 1000) for rows in kinds),
            f"{max(rows[:, 1].max() for rows in kinds) * 1000:.0f}",
            *(f"{seen[:, column].min():.0f} to {seen[:, column].max():.0f}" for column in (1, 2)),
            f"{seen[-1, 3]:.0f}",
        ]
        print("|", " | ".join(cells), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--text", type=Path, required=True, metavar="DIR")
    parser.add_argument("--purchases", type=Path, required=True, metavar="DIR")
    parser.add_argument("--duration", type=float, default=600, metavar="SECONDS", help="at least 20")
    arguments = parser.parse_args()
    duration = max(arguments.duration, 2 * WINDOWS)
    with (
        tempfile.TemporaryDirectory() as store,
        ServerProcess(store, "--workers=2", f"--rebuild-interval={duration / REBUILDS}") as server,
        # Without retries, which would hide a failed call.
        recsvc.connect(server.address, connections=8, retries=0) as db,
        ThreadPoolExecutor(len(RATES)) as pool,
    ):
        load = Load(db, arguments.text, arguments.purchases)
        load.fill()
        start = time.monotonic()
        threads = {
            kind: pool.submit(repeat, getattr(load, kind), rate, start, duration, seed)
            for seed, (kind, rate) in enumerate(RATES.items())
        }
        samples = watch(server, start, duration)
        calls = {kind: thread.result() for kind, thread in threads.items()}
    report(calls, samples, duration)
    sys.exit(any(rows[:, 2].any() for rows in calls.values()) or bool(server.events("rebuild failed")))


if __name__ == "__main__":
    main()
