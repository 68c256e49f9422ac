"""Recall@20 and NDCG@20 beside implicit and LensKit. About 3 minutes a data set, most of it tuning and ALS."""

import argparse
import sys
import tempfile
from functools import partial

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import recsvc
from benchmarks.output import print_columns
from benchmarks.recommend import peers
from benchmarks.recommend.purchases import LIST_LENGTH, Purchases, add_folders, load
from recsvc.evaluation.metrics import mark

PEERS = {
    "most popular": peers.popularity,
    "implicit BM25, defaults": peers.bm25,
    "implicit BM25, K 200": partial(peers.bm25, K=200),
    "implicit ALS, defaults": peers.als,
    "implicit ALS, alpha 20, regularization 10": partial(peers.als, alpha=20, regularization=10),
}
# LensKit takes milliseconds a user.
LENSKIT_USERS = 2000


def cell(data: Purchases, recommend: peers.Recommend, most_users: int | None = None) -> str:
    users = data.test_users(most_users)
    marks = mark(np.concatenate([recommend(part) for part in np.array_split(users, 20)]), users, data.test)
    return f"{marks.recall.mean():.4f} / {marks.ndcg.mean():.4f}"


def our_cells(data: Purchases) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder, recsvc.open(folder) as db:

        def recommend(users: NDArray[np.int32]) -> NDArray[np.int32]:
            return peers.padded([list(map(int, hits.ids)) for hits in db.recommend_batch(users, LIST_LENGTH)])

        data.record_in(db)
        db.reindex()
        cells = {"recsvc, defaults": cell(data, recommend)}
        db.reindex(tune=True)
        cells["recsvc, `--tune`"] = cell(data, recommend)
        print(data.name, "tuned to", db.status().users.settings, file=sys.stderr)
        return cells


def peer_cells(data: Purchases) -> dict[str, str]:
    with threadpool_limits(1):
        cells = {name: cell(data, train(data.matrix())) for name, train in PEERS.items()}
        return cells | {name: cell(data, train(data.matrix()), LENSKIT_USERS) for name, train in peers.LENSKIT.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_folders(parser)
    parser.add_argument("--only", choices=["recsvc", "peers"])
    args = parser.parse_args()
    columns = {}
    for folder in args.folders:
        data = load(folder)
        ours = {} if args.only == "peers" else our_cells(data)
        columns[data.name] = ours if args.only == "recsvc" else ours | peer_cells(data)
        print(data.name, columns[data.name], file=sys.stderr)
    print_columns(columns)


if __name__ == "__main__":
    main()
