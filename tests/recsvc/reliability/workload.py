"""Writes and rebuilds until it is killed, printing the number of each step once it is acknowledged.

Run as `python workload.py STORE FIRST_STEP`. Every row can be worked out from its step, so a reader can check it.
"""

import itertools
import os
import sys
import threading
import traceback
from pathlib import Path

import numpy as np

import recsvc
from storage import segment


def rows_of(step):
    return 400 if step % 10 >= 8 else 3


def vectors_of(step):
    return np.random.default_rng(step).normal(size=(rows_of(step), 8)).astype(np.float32)


def ids_of(step):
    return [f"{step}/{row}" for row in range(rows_of(step))]


def write(db, step):
    """Even steps write documents and odd ones purchases. The large ones come from a file."""
    ids = ids_of(step)
    if step % 2 == 0:
        db.upsert_documents(ids, vectors_of(step))
    elif len(ids) == 3:
        db.record_purchases([f"user{step}"] * 3, ids)
    else:
        export = db.path.parent / "export.csv"
        export.write_text("user_id,item_id\n" + "".join(f"user{step},{id}\n" for id in ids))
        import_purchases(db, export)


def import_purchases(db, export):
    from recsvc.cli.app import app

    app(["import", "purchases", str(export), "--store", str(db.path), "--no-reindex"], standalone_mode=False)


def rebuild_forever(db):
    try:
        while True:
            db.reindex()
    finally:
        traceback.print_exc()
        os._exit(1)


def main(store, first_step):
    acknowledged, sys.stdout = sys.stdout, Path(os.devnull).open("w")  # noqa: SIM115
    # Large writes then take several transactions, as huge ones do.
    segment.PIECE_BYTES = 4096
    db = recsvc.open(store)
    db.warm_up()
    threading.Thread(target=rebuild_forever, args=(db,), daemon=True).start()
    for step in itertools.count(first_step):
        write(db, step)
        print(step, file=acknowledged, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
