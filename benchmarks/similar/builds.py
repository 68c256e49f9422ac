"""Build time and size beside hnswlib (M 16, ef_construction 200), on all cores.

python -m benchmarks.similar.builds DATA...
"""

import argparse
import tempfile
import time
from pathlib import Path

import recsvc
from benchmarks.output import print_table
from benchmarks.similar.data import DataSet
from benchmarks.similar.peers import REFERENCE
from recsvc.rebuild.pool import usable_cores


def compare(data: DataSet, folder: Path) -> list[str]:
    """recsvc's time is that of `reindex`: it includes choosing codes, tuning and writing the files."""
    with recsvc.open(folder / "store", metric=data.metric) as db:
        db.upsert_documents(data.ids(), data.base)
        began = time.perf_counter()
        db.reindex()
        ours = time.perf_counter() - began
    our_size = sum(path.stat().st_blocks * 512 for path in (folder / "store").rglob("*"))

    base = data.peer_base()
    began = time.perf_counter()
    save = REFERENCE.build(data, base, usable_cores())
    theirs = time.perf_counter() - began
    save(str(folder / "hnswlib"))
    their_size = (folder / "hnswlib").stat().st_size
    times = [f"{ours:.1f}", f"{theirs:.1f}", f"**{ours / theirs:.2f}**"]
    return [data.name, *times, f"{our_size / 1e6:.0f}", f"{their_size / 1e6:.0f}", f"**{our_size / their_size:.2f}**"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    rows = []
    for data in map(DataSet, parser.parse_args().data):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(compare(data, Path(folder)))
    print_table(["data", "recsvc, s", "hnswlib, s", "ratio", "recsvc, MB", "hnswlib, MB", "ratio"], rows)


if __name__ == "__main__":
    main()
