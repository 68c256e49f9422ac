"""The greedy filtering paper's Table 2 and Figure 1: the 10-NN graph of TF-IDF titles. About 4 minutes."""

import argparse
import gzip
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse
import similaripy
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

import recsvc
from benchmarks.output import DOCS, print_columns
from index.users.calibration import Calibration
from recsvc.knn import cache_friendly_order, unit_vectors

Matrix = scipy.sparse.csr_matrix
# Neighbours come as an n x K array or as a sparse matrix, and may include the row itself.
Method = Callable[[Matrix, int], Any]

K = 10
TARGET_RECALL = 0.9
JUDGED_ROWS = 2000
OURS = "recsvc"
PLOT = DOCS / "knn-graph-time.svg"


def nn_descent(matrix: Matrix, jobs: int) -> Any:
    from pynndescent import NNDescent

    return NNDescent(matrix, "cosine", n_neighbors=K + 1, n_jobs=jobs, random_state=0).neighbor_graph[0]


METHODS: dict[str, Method] = {
    OURS: lambda matrix, jobs: recsvc.knn_graph(matrix, K, TARGET_RECALL, jobs)[0],
    "recsvc, exact": lambda matrix, jobs: recsvc.knn_graph(matrix, K, 1, jobs)[0],
    "similaripy": lambda matrix, jobs: similaripy.dot_product(matrix, k=K + 1, num_threads=jobs, verbose=False),
    "sparse_dot_topn": lambda matrix, jobs: sp_matmul_topn(matrix, matrix.T, K + 1, n_threads=jobs),
    "pynndescent": nn_descent,
}


class Judge:
    """Recall on a sample, from SciPy's product. A neighbour tied with the K-th counts as a hit."""

    def __init__(self, matrix: Matrix) -> None:
        self._rows = np.random.default_rng(1).choice(matrix.shape[0], JUDGED_ROWS, replace=False)
        products = matrix[self._rows] @ matrix.T.tocsr()
        self._right: list[NDArray[Any]] = []
        for row, product in zip(self._rows, products, strict=True):
            others = product.indices != row
            columns, cosines = product.indices[others], product.data[others]
            self._right.append(columns[cosines >= np.sort(cosines)[-K:].min(initial=1) - 1e-6])

    def recall(self, graph: Any) -> float:
        found = (
            [row.indices for row in graph.tocsr()[self._rows]] if scipy.sparse.issparse(graph) else graph[self._rows]
        )
        hits = sum(min(np.isin(row, right).sum(), K) for row, right in zip(found, self._right, strict=True))
        return hits / sum(min(len(right), K) for right in self._right)


def filtering_cells(matrix: Matrix) -> dict[str, str]:
    vectors = unit_vectors(matrix)
    vectors = vectors.reordered(cache_friendly_order(vectors))
    calibration = Calibration(vectors, vectors, K)
    plan = calibration.choose(TARGET_RECALL, None)
    return {
        "dimensions": f"{matrix.shape[1]:,}",
        "rho": f"{plan.rho}",
        "scan rate": f"{calibration.scan_rate(plan):.4f}",
    }


def plot(sizes: list[int], seconds: dict[str, list[float]], jobs: int) -> None:
    figure, axes = plt.subplots(figsize=(6.5, 4), layout="constrained")
    for name, values in seconds.items():
        axes.plot(sizes, values, marker="o", label=name, linewidth=3 if name == OURS else 1.5)
    axes.set(xlabel="titles", ylabel="seconds", title=f"Building the {K}-NN graph, {jobs} job(s)", ylim=0, xticks=sizes)
    axes.legend(frameon=False)
    figure.savefig(PLOT, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with texts.txt or texts.txt.gz, shuffled")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50_000, 150_000, 250_000])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--keep-stop-words", action="store_true", help="makes exact joins about four times slower")
    args = parser.parse_args()
    path = next(args.folder.glob("texts.txt*"))
    titles = (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode().splitlines()
    vectorizer = TfidfVectorizer(stop_words=None if args.keep_stop_words else "english", dtype=np.float32)

    for name in args.methods:
        # Compiling is not timed.
        METHODS[name](vectorizer.fit_transform(titles[:10_000]), args.jobs)
    columns, seconds = {}, {name: [] for name in args.methods}
    for size in args.sizes:
        matrix = vectorizer.fit_transform(titles[:size])
        judge, cells, rivals = Judge(matrix), filtering_cells(matrix), []
        for name in args.methods:
            began = time.perf_counter()
            graph = METHODS[name](matrix.copy(), args.jobs)
            seconds[name].append(time.perf_counter() - began)
            recall = judge.recall(graph)
            cells[name] = f"{seconds[name][-1]:.2f} s ({recall:.3f})"
            if not name.startswith(OURS) and recall >= TARGET_RECALL:
                rivals.append(seconds[name][-1])
        if rivals and OURS in seconds:
            cells[f"fastest peer at recall {TARGET_RECALL} / {OURS}"] = f"**{min(rivals) / seconds[OURS][-1]:.1f}x**"
        columns[f"{matrix.shape[0]:,}"] = cells
    print_columns(columns)
    if len(args.sizes) > 1:
        plot(args.sizes, seconds, args.jobs)


if __name__ == "__main__":
    main()
