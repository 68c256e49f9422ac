"""Measuring recall on the sample, and finding the least effort that meets the target."""

import math
from collections.abc import Callable
from typing import Any, Final

import numpy as np

from index.building import Facts
from index.documents.sample import DEEP_QUERIES, Sample
from index.documents.search.desk import Desk
from index.documents.search.graph import Graph
from index.documents.search.plan import MIN_EF, Effort
from index.documents.spaces import Ints

# The values of k that are tuned, each with the most queries that it uses.
TUNED: Final = ((1, 1200), (10, 1200), (100, 300), (900, DEEP_QUERIES))
REPORTED_K: Final = 10
# The sample's recall must clear the target by this many standard errors: it is a sample, and so are users' queries.
MARGIN: Final = 3.0
# The part of the allowed misses that a shallower rerank may use up.
RERANK_SHARE: Final = 0.1
FEWEST_QUERIES: Final = 16
# With a pool above this share of the documents, exact search is no slower.
WIDEST_SHARE: Final = 0.1
ALWAYS_TRIED_EF: Final = 400


class Trial:
    """Searches for the sample's documents as if they were not indexed: each is left out, with its twins."""

    def __init__(self, graph: Graph, sample: Sample, leaders: Ints, k: int, most: int) -> None:
        self._graph, self._k = graph, k
        own = leaders[sample.rows]
        others = (sample.neighbours >= 0) & (leaders[sample.neighbours] != own[:, None])
        usable = others.sum(axis=1) >= k
        if len(graph.layers) > 1:
            # A node of the upper layers would be its own way in.
            usable &= ~np.isin(own, graph.layers[1].below)
        picked = np.flatnonzero(usable)[:most]
        self.size: int = len(picked)
        self._left_out: list[int] = own[picked].tolist()
        self._queries = graph.vectors.rows[sample.rows[picked]].astype(np.float32)
        # A result that ties with the k-th true neighbour is as good.
        self._kth_scores = sample.scores[picked, (others[picked].cumsum(axis=1) >= k).argmax(axis=1)]
        self._desk = Desk(graph.vectors.rows.shape[1])
        self._desk.reserve(k)

    def recalls(self, ef: int, depth: int) -> Any:
        shape = (self.size, self._k)
        nodes, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        self._graph.search(self._desk, self._queries, Effort(ef, min(depth, ef)), self._left_out, nodes, scores)
        return (scores >= self._kth_scores[:, None]).mean(axis=1)

    def meets(self, target: float, ef: int, depth: int) -> bool:
        recalls = self.recalls(ef, depth)
        return bool(recalls.mean() - MARGIN * recalls.std() / math.sqrt(self.size) >= target)


def tune(graph: Graph, sample: Sample, leaders: Ints, target: float) -> list[Facts]:
    """{"k", "ef", "rerank", "recall"} for each tuned k, or nothing if the graph can't meet the target.

    `sample` is numbered by node, and `leaders` gives the node of the graph that stands for each.
    """
    widest = max(int(WIDEST_SHARE * len(leaders)), ALWAYS_TRIED_EF)
    points: list[Facts] = []
    for k, most in TUNED:
        if k > REPORTED_K and k > WIDEST_SHARE * len(leaders):
            break
        trial = Trial(graph, sample, leaders, k, most)
        if trial.size < FEWEST_QUERIES:
            break
        point = _tune_one(trial, k, target, max(widest, 4 * k), graph.codec is not None)
        if point is None:
            return []
        points.append(point)
    return points if len(points) > 1 else []


def _tune_one(trial: Trial, k: int, target: float, widest: int, coded: bool) -> Facts | None:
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
