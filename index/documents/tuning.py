"""Measuring recall on the sample, and finding the least effort that meets the target."""

import math
from collections.abc import Callable
from typing import Any, Final

import numpy as np

from index.building import Facts, Shared, Workers
from index.documents.sample import DEEP_QUERIES, QUERIES, Sample
from index.documents.search.desk import Desk
from index.documents.search.graph import Graph
from index.documents.search.plan import MIN_EF, Effort, comparable
from index.documents.spaces import Floats, Ints
from index.documents.stored import load_graph

# The values of k that are tuned, each with the most queries that it uses.
TUNED: Final = ((1, QUERIES), (10, QUERIES), (100, 250), (900, DEEP_QUERIES))
REPORTED_K: Final = 10
# The sample's recall must clear the target by this many standard errors: it is a sample, and so are users' queries.
MARGIN: Final = 3.5
# The part of the allowed misses that a shallower rerank may use up.
RERANK_SHARE: Final = 0.1
# In an index this small a search costs less than its call, so half of the allowed misses are given up for safety.
SMALL_INDEX: Final = 30_000
# A query is far from the documents if its k-th score is as low as for this share of the sample.
FAR_SHARE: Final = 0.01
FEWEST_QUERIES: Final = 16
# With a pool above this share of the documents, exact search is no slower.
WIDEST_SHARE: Final = 0.1
ALWAYS_TRIED_EF: Final = 400
WIDEST_EF: Final = 8000


class Trial:
    """Searches for the sample's documents as if they were not indexed: each is left out, with its twins."""

    def __init__(self, graph: Graph, nodes: Ints, leaders: Ints, kth_scores: Floats, k: int) -> None:
        self._graph, self._k = graph, k
        self.size: int = len(nodes)
        self._left_out: list[int] = leaders.tolist()
        self._queries = graph.vectors.rows[nodes].astype(np.float32)
        self._kth_scores = kth_scores
        self._desk = Desk(graph.vectors.rows.shape[1])
        self._desk.reserve(k)
        self._measured: dict[tuple[int, int], Any] = {}

    def recalls(self, ef: int, depth: int) -> Any:
        """For each query. A result that ties with the k-th true neighbour is as good."""
        depth = min(depth, ef)
        if (ef, depth) not in self._measured:
            shape = (self.size, self._k)
            nodes, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
            self._graph.search(self._desk, self._queries, Effort(ef, depth), self._left_out, nodes, scores)
            self._measured[ef, depth] = (scores >= self._kth_scores[:, None]).mean(axis=1)
        return self._measured[ef, depth]

    def meets(self, target: float, ef: int, depth: int) -> bool:
        recalls = self.recalls(ef, depth)
        return bool(recalls.mean() - MARGIN * recalls.std() / math.sqrt(self.size) >= target)


def tune(
    shared: dict[str, Shared], facts: Facts, sample: Sample, leaders: Ints, target: float, workers: Workers
) -> list[Facts]:
    """{"k", "ef", "rerank", "recall", "far"} for each tuned k, or nothing if the stored graph can't meet the target.

    `sample` is numbered by node, and `leaders` gives the node of the graph that stands for each.
    """
    if len(leaders) < SMALL_INDEX:
        target = (1 + target) / 2
    own = leaders[sample.rows]
    others = (sample.neighbours >= 0) & (leaders[sample.neighbours] != own[:, None])
    # A node of the upper layers would be its own way in.
    usable = ~np.isin(own, shared["below.1"].array()) if "below.1" in shared else np.ones(len(own), np.bool_)
    counts = others.cumsum(axis=1, dtype=np.int16)
    tasks = []
    for k, most in TUNED:
        picked = np.flatnonzero(usable & (counts[:, -1] >= k))[:most]
        if len(picked) < FEWEST_QUERIES or k > max(REPORTED_K, WIDEST_SHARE * len(leaders)):
            break
        kth_scores = sample.scores[picked, (counts[picked] >= k).argmax(axis=1)]
        tasks.append((shared, facts, sample.rows[picked], own[picked], kth_scores, k, target))
    points = list(workers.map(tune_for_k, tasks))
    return points if len(points) > 1 and all(points) else []


def tune_for_k(
    shared: dict[str, Shared], facts: Facts, nodes: Ints, leaders: Ints, kth_scores: Floats, k: int, target: float
) -> Facts | None:
    graph = load_graph({name: handle.array() for name, handle in shared.items()}, facts)
    widest = max(int(WIDEST_SHARE * graph.vectors.count), ALWAYS_TRIED_EF, 4 * k)
    trial = Trial(graph, nodes, leaders, kth_scores, k)
    point = _least_effort(trial, k, target, min(widest, max(WIDEST_EF, 8 * k)), graph.codec is not None)
    if point is not None:
        usual = comparable(kth_scores, graph.vectors.rows[nodes], graph.vectors.metric)
        point["far"] = float(np.quantile(usual, FAR_SHARE))
    return point


def _least_effort(trial: Trial, k: int, target: float, widest: int, coded: bool) -> Facts | None:
    least = max(k, MIN_EF)
    roomy = least
    while not trial.meets(target, roomy, roomy):
        if roomy == widest:
            return None
        roomy = min(2 * roomy, widest)
    depth = k
    if coded:
        enough = trial.recalls(roomy, roomy).mean() - RERANK_SHARE * (1 - target)
        depth = _least(k, roomy, lambda tried: bool(trial.recalls(roomy, tried).mean() >= enough))
    if not trial.meets(target, roomy, depth):
        wider = roomy + roomy // 2
        roomy, depth = (wider, depth) if trial.meets(target, wider, depth) else (roomy, roomy)
    ef = _least(max(least, roomy // 2), roomy, lambda tried: trial.meets(target, tried, depth))
    return {"k": k, "ef": ef, "rerank": min(depth, ef), "recall": round(float(trial.recalls(ef, depth).mean()), 4)}


def _least(low: int, high: int, suffices: Callable[[int], bool]) -> int:
    """Within a few percent, the least value from `low` that suffices. `high` does."""
    while low < high and low * 1.06 < high + 1:
        middle = math.isqrt(low * high)
        if suffices(middle):
            high = middle
        else:
            low = middle + 1
    return high
