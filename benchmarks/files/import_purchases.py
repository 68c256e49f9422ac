"""Times `recsvc import purchases --no-reindex` beside Arrow's reader alone, each as a whole process.

    python -m benchmarks.files.import_purchases

Takes about three minutes, and 4 GB in the temporary folder.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

READERS = {".csv": "csv import read_csv", ".parquet": "parquet import read_table", ".jsonl": "json import read_json"}
FILES = {
    "numbers.csv": "CSV: numeric ids, Unix seconds",
    "shop.csv": "CSV: text ids, ISO times, order numbers",
    "dates.csv": "The same with times like `31.12.2026 18:30`, which the reader leaves as text",
    "shop.jsonl": "JSON Lines: text ids",
    "shop.parquet": "Parquet: text ids",
    "numbers.parquet": "Parquet: numeric ids",
}


def write_files(folder: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    users, items = random.integers(rows // 20, size=rows), random.zipf(1.2, rows) % (rows // 100)
    seconds = np.sort(random.integers(1_700_000_000, 1_790_000_000, rows))
    quantities = random.geometric(0.7, rows)

    def prefixed(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    tables = {
        "numbers.csv": {"user_id": users, "item_id": items, "timestamp": seconds, "quantity": quantities},
        "shop.csv": {
            "Order ID": prefixed("A", np.arange(rows) // 3),
            "Customer ID": prefixed("C", users),
            "SKU": prefixed("SKU-", items),
            "Order Date": pa.array(seconds, pa.timestamp("s")),
            "Quantity": quantities,
        },
    }
    shop = tables["shop.csv"]
    for name, columns in tables.items():
        parquet.write_table(pa.table(columns), (folder / name).with_suffix(".parquet"))
    tables["dates.csv"] = shop | {"Order Date": pc.strftime(shop["Order Date"], "%d.%m.%Y %H:%M")}
    for name, columns in tables.items():
        csv.write_csv(pa.table(columns), folder / name, csv.WriteOptions(quoting_style="none"))
    with (folder / "shop.jsonl").open("w") as file:
        for batch in pa.table(shop | {"Order Date": shop["Order Date"].cast(pa.string())}).to_batches(100_000):
            file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())
    os.sync()


def measure(*arguments: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak GiB of a Python process."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()

    print("| File | Size | Reader alone | Import | Ratio | Ratio of CPU time | Peak memory |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, since a child's peak memory starts at its parent's.
        writer = multiprocessing.Process(target=write_files, args=(folder, options.rows))
        writer.start()
        writer.join()
        for file, description in FILES.items():
            path, store = folder / file, folder / "store"
            reads, imports = [], []
            for _ in range(options.repeats):
                reads.append(measure("-c", f"from pyarrow.{READERS[path.suffix]} as read; read({str(path)!r})"))
                imports.append(measure("-m", "recsvc", "import", "purchases", path, "--store", store, "--no-reindex"))
                shutil.rmtree(store)
            (read_wall, read_cpu, _), (wall, cpu, _) = np.min(reads, axis=0), np.min(imports, axis=0)
            print(
                f"| {description} | {path.stat().st_size / 1e6:.0f} MB | {read_wall:.2f} s | {wall:.2f} s "
                f"| {wall / read_wall:.1f}x | {cpu / read_cpu:.1f}x | {max(run[2] for run in imports):.2f} GiB |"
            )


if __name__ == "__main__":
    main()
