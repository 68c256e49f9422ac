"""The document index, ready for queries."""

from typing import Any, Final

import numpy as np

from index.building import Arrays, Facts
from index.documents.allowed import Allowed
from index.documents.exact import ExactIndex, checked_queries
from index.documents.search.desk import Desk, Desks
from index.documents.search.filtered import search_allowed
from index.documents.search.graph import Graph
from index.documents.search.plan import Plan, with_ef
from index.documents.spaces import Floats, Ints, Mask
from index.documents.stored import load_graph

# Keeping a pool sorted takes about ef^2 moves, and this many take as long as an exact score. It matters for large k.
MOVES_PER_SCORE: Final = 40
# A query far from all documents has many nearly as good as its best, and is searched again this much wider.
FAR_WIDENING: Final = 4
LEAST_FAR_EF: Final = 200


class DocumentIndex:
    """Thread-safe. It reads the arrays in place, so they may be read-only maps."""

    def __init__(self, arrays: Arrays, facts: Facts) -> None:
        self.facts = facts
        self.graph: Graph = load_graph(arrays, facts)
        self._exact = ExactIndex(self.graph.vectors.rows, facts["metric"])
        self.count: int = self._exact.count
        self.dimension: int = self._exact.dimension
        self._plan = Plan(facts["plan"])
        self._scans: bool = facts["search"] == "exact"
        self._desks = Desks(self.dimension)

    def vectors(self, nodes: Any = None) -> Floats:
        return self._exact.vectors(nodes)

    def restrict(self, mask: Mask) -> Allowed:
        return Allowed(mask, self.count, self.graph.twins)

    def search(
        self, queries: Floats, k: int, allowed: Allowed | None = None, ef: int | None = None, exact: bool = False
    ) -> tuple[Ints, Floats]:
        """The best k nodes for each query, with their exact scores. Ties go to the lower node; -1 pads a row."""
        effort = self._plan.effort(max(k, 1))
        matches = self.count if allowed is None else allowed.matches
        few = max(2 * effort.depth, effort.ef * effort.ef // MOVES_PER_SCORE)
        if exact or (ef is None and (self._scans or matches <= few)) or matches <= 2 * k:
            return self._exact.search(queries, k, allowed)
        queries = checked_queries(queries, self.dimension, k, allowed, self.count)
        shape = (len(queries), k)
        nodes, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        desk = self._desks.borrow()
        desk.reserve(k)
        if allowed is not None:
            left = search_allowed(self.graph, self._plan, desk, queries, allowed, ef, nodes, scores)
            if left:
                nodes[left], scores[left] = self._exact.search(queries[left], k, allowed)
        else:
            if ef is not None:
                effort = with_ef(effort, k, ef)
            if self.graph.search(desk, queries, effort, None, nodes, scores):
                # A walk that runs out of nodes has been shut in a corner of the graph.
                short = nodes[:, -1] < 0
                nodes[short], scores[short] = self._exact.search(queries[short], k)
        self._desks.give_back(desk)
        # A narrow filter lowers scores by itself, and is searched widely anyway.
        if ef is None and 2 * matches >= self.count:
            far = self._plan.far_queries(queries, scores, self.graph.vectors.metric)
            if far:
                wider = max(FAR_WIDENING * effort.ef, LEAST_FAR_EF)
                nodes[far], scores[far] = self.search(queries[far], k, allowed, wider)
        return nodes, scores


def warm_up() -> None:
    """Compile, or load from Numba's cache, every kernel that a search needs."""
    Desk(1)
