"""Search that looks at every vector: for documents not yet indexed, on request, and as the measure of recall."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from index.documents.allowed import Allowed
from index.documents.search.desk import Desk, Desks
from index.documents.spaces import Floats, Ints, Mask, Rows, address_of, chunks, exact_space, lengths
from index.kernels.vectors.layout import COSINE, DOT, METRICS

# From this many queries and rows on, it pays to rule rows out with a matrix product first.
PRODUCT_QUERIES: Final = 12
PRODUCT_ROWS: Final = 512
QUERY_BLOCK: Final = 1024
FLOAT32_STEP: Final = 2.0**-23
UNDERFLOW: Final = 1e-36


class ExactIndex:
    """Thread-safe, and free to make. It keeps the array that it is given."""

    def __init__(self, vectors: Rows, metric: str) -> None:
        self._space = exact_space(np.ascontiguousarray(vectors), METRICS[metric])
        self.count: int = len(vectors)
        self.dimension: int = vectors.shape[1]
        self._desks = Desks(self.dimension)

    def vectors(self, nodes: Any = None) -> Floats:
        rows = self._space.rows
        return np.asarray(rows if nodes is None else rows[nodes], np.float32)

    def restrict(self, mask: Mask) -> Allowed:
        return Allowed(mask, self.count)

    def search(
        self, queries: Floats, k: int, allowed: Allowed | None = None, ef: int | None = None, exact: bool = True
    ) -> tuple[Ints, Floats]:
        """As `DocumentIndex.search`, where `ef` and `exact` make a difference."""
        queries = checked_queries(queries, self.dimension, k, allowed, self.count)
        listed = np.arange(self.count, dtype=np.int32) if allowed is None else allowed.nodes()
        shape = (len(queries), k)
        nodes, scores, heaps = np.full(shape, -1, np.int32), np.empty(shape, np.float32), np.full(shape, -np.inf)
        desk = self._desks.borrow()
        if len(queries) < PRODUCT_QUERIES or len(listed) < max(PRODUCT_ROWS, 4 * k):
            self._scan(desk, queries, listed, None, heaps, nodes)
        else:
            for part in chunks(len(listed), max(self.dimension // 4, 128)):
                for first in range(0, len(queries), QUERY_BLOCK):
                    block = slice(first, first + QUERY_BLOCK)
                    floors = cost_floors(queries[block], self._space.rows[listed[part]], self._space.metric)
                    self._scan(desk, queries[block], listed[part], floors, heaps[block], nodes[block])
        _sort(desk, heaps, nodes, scores)
        self._desks.give_back(desk)
        return nodes, scores

    def _scan(
        self, desk: Desk, queries: Floats, listed: Ints, floors: Floats | None, heaps: NDArray[Any], nodes: Ints
    ) -> None:
        scan, space, count, k = desk.scan, self._space, len(listed), nodes.shape[1]
        listed_at, heaps_at, nodes_at = address_of(listed), address_of(heaps), address_of(nodes)
        floors_at = 0 if floors is None else address_of(floors)
        for row in range(len(queries)):
            desk.rows[0] = row
            desk.aim(desk.address, space.metric, 0, 0, queries, desk.rows_address, 1)
            row_floors = floors_at + 4 * row * count if floors_at else 0
            best_scores, best = heaps_at + 8 * row * k, nodes_at + 4 * row * k
            scan(desk.address, space.address, listed_at, count, row_floors, best_scores, best, k)


def _sort(desk: Desk, heaps: NDArray[Any], nodes: Ints, scores: Floats) -> None:
    desk.sort_best(address_of(heaps), nodes, scores)


def cost_floors(queries: Floats, rows: Rows, metric: int) -> Floats:
    """For each query and row, a cost that the true one is not below, with all rounding allowed for.

    One matrix product gives them all: two extra columns carry the lengths and the allowance.
    """
    left, right = _with_two_columns(queries, metric), _with_two_columns(rows, metric)
    error = (rows.shape[1] + 8) * FLOAT32_STEP
    if metric == DOT:
        left[:, -2], right[:, -2] = error * lengths(queries), lengths(rows)
        left[:, -1], right[:, -1] = UNDERFLOW, 1
        return -left @ right.T
    centre = right.mean(axis=0)
    left -= centre
    right -= centre
    # Scaling to unit length moves each point a little, whatever the distance between them.
    shrink, slack = (1 - error - 1e-4, 2e-9) if metric == COSINE else (1 - error, UNDERFLOW)
    left_squares, right_squares = (np.einsum("ij,ij->i", side, side) * shrink for side in (left, right))
    left *= -2
    left[:, -2], right[:, -2] = left_squares - slack, 1
    left[:, -1], right[:, -1] = 1, right_squares
    return left @ right.T


def _with_two_columns(rows: Rows, metric: int) -> Floats:
    out = np.zeros((len(rows), rows.shape[1] + 2), np.float32)
    out[:, :-2] = rows
    if metric == COSINE:
        out /= lengths(rows).astype(np.float32)[:, None]
    return out


def checked_queries(queries: Any, dimension: int, k: int, allowed: Allowed | None, count: int) -> Any:
    """Kernels check nothing, so a caller's mistake must stop here."""
    rows = np.ascontiguousarray(queries, np.float32)
    if rows.ndim != 2 or rows.shape[1] != dimension:
        raise ValueError(f"queries have shape {rows.shape}, but the dimension is {dimension}")
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    if allowed is not None and len(allowed.mask) != count:
        raise ValueError("the filter was made for another index")
    return rows
