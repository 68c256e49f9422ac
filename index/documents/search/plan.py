"""How hard to search for k results: what tuning measured at a few values of k, carried over to the others."""

import math
from typing import Any, Final

import numpy as np

from index.building import Facts
from index.documents.spaces import Floats, Rows, lengths
from index.kernels.vectors.layout import DOT

# Even for k = 1. The build makes sure that a search this wide finds every document by its own vector.
MIN_EF: Final = 12
# The rerank deepens more slowly than the pool widens, since what the wider pool adds is mostly far from the top.
DEPTH_GROWTH: Final = 0.7
FAR_K: Final = 10
REMEMBERED: Final = 4096


class Effort:
    """The pool's size, and how many of its best candidates get an exact score."""

    def __init__(self, ef: int, depth: int) -> None:
        self.ef = ef
        self.depth = depth


class Plan:
    """`points` are {"k", "ef", "rerank", "far"}, by rising k."""

    def __init__(self, points: list[Facts]) -> None:
        self._log_ks = [math.log(point["k"]) for point in points]
        self._log_efs = [math.log(point["ef"] / point["k"]) for point in points]
        self._log_depths = [math.log(point["rerank"] / point["k"]) for point in points]
        self._far_scores: dict[int, float] = {point["k"]: point["far"] for point in points if "far" in point}
        self._efforts: dict[int, Effort] = {}

    def effort(self, k: int) -> Effort:
        """Between the points, ef / k follows a straight line on log scales. Past the last it would only fall."""
        effort = self._efforts.get(k)
        if effort is None:
            ef, depth = (
                max(k, math.ceil(k * math.exp(np.interp(math.log(k), self._log_ks, ratios)) - 1e-6))
                for ratios in (self._log_efs, self._log_depths)
            )
            effort = Effort(max(ef, depth, MIN_EF), depth)
            if len(self._efforts) < REMEMBERED:
                self._efforts[k] = effort
        return effort

    def far_queries(self, queries: Floats, scores: Floats, metric: int) -> list[int]:
        """The rows whose results score below those of nearly all documents, on which the effort was tuned."""
        k = FAR_K if scores.shape[1] >= FAR_K else 1
        far = self._far_scores.get(k, -math.inf)
        found: list[float] = comparable(scores[:, k - 1], queries, metric).tolist()
        return [row for row, score in enumerate(found) if score < far]


def comparable(scores: Floats, queries: Rows, metric: int) -> Any:
    """A dot product grows with the query's length, which changes no order."""
    return scores / np.maximum(lengths(queries), 1e-300) if metric == DOT else scores


def with_ef(effort: Effort, k: int, ef: int) -> Effort:
    ef = max(ef, k)
    depth = k + math.ceil((effort.depth - k + 1) * math.pow(ef / effort.ef, DEPTH_GROWTH)) - 1
    return Effort(ef, min(depth, ef))
