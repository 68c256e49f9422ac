"""Documents that stand in for queries, with their exact neighbours."""

from typing import Any, Final

import numpy as np

from index.building import Shared, Workers
from index.documents.exact import ExactIndex
from index.documents.spaces import Floats, Ints

QUERIES: Final = 1200
NEIGHBOURS: Final = 100
# The first few also have many more neighbours, for tuning large k. One such query says as much as many with few.
DEEP_QUERIES: Final = 48
DEEP_NEIGHBOURS: Final = 1000


class Sample:
    """`neighbours` and `scores` are best first, and usually begin with the document itself. -1 pads a row."""

    def __init__(self, rows: Ints, neighbours: Ints, scores: Floats) -> None:
        self.rows = rows
        self.neighbours = neighbours
        self.scores = scores

    def __reduce__(self) -> tuple[Any, ...]:
        return Sample, (self.rows, self.neighbours, self.scores)


def draw_sample(vectors: Shared, count: int, metric: str, workers: Workers, queries: int = QUERIES) -> Sample:
    rows = np.random.default_rng(0).choice(count, min(queries, count), replace=False).astype(np.int32)
    tasks = [(vectors, metric, rows[:DEEP_QUERIES], DEEP_NEIGHBOURS + 1)]
    tasks += [(vectors, metric, part, NEIGHBOURS + 1) for part in np.array_split(rows[DEEP_QUERIES:], workers.jobs)]
    neighbours = np.full((len(rows), DEEP_NEIGHBOURS + 1), -1, np.int32)
    scores = np.full(neighbours.shape, -np.inf, np.float32)
    done = 0
    for found, found_scores in workers.map(nearest, tasks):
        place = np.s_[done : done + len(found), : found.shape[1]]
        neighbours[place], scores[place] = found, found_scores
        done += len(found)
    return Sample(rows, neighbours, scores)


def nearest(vectors: Shared, metric: str, rows: Ints, k: int) -> Any:
    index = ExactIndex(vectors.array(), metric)
    return index.search(index.vectors(rows), k)
