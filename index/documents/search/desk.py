"""The scratch memory of one search at a time: about a byte for each document, and a little that follows ef."""

from typing import Any, Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i32, i64

from index.documents.spaces import address_of, aligned_zeros, round_up
from index.kernels.vectors import aiming, costs, exact, layout
from index.kernels.vectors.layout import LANES, MAX_PICKS

# The most keys that a kernel hands a lane in one step.
FOUND_STRIDE: Final = 512
MAX_DEGREE: Final = FOUND_STRIDE // MAX_PICKS
SHORTEST_TRAIL: Final = 1 << 16


def longs(count: i64) -> vec[i64]:
    return vec[i64]([0] * count)


def ints(count: i64) -> vec[i32]:
    return vec[i32]([0] * count)


def address_of_vec(values: Any) -> int:
    return address_of(np.frombuffer(values, np.uint8))


class Desk:
    """Lanes of queries, with the vecs through which compiled code and kernels talk.

    Compiled code writes each lane's `picks` (nodes to expand, ended by -1) and its bound (the worst key still of
    use). A kernel answers with the keys below that bound, in order, in `found`.
    A lane's pool is its best keys so far, sorted.

    The visited set has a byte for each node, with a bit for each lane. The next search clears it by following the
    trail of the nodes that were marked, or all of it if the trail grew too long to keep.
    """

    def __init__(self, dimension: int) -> None:
        width = round_up(dimension, 2 * layout.NIBBLE_BLOCK)
        slot_bytes = layout.SLOT_HEADER + 8 * width
        self.picks = longs(LANES * MAX_PICKS)
        self.bounds = longs(LANES)
        self.found = longs(LANES * FOUND_STRIDE)
        self.found_counts = longs(LANES)
        self.pools = longs(0)
        self.pool_stride: int = 0
        self.sizes = longs(LANES)
        # No key before a lane's cursor is waiting to be expanded.
        self.cursors = longs(LANES)
        # A node that each lane must not visit, or -1. Tuning leaves a document out of its own search.
        self.left_out = vec[i64]([-1] * LANES)
        # The row of the queries and results that each lane works on.
        self.rows = longs(LANES)
        self.rows_address: object = address_of_vec(self.rows)
        self._seen_size = 0

        self._record = np.zeros((), layout.DESK)
        self._arrays: dict[str, Any] = {}
        self.address: object = address_of(self._record)
        self._record["slot_bytes"], self._record["found_stride"] = slot_bytes, FOUND_STRIDE
        self._allocate("queries", LANES * layout.SLOTS * slot_bytes)
        self._allocate("coordinates", 4 * width)
        self._allocate("pairs", 2 * width)
        self._allocate("unsorted", 8 * 2 * FOUND_STRIDE)
        self._allocate("fresh_counts", 8 * LANES)
        self._record["picks"] = address_of_vec(self.picks)
        self._record["bounds"] = address_of_vec(self.bounds)
        self._record["found"] = address_of_vec(self.found)
        self._record["found_counts"] = address_of_vec(self.found_counts)
        self._record["sizes"] = address_of_vec(self.sizes)
        self._record["left_out"] = address_of_vec(self.left_out)

        self.aim = aiming.aim.call
        self.enter = costs.enter.call
        self.expand = costs.expand.call
        self.measure_listed = costs.measure_listed.call
        self.flag_allowed = costs.flag_allowed.call
        self.rerank = exact.rerank.call
        self.scan = exact.scan.call
        self.sort_best = exact.sort_best.call

    def reserve(self, size: i64) -> None:
        """Make room for pools and results of this size. What the pools held is lost."""
        if size + FOUND_STRIDE > self.pool_stride:
            self.pool_stride = size + size // 2 + FOUND_STRIDE + 8
            self.pools = longs(LANES * self.pool_stride)
            self._record["pools"], self._record["pool_stride"] = address_of_vec(self.pools), self.pool_stride
            self._allocate("best_scores", 8 * self.pool_stride)

    def cover(self, count: int) -> None:
        """Make room in the visited set for a layer of `count` nodes."""
        if count > self._seen_size:
            self._seen_size = count
            limit = max(SHORTEST_TRAIL, count // 64)
            self._allocate("seen", count)
            self._allocate("trail", 4 * (limit + (LANES + 1) * FOUND_STRIDE))
            self._record["seen_size"], self._record["trail_limit"], self._record["trail_length"] = count, limit, 0

    def _allocate(self, name: str, size: int) -> None:
        self._arrays[name] = aligned_zeros((size,), np.uint8)
        self._record[name] = address_of(self._arrays[name])


class Desks:
    """Lends a desk to each call in progress. `list.pop` and `append` are atomic, so threads need no lock."""

    def __init__(self, dimension: int) -> None:
        self._dimension = dimension
        self._free: list[Desk] = []

    def borrow(self) -> Desk:
        try:
            return self._free.pop()
        except IndexError:
            return Desk(self._dimension)

    def give_back(self, desk: Desk) -> None:
        self._free.append(desk)
