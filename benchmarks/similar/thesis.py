"""The thesis' experiments, on the index itself and one thread.

python -m benchmarks.similar.thesis alpha DATA...
python -m benchmarks.similar.thesis epsilon DATA
python -m benchmarks.similar.thesis scaling [--up-to N]
"""

import argparse
import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.output import DOCS, print_table
from benchmarks.similar.data import DataSet
from benchmarks.similar.plots import Plots, plot_recall_curves
from benchmarks.similar.racing import Runner, race
from index.building import InProcess, no_progress
from index.documents import build as stages
from index.documents.assembly import first_equal_rows, narrowed
from index.documents.graph.pruning import edge_lengths, prune
from index.documents.search.desk import Desk
from index.documents.search.plan import Plan, with_ef
from index.documents.searcher import DocumentIndex
from index.documents.settings import DocumentSettings
from index.documents.spaces import chunks, exact_space
from index.kernels.vectors.layout import METRICS

ALPHAS = (1.25, 2, 3, 5, 10)
EPSILONS = (0.3, 0.45, 0.6, 0.75, 0.9)
NO_PRUNING = 1e30
SIZES = (10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000)


def runner(label: str, index: DocumentIndex, order: Any, data: DataSet) -> Runner:
    """The graph alone: `index.search` would rescue by exact search the walks that a broken graph leaves short."""
    desk, usual, shape = Desk(index.dimension), Plan(index.facts["plan"]).effort(10), (len(data.queries), 10)

    def search(ef: int) -> Any:
        nodes, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        index.graph.search(desk, data.queries, with_ef(usual, 10, ef), None, nodes, scores)
        return np.where(nodes < 0, -1, order[nodes])

    return Runner(label, search, data.truth[:, :10], widest=500)


def speeds(entrants: list[Runner], target: float) -> list[str]:
    race(entrants, target)
    return [f"{rate:,.0f}" if (rate := each.rate(target)) else "not reached" for each in entrants]


def prune_unchecked(points: Any, metric: str, links: Any, alpha: float) -> int:
    """The rule as printed: v -> u goes if any other link w of v has |v - w| < |u - w| / alpha."""
    lengths = edge_lengths(Desk(points.shape[1]), exact_space(points, METRICS[metric]), links)
    dropped = 0
    for part in chunks(len(links), links.shape[1] * points.shape[1]):
        own = np.arange(part.start, part.stop, dtype=np.int32)[:, None]
        ends, real = points[links[part]].astype(np.float32), links[part] != own
        if metric == "cosine":
            ends /= np.linalg.norm(ends, axis=2, keepdims=True)
        squares = np.einsum("vud,vud->vu", ends, ends)
        between = squares[:, :, None] + squares[:, None] - 2 * ends @ ends.transpose(0, 2, 1)
        gone = real & (real[:, None] & (np.square(alpha * lengths[part])[:, None] < between)).any(axis=2)
        links[part] = np.where(gone, own, links[part])
        dropped += int(gone.sum())
    return dropped


def alpha_experiment(sets: list[DataSet]) -> None:
    """Prunes the bottom layer, which holds nearly all edges."""
    rows = []
    plots: Plots = {}
    for data in sets:
        built = stages.build(data.base, data.metric, DocumentSettings(alpha=NO_PRUNING), InProcess())
        points, edges = built.arrays["vectors"], built.facts["layers"][0]["edges"]
        entrants, shares = [runner("unpruned", DocumentIndex(built.arrays, built.facts), built.order, data)], [0.0]
        for checked in True, False:
            for alpha in ALPHAS:
                links = built.arrays["links.0"].copy()
                if checked:
                    dropped = prune(points, METRICS[data.metric], links, alpha)
                else:
                    dropped = prune_unchecked(points, data.metric, links, alpha)
                index = DocumentIndex(built.arrays | {"links.0": links}, built.facts)
                label = f"alpha {alpha}" + ("" if checked else ", no detour check")
                entrants.append(runner(label, index, built.order, data))
                shares.append(dropped / edges)
        ef = built.facts["ef"]
        for each in entrants:
            each.run(ef)
        for each, share, speed in zip(entrants, shares, speeds(entrants, 0.95), strict=True):
            rows.append([data.name, each.library, f"{share:.2%}", f"{each.recalls[ef]:.3f}", speed])
        plots[f"{data.name}, with the detour check"] = {
            each.library: each.curve() for each in entrants[: 1 + len(ALPHAS)]
        }
        plots[f"{data.name}, without"] = {each.library: each.curve() for each in entrants[1 + len(ALPHAS) :]}
    print_table(["data", "pruning", "edges dropped", "recall@10 at the tuned ef", "queries/s at 0.95"], rows)
    plot_recall_curves(plots, DOCS / "similar-alpha.png", least_recall=0)


def epsilon_experiment(data: DataSet) -> None:
    """On unreduced 8-bit codes, so that the upper layers have the full dimension to save on."""
    vectors, settings = narrowed(data.base), DocumentSettings(bits=8, jl="off").for_count(len(data.base))
    choice = stages.choose_codes(vectors, data.metric, settings, InProcess())
    codes = choice.search.encode(vectors)
    leaders = first_equal_rows(codes)
    tiers = stages.link(vectors, data.metric, leaders, choice, settings, InProcess(), no_progress)
    variants = {"no projection": settings}
    variants |= {f"epsilon {epsilon}": DocumentSettings(jl="on", epsilon=epsilon) for epsilon in EPSILONS}
    entrants, dimensions = [], []
    for label, variant in variants.items():
        built = stages.finish(vectors, data.metric, tiers, leaders, choice, codes, variant, InProcess(), no_progress)
        entrants.append(runner(label, DocumentIndex(built.arrays, built.facts), built.order, data))
        dimensions.append(", ".join(str(layer["dimension"]) for layer in built.facts["layers"]))
    rates = [speeds(entrants, target) for target in (0.95, 0.99)]
    recalls = [f"{each.recalls[10]:.3f}" for each in entrants]
    header = ["upper layers", "dimensions, bottom first", "recall@10 at ef 10", "queries/s at 0.95", "at 0.99"]
    print_table(header, list(zip(variants, dimensions, recalls, *rates, strict=True)))
    plot_recall_curves(
        {data.name: {each.library: each.curve() for each in entrants}}, DOCS / "similar-epsilon.png", 0.9
    )


def scaling_experiment(up_to: int) -> None:
    """Gaussian vectors of 25 dimensions, and CPU time. By default small sizes would get a wider insertion."""
    random = np.random.default_rng(0)
    queries = random.standard_normal((1000, 25), np.float32)
    sizes, builds, fixed, tuned, rows = [size for size in SIZES if size <= up_to], [], [], [], []
    # Loads the kernels, outside the timing.
    stages.build(queries, "l2", DocumentSettings(), InProcess())
    for size in sizes:
        vectors = random.standard_normal((size, 25), np.float32)
        began = time.process_time()
        built = stages.build(vectors, "l2", DocumentSettings(ef_construction=128), InProcess())
        builds.append(time.process_time() - began)
        index = DocumentIndex(built.arrays, built.facts)
        truth = index.search(queries, 10, exact=True)[0]
        timed = Runner("", lambda ef, index=index: index.search(queries, 10, ef=ef)[0], truth)
        for ef in (32, built.facts["ef"]) * 5:
            timed.run(ef)
        fixed.append(1e6 * timed.seconds[32] / len(queries))
        tuned.append(1e6 * timed.seconds[built.facts["ef"]] / len(queries))
        building = [f"{size:,}", f"{builds[-1]:.1f}", f"{1e6 * builds[-1] / (size * math.log(size)):.1f}"]
        searching = [f"{fixed[-1]:.1f}", f"{timed.recalls[32]:.3f}", built.facts["ef"], f"{tuned[-1]:.1f}"]
        rows.append([*building, *searching, f"{timed.recalls[built.facts['ef']]:.3f}"])
    header = [
        "N",
        "build, s",
        "µs per N ln N",
        "µs a query at ef 32",
        "its recall",
        "tuned ef",
        "µs a query",
        "its recall",
    ]
    print_table(header, rows)

    figure = Figure(figsize=(11, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot([size * math.log(size) for size in sizes], builds, marker="o")
    left.set(xlabel="N ln N", ylabel="build, CPU seconds")
    right.plot(sizes, fixed, marker="o", label="ef 32")
    right.plot(sizes, tuned, marker="o", label="ef tuned for recall 0.95")
    right.set(xlabel="N", xscale="log", ylabel="µs a query")
    right.legend()
    figure.savefig(DOCS / "similar-scaling.png", dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    experiments = parser.add_subparsers(dest="experiment", required=True)
    experiments.add_parser("alpha").add_argument("data", nargs="+", type=Path)
    experiments.add_parser("epsilon").add_argument("data", type=Path)
    experiments.add_parser("scaling").add_argument("--up-to", type=int, default=SIZES[-1])
    args = parser.parse_args()
    with threadpool_limits(1):
        if args.experiment == "alpha":
            alpha_experiment([DataSet(folder) for folder in args.data])
        elif args.experiment == "epsilon":
            epsilon_experiment(DataSet(args.data))
        else:
            scaling_experiment(args.up_to)


if __name__ == "__main__":
    main()
