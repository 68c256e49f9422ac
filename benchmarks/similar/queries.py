"""Queries per second at equal recall, beside the peers, one thread each.

python -m benchmarks.similar.queries DATA... --cache DIR
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from threadpoolctl import threadpool_limits

import recsvc
from benchmarks.output import DOCS, print_table
from benchmarks.similar.data import DataSet, recall
from benchmarks.similar.peers import FAISS_FLAT, REFERENCE, Search, index_file, peers_for
from benchmarks.similar.plots import Plots, plot_recall_curves
from benchmarks.similar.racing import Runner, race

OURS = "recsvc"
YARDSTICK = "hnswlib M 16"
SHARES = (0.001, 0.01, 0.1, 0.5)
FILTERED_QUERIES = 200


def read(lists: Any) -> list[list[str]]:
    """A caller wants the ids and the scores, so both are read inside the timing."""
    return [hits.ids for hits in lists if hits.scores is not None]


def runners(data: DataSet, db: Any, peers: list[tuple[str, Search]], k: int, single: bool) -> list[Runner]:
    truth, queries, rows = data.truth[:, :k], data.queries, data.peer_queries[:, None]

    def ours(ef: int) -> Any:
        return read(
            [db.similar(query, k=k, ef=ef) for query in queries] if single else db.similar_batch(queries, k, ef=ef)
        )

    def theirs(search: Search, ef: int) -> Any:
        return [search(row, k, ef).ravel() for row in rows] if single else search(data.peer_queries, k, ef)

    return [Runner(OURS, ours, truth)] + [Runner(name, partial(theirs, search), truth) for name, search in peers]


def compare(data: DataSet, db: Any, peers: list[tuple[str, Search]], plots: Plots) -> list[list[str]]:
    batches = runners(data, db, peers, 10, False)
    contests = [(f"recall@10 {target:.2f}", batches, target) for target in (0.95, 0.90, 0.99)]
    contests.append(("recall@100 0.95", runners(data, db, peers, 100, False), 0.95))
    contests.append(("one query a call, 0.95", runners(data, db, peers, 10, True), 0.95))
    table, winners = [], []
    for name, entrants, target in contests:
        best = race(entrants, target)
        winners.append(best)
        rates = {library: runner.rate(target) for library, runner in best.items()}
        fastest = max(rate for library, rate in rates.items() if library != OURS)
        ratios = [f"**{rates[OURS] / rate:.1f}x**" for rate in (rates[YARDSTICK], fastest)]
        table.append(
            [data.name, name, *(f"{rate:,.0f}" if rate else "not reached" for rate in rates.values()), *ratios]
        )
    plots[data.name] = {library: runner.curve() for library, runner in winners[0].items()}
    return [["data", "queries per second at", *winners[0], f"against {YARDSTICK}", "against the fastest"], *table]


def compare_filtered(data: DataSet, db: Any, draws: Any, cache: Path) -> list[list[str]]:
    """FAISS gets the better of its graph and its exact scan, each with a ready-made selector."""
    graph = faiss.read_index(str(index_file(FAISS_FLAT, data, cache)))
    flat = faiss.downcast_index(graph.storage)
    queries, peer_queries = data.queries[:FILTERED_QUERIES], data.peer_queries[:FILTERED_QUERIES]

    def ours(share: float, ef: int | None) -> Any:
        return read(db.similar_batch(queries, 10, {"draw": {"lt": share}}, ef))

    def walked(selector: Any, ef: int) -> Any:
        return graph.search(peer_queries, 10, params=faiss.SearchParametersHNSW(sel=selector, efSearch=ef))[1]

    def scanned(selector: Any, _ef: int) -> Any:
        return flat.search(peer_queries, 10, params=faiss.SearchParameters(sel=selector))[1]

    table = []
    for share in SHARES:
        if np.count_nonzero(draws < share) < 10:
            continue
        bitmap = np.packbits(draws < share, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        truth = scanned(selector, 0)
        default_recall = recall(ours(share, None), truth)
        entrants = [
            Runner(OURS, partial(ours, share), truth),
            Runner("FAISS", partial(walked, selector), truth),
            Runner("FAISS", partial(scanned, selector), truth, widest=10),
        ]
        mine, theirs = (runner.rate(0.95) for runner in race(entrants, 0.95).values())
        figures = f"{mine:,.0f}", f"{theirs:,.0f}", f"**{mine / theirs:.1f}x**", f"{default_recall:.3f}"
        table.append([data.name, f"{share:.1%}", *figures])
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="where the peers' indexes are kept")
    parser.add_argument("--plot", type=Path, default=DOCS / "similar-speed.png")
    parser.add_argument("--libraries", nargs="+", help="only these peers, beside hnswlib at M 16; filters need FAISS")
    args = parser.parse_args()
    header: list[str] = []
    speeds, filtered, defaults = [], [], []
    plots: Plots = {}
    for data in map(DataSet, args.data):
        chosen = [peer for peer in peers_for(data) if not args.libraries or peer.library.split()[0] in args.libraries]
        loaded = {peer: peer.load(data, index_file(peer, data, args.cache)) for peer in [REFERENCE, *chosen]}
        peers = [(YARDSTICK, loaded[REFERENCE])] + [(peer.library, loaded[peer]) for peer in chosen]
        draws = np.random.default_rng(0).random(len(data.base))
        with tempfile.TemporaryDirectory() as folder, recsvc.open(Path(folder, "store"), metric=data.metric) as db:
            db.upsert_documents(data.ids(), data.base, [{"draw": draw} for draw in draws.tolist()])
            db.reindex()
            with threadpool_limits(1):
                header, *rows = compare(data, db, peers, plots)
                speeds += rows
                if FAISS_FLAT in chosen:
                    filtered += compare_filtered(data, db, draws, args.cache)
            facts = db.status().documents.details
            recalls = [recall(read(db.similar_batch(data.queries, k)), data.truth[:, :k]) for k in (1, 10, 100)]
            choices = [facts.get(name) or "none" for name in ("search", "reduction", "ef", "rerank")]
            defaults.append([data.name, *choices, *(f"{value:.3f}" for value in recalls)])
        del loaded, peers
    print_table(header, speeds)
    print_table(["data", "matching", OURS, "FAISS", "ratio", "recall by default"], filtered)
    print_table(["data", "searches", "reduced to", "ef", "rerank", "recall@1", "recall@10", "recall@100"], defaults)
    plot_recall_curves(plots, args.plot)


if __name__ == "__main__":
    main()
