"""Which codes to use: the cheapest that still tell a query's nearest documents from the next nearest.

Candidates are tried on the sample's true neighbours alone, so choosing needs no graph.
"""

from typing import Final

import numpy as np

from index.documents.codes.codec import Codec, code_bytes, on_grid
from index.documents.codes.fitting import Cloud, evened
from index.documents.sample import Sample
from index.documents.spaces import Rows, chunks
from index.kernels.vectors.layout import CACHE_LINE

REDUCED_DIMENSIONS: Final = (64, 128, 256, 384, 512)
JUDGED_QUERIES: Final = 128
JUDGED_NEIGHBOURS: Final = 100
K: Final = 10
# The share of the true K that the codes must bring to the rerank, and how deep that may have to go.
KEPT: Final = 0.993
DEEPEST_FOR_SEARCH: Final = 45
DEEPEST_FOR_LINKING: Final = 24
# A rough model of a search, in cache lines fetched: it measures so many codes for each candidate that it reranks.
CODES_PER_CANDIDATE: Final = 16
FEWEST_CODES: Final = 480
LINES_PER_VISIT: Final = 2.0
PRODUCTS_PER_LINE: Final = 200


class Candidates:
    """The codecs worth trying on some vectors, each with the rerank depth that it needs."""

    def __init__(self, vectors: Rows, metric: str, sample: Sample) -> None:
        self._cloud = Cloud(vectors, metric == "cosine")
        self._vector_lines = vectors.shape[1] * vectors.itemsize / CACHE_LINE
        dimension = vectors.shape[1]
        sizes = [size for size in REDUCED_DIMENSIONS if size < dimension]
        if dimension <= REDUCED_DIMENSIONS[-1]:
            sizes.append(dimension)
        self._axes = self._cloud.principal_axes(sizes[-1])
        self._vectors, self._metric, self._sample = vectors, metric, sample
        # A shape is a number of principal axes, 0 for the coordinates as they are, and the bits for each.
        shapes = [(size, bits) for size in [0, *sizes] for bits in (8, 4)]
        self._shapes = sorted(shapes, key=lambda shape: self._search_cost(shape, K))
        self._tried: dict[tuple[int, int], tuple[Codec, int]] = {}

    def for_search(self) -> Codec | None:
        best: Codec | None = None
        least = np.inf
        for shape in self._shapes:
            if self._search_cost(shape, K) >= least:
                break
            codec, depth = self._try(shape)
            if depth <= DEEPEST_FOR_SEARCH and self._search_cost(shape, depth) < least:
                best, least = codec, self._search_cost(shape, depth)
        return best

    def for_linking(self) -> Codec | None:
        """Links are chosen with no rerank, by comparing codes with each other, so these have 8 bits."""
        for shape in self._shapes:
            if shape[1] == 8 and self._try(shape)[1] <= DEEPEST_FOR_LINKING:
                return self._try(shape)[0]
        return None

    def _search_cost(self, shape: tuple[int, int], depth: int) -> float:
        axes, bits = shape
        dimension: int = self._vectors.shape[1]
        visits = max(depth * CODES_PER_CANDIDATE, FEWEST_CODES)
        walking = visits * (LINES_PER_VISIT + code_bytes(axes or dimension, bits) / CACHE_LINE)
        return float(walking + depth * (LINES_PER_VISIT + self._vector_lines) + axes * dimension / PRODUCTS_PER_LINE)

    def _try(self, shape: tuple[int, int]) -> tuple[Codec, int]:
        if shape not in self._tried:
            axes, bits = shape
            cloud = self._cloud
            codec = cloud.projected_codec(evened(self._axes[:axes]), bits) if axes else cloud.plain_codec(bits)
            self._tried[shape] = codec, needed_depth(codec, self._vectors, self._metric, self._sample)
        return self._tried[shape]


def needed_depth(codec: Codec, vectors: Rows, metric: str, sample: Sample) -> int:
    """How far down the codes' order one must go to meet nearly all of the true K nearest."""
    # Worst first, so that codes which tie get no credit for the order that they were given in.
    neighbours = sample.neighbours[:JUDGED_QUERIES, JUDGED_NEIGHBOURS:0:-1]
    scores = sample.scores[:JUDGED_QUERIES, JUDGED_NEIGHBOURS:0:-1]
    queries = vectors[sample.rows[:JUDGED_QUERIES]]
    targets = codec.coordinates(queries) if metric != "dot" else codec.directions(queries)
    costs = np.empty(neighbours.shape)
    for part in chunks(len(neighbours), JUDGED_NEIGHBOURS * codec.inputs):
        points = on_grid(codec.coordinates(vectors[neighbours[part].ravel()]), codec.bits)
        points = points.reshape(-1, JUDGED_NEIGHBOURS, codec.outputs)
        if metric == "dot":
            costs[part] = -np.einsum("qnd,qd->qn", points, targets[part])
        else:
            points -= targets[part, None]
            costs[part] = np.einsum("qnd,qnd->qn", points, points, dtype=np.float64)
    right = np.take_along_axis(scores >= scores[:, -K, None], np.argsort(costs, axis=1, kind="stable"), axis=1)
    kept = np.minimum(right.cumsum(axis=1), K).mean(axis=0) / K
    return int(np.searchsorted(kept, KEPT)) + 1
