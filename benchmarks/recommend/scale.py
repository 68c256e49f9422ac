"""Time, memory and scan rate of a rebuild on made-up power-law purchases. About 2.5 minutes for the default sizes."""

import argparse
import multiprocessing
import tempfile
import threading
import time
from contextlib import suppress

import numpy as np
import psutil

import recsvc
from benchmarks.output import print_columns
from benchmarks.recommend.purchases import Purchases
from benchmarks.recommend.synthetic import power_law_histories

SAMPLING_SECONDS = 0.5


def fill(folder: str, users: int) -> None:
    histories = power_law_histories(users)
    with recsvc.open(folder) as db:
        Purchases("made up", histories, histories).record_in(db)


def memory_now() -> int:
    """Of this process and its workers, mapped files included, with shared pages counted once."""
    total = 0
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def measure(users: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that making the data doesn't count as the rebuild's memory.
        filler = multiprocessing.get_context("spawn").Process(target=fill, args=(folder, users))
        filler.start()
        filler.join()
        readings, done = [memory_now()], threading.Event()

        def watch() -> None:
            while not done.wait(SAMPLING_SECONDS):
                readings.append(memory_now())

        threading.Thread(target=watch, daemon=True).start()
        with recsvc.open(folder) as db:
            began = time.perf_counter()
            db.reindex()
            seconds = time.perf_counter() - began
            done.set()
            status = db.status()
    return {
        "purchases": f"{status.purchases:,}",
        "rebuild, seconds": f"{seconds:.0f}",
        "peak memory, GiB": f"{np.max(readings) / 2**30:.1f}",
        "on disk, GiB": f"{status.users.size_bytes / 2**30:.1f}",
        "rho": f"{status.users.details['rho']}",
        "recall": f"{status.users.recall:.3f}",
        "scan rate": f"{status.users.details['scan_rate']:.4f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, nargs="+", default=[100_000, 1_000_000])
    print_columns({f"{users:,} users": measure(users) for users in parser.parse_args().users})


if __name__ == "__main__":
    main()
