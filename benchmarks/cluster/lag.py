"""How long a write takes to show on a replica, both on loopback. About a minute."""

import argparse
import random
import tempfile
import time
from pathlib import Path

import numpy as np

import recsvc
from benchmarks.output import print_columns
from tests.serving import ServerProcess, eventually

WRITES = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", help="an empty place to publish to; by default a temporary folder")
    delays = []
    with tempfile.TemporaryDirectory() as folder:
        url = parser.parse_args().url or f"{folder}/published"
        with (
            ServerProcess(Path(folder, "writer"), f"--publish={url}", "--rebuild-interval=0") as leader,
            ServerProcess(Path(folder, "replica"), f"--follow={url}") as follower,
            recsvc.connect(leader.address) as writer,
            recsvc.connect(follower.address) as replica,
        ):
            for id in map(str, range(WRITES)):
                # So that writes fall anywhere between two rounds.
                time.sleep(random.uniform(0, 0.5))
                writer.upsert_documents([id], np.ones((1, 384)))
                began = time.perf_counter()
                eventually(lambda id=id: replica.get_documents([id]))
                delays.append(time.perf_counter() - began)
    print_columns({"seconds until served": {"median": f"{np.median(delays):.2f}", "longest": f"{max(delays):.2f}"}})


if __name__ == "__main__":
    main()
