"""Time every feature through every face, on a small store and one ten times larger. About 2 minutes.

python -m benchmarks.features
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

import recsvc
from benchmarks.features import calls
from benchmarks.features.shop import Shop, make_shop
from benchmarks.output import print_columns
from tests.serving import ServerProcess

SIZES = {"5,000 x 1,536": (5_000, 1_536), "50,000 x 768": (50_000, 768)}
SECONDS_PER_CALL = 0.3
JOURNAL_WRITES = 500


def microseconds(call: Callable[[int], object]) -> str:
    """The median, after a first call."""
    call(0)
    times = []
    while len(times) < 5 or sum(times) < SECONDS_PER_CALL:
        began = time.perf_counter()
        call(len(times) + 1)
        times.append(time.perf_counter() - began)
    return f"{np.median(times) * 1e6:,.0f}"


def seconds(work: Callable[[], object]) -> str:
    began = time.perf_counter()
    work()
    return f"{time.perf_counter() - began:.2f}"


def time_calls(db: recsvc.Database, shop: Shop) -> dict[str, str]:
    def timed(group: calls.Calls) -> dict[str, str]:
        return {name: microseconds(lambda turn, call=call: call(db, turn)) for name, call in group.items()}

    column = timed(calls.queries(shop)) | timed(calls.writes(shop))
    for turn in range(JOURNAL_WRITES):
        db.upsert_documents([f"late {turn}"], -shop.vectors[turn : turn + 1], shop.attributes[turn : turn + 1])
        db.record_purchases([shop.users[-turn]], [shop.ids[turn]])
    return column | timed(calls.queries_over_a_journal(shop))


def plain_bounds(shop: Shop, folder: Path) -> dict[str, str]:
    with (folder / "bound").open("wb", buffering=0) as file:

        def append(_: int) -> None:
            file.write(shop.vectors[0].tobytes())
            os.fsync(file.fileno())

        return {
            "*bound: NumPy scans the vectors*": microseconds(lambda _: (shop.vectors @ shop.queries[0]).argmax()),
            "*bound: append a vector and fsync*": microseconds(append),
        }


def time_commands(shop: Shop, folder: Path) -> dict[str, str]:
    store = folder / "store"

    def command(*words: object, target: tuple[object, ...] = ("--store", store)) -> str:
        line = [sys.executable, "-m", "recsvc", *map(str, words + target)]
        return seconds(lambda: subprocess.run(line, check=True, capture_output=True))

    np.save(folder / "vectors.npy", shop.vectors)
    documents = pa.Table.from_pylist(shop.attributes).append_column("id", [shop.ids])
    parquet.write_table(documents, folder / "documents.parquet")
    parquet.write_table(pa.table(list(shop.purchases), ["user_id", "item_id", "timestamp"]), folder / "orders.parquet")
    column = {
        "import documents": command(
            "import", "documents", folder / "documents.parquet", "--vectors", folder / "vectors.npy", "--no-reindex"
        ),
        "import purchases": command("import", "purchases", folder / "orders.parquet", "--no-reindex"),
        "reindex documents": command("reindex", "--only", "documents"),
        "reindex users": command("reindex", "--only", "users"),
        "delete one": command("delete", shop.ids[-1]),
        "reindex after that": command("reindex"),
        "similar": command("similar", shop.ids[0]),
        "recommend": command("recommend", shop.users[1]),
        "evaluate": command("evaluate"),
        "export documents": command("export", "documents", folder / "out-documents.parquet"),
        "export purchases": command("export", "purchases", folder / "out-purchases.parquet"),
        "export recommendations": command("export", "recommendations", folder / "out-lists.parquet"),
        "verify": command("verify"),
        "backup": command("backup", folder / "backup"),
        "*bound: copy the folder and sync*": seconds(lambda: (shutil.copytree(store, folder / "copy"), os.sync())),
        "--help": command("--help", target=()),
    }
    began = time.perf_counter()
    with ServerProcess(store) as server:
        column["serve, until ready"] = f"{time.perf_counter() - began:.2f}"
        column["similar --server"] = command("similar", shop.ids[0], target=("--server", server.address))
    return column


def main() -> None:
    call_columns, command_columns = {}, {}
    for name, size in SIZES.items():
        shop = make_shop(*size)
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            command_columns[name] = time_commands(shop, folder)
            with recsvc.open(folder / "store") as db:
                call_columns[f"{name}, embedded"] = time_calls(db, shop) | plain_bounds(shop, folder)
            with (
                ServerProcess(folder / "backup", "--rebuild-interval=0") as server,
                recsvc.connect(server.address) as db,
            ):
                call_columns[f"{name}, gRPC"] = time_calls(db, shop)
    print("Microseconds per call:")
    print_columns(call_columns)
    print("\nSeconds per command, start-up included:")
    print_columns(command_columns)


main()
