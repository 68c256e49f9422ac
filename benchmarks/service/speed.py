"""Speed over gRPC, with peers in the same run. Needs h2load and Linux. Takes about five minutes.

python -m benchmarks.service.speed --text DATA/text-384 --purchases DATA/amazon-book --sift DATA/sift-128
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

import recsvc
from benchmarks.service import servers, unary
from recsvc.v1.recommender_pb2 import RecommendItemsRequest, SimilarDocumentsRequest
from tests.serving import ServerProcess

K = 10
RECALL = 0.95
REQUESTS = 40
ROUNDS = 5


def similar(arguments):
    queries = np.load(arguments.text / "queries.npy")[:REQUESTS]
    requests = [SimilarDocumentsRequest(vector=query.tolist()) for query in queries]
    yield _against_empty_handler(servers.document_store(arguments.text, arguments.work), "SimilarDocuments", requests)


def recommend(arguments):
    users = servers.read_purchases(arguments.purchases)["user_id"].unique().to_pylist()
    chosen = np.random.default_rng(0).choice(users, REQUESTS, replace=False)
    requests = [RecommendItemsRequest(user_id=str(user)) for user in chosen]
    yield _against_empty_handler(
        servers.purchase_store(arguments.purchases, arguments.work), "RecommendItems", requests
    )


def chroma(arguments):
    """Both servers start empty, with their default settings, and may use every core."""
    vectors, queries, truth = _load(arguments.text)
    ids = [str(row) for row in range(len(vectors))]
    with (
        tempfile.TemporaryDirectory(dir=arguments.work) as folder,
        servers.chroma_server(Path(folder, "chroma")) as peer,
        ServerProcess(Path(folder, "store"), f"--workers={len(os.sched_getaffinity(0))}") as server,
        recsvc.connect(server.address) as db,
    ):
        collection = peer.create_collection("text", embedding_function=None, metadata={"hnsw:space": "cosine"})

        def load_ours():
            db.upsert_documents(ids, vectors)
            db.reindex()

        def load_theirs():
            step = peer.get_max_batch_size()
            for start in range(0, len(ids), step):
                collection.add(ids[start : start + step], vectors[start : start + step])

        ours, theirs = _best_seconds(load_ours, load_theirs, rounds=1)
        yield "loading until indexed", f"{ours:.1f} s", f"Chroma: {theirs:.1f} s", f"{theirs / ours:.1f}x"

        def ask_ours(ef):
            return [db.similar(query, k=K, ef=ef).ids for query in queries]

        def ask_theirs():
            return [collection.query(query, n_results=K, include=["distances"])["ids"][0] for query in queries]

        their_recall = _recall(ask_theirs(), truth)
        ef = next(ef for ef in (None, *range(20, 1000, 10)) if _recall(ask_ours(ef), truth) >= their_recall)
        seconds = _best_seconds(lambda: ask_ours(ef), ask_theirs)
        yield _rates("one Python client", "Chroma", len(queries), seconds, (_recall(ask_ours(ef), truth), their_recall))


def batch(arguments):
    """hnswlib has one thread, and the smallest ef that reaches the recall."""
    import hnswlib

    vectors, queries, truth = _load(arguments.text)
    peer, saved = hnswlib.Index("cosine", vectors.shape[1]), arguments.work / f"{arguments.text.name}.hnswlib"
    if saved.exists():
        peer.load_index(str(saved))
    else:
        peer.init_index(len(vectors), M=16, ef_construction=200)
        peer.add_items(vectors)
        peer.save_index(str(saved))

    def ask_theirs():
        return peer.knn_query(queries, K, num_threads=1)[0]

    for ef in range(K, 1000):
        peer.set_ef(ef)
        if _recall(ask_theirs(), truth) >= RECALL:
            break
    store = servers.document_store(arguments.text, arguments.work)
    with ServerProcess(store) as server, recsvc.connect(server.address) as db:

        def ask_ours():
            return [hits.ids for hits in db.similar_batch(queries, K)]

        recalls = _recall(ask_ours(), truth), _recall(ask_theirs(), truth)
        seconds = _best_seconds(ask_ours, ask_theirs, rounds=4 * ROUNDS)
    yield _rates("BatchSimilarDocuments", "hnswlib in process", len(queries), seconds, recalls)


def memory(arguments):
    """The whole server's PSS with one worker and with three, after each worker has searched."""
    store, queries = servers.document_store(arguments.sift, arguments.work), np.load(arguments.sift / "queries.npy")
    totals = []
    for workers in (1, 3):
        with (
            ServerProcess(store, f"--workers={workers}") as server,
            recsvc.connect(server.address, connections=32) as db,
        ):
            for query in queries[:1000]:
                db.similar(query)
            for _ in range(32):
                db.similar_batch(queries[:1000])
            totals.append(sum(member.memory_full_info().pss for member in servers.family(server.process)) / 1e6)
    yield (
        "PSS that each further worker adds",
        f"{(totals[1] - totals[0]) / 2:.0f} MB",
        f"a server of one: {totals[0]:.0f} MB",
        "",
    )


def _against_empty_handler(store, method, requests):
    ours, empty = unary.calls_per_cpu_second(store, method, requests)
    return f"unary {method}, per core", f"{ours:,.0f}/s", f"empty handler: {empty:,.0f}/s", f"{ours / empty:.0%}"


def _rates(name, peer, count, seconds, recalls):
    ours, theirs = (f"{count / spent:,.0f}/s at {recall:.3f}" for spent, recall in zip(seconds, recalls, strict=True))
    return name, ours, f"{peer}: {theirs}", f"{seconds[1] / seconds[0]:.1f}x"


def _best_seconds(*runs, rounds=ROUNDS):
    def timed(run):
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return np.min([[timed(run) for run in runs] for _ in range(rounds)], axis=0)


def _load(data):
    return [np.load(data / f"{name}.npy") for name in ("base", "queries", "truth")]


def _recall(answers, truth):
    return np.mean([len({*map(int, found)} & {*best[:K]}) / K for found, best in zip(answers, truth, strict=True)])


def main():
    parts = {part.__name__: part for part in (similar, recommend, chroma, batch, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("text", "purchases", "sift"):
        parser.add_argument(f"--{name}", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--work", type=Path, metavar="DIR", help="keep the stores here, and use them again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.work = arguments.work or Path(scratch)
        arguments.work.mkdir(parents=True, exist_ok=True)
        print("| | recsvc | beside | ratio |\n|---|---|---|---|")
        for name in arguments.only:
            for row in parts[name](arguments):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
