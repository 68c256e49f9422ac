"""The scratch memory of one search at a time. Its size follows ef and the dimension, never the number of documents."""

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
SEEN_PER_EF: Final = 64
MIN_SEEN: Final = 256
MAX_SEEN: Final = 1 << 16


def longs(count: i64) -> vec[i64]:
    return vec[i64]([0] * count)


def ints(count: i64) -> vec[i32]:
    return vec[i32]([0] * count)


def address_of_vec(values: Any) -> int:
    return address_of(np.frombuffer(values, np.uint8))


class Desk:
    """Lanes of queries, with the vecs through which compiled code and kernels talk.

    Compiled code writes each lane's `picks` (nodes to expand, ended by -1) and its bound (the worst key still of
    use). A kernel answers with the keys below that bound, in `found`. A lane's pool is its best keys so far, sorted.

    The set of nodes that a lane has seen is a small table with one node a slot, where a newcomer overwrites. A node
    that is forgotten is measured again, which costs a little time and changes no result. Entries are stamped, so
    the table needs no clearing between searches.
    """

    def __init__(self, dimension: int) -> None:
        width = round_up(dimension, 2 * layout.NIBBLE_BLOCK)
        slot_bytes = layout.SLOT_HEADER + 8 * width
        self.picks = longs(LANES * MAX_PICKS)
        self.bounds = longs(LANES)
        self.found = longs(LANES * FOUND_STRIDE)
        self.found_counts = longs(LANES)
        self.pools = longs(0)
        # Not i64: mypyc's incremental build fails on such an attribute when another module reads it.
        self.pool_stride: int = 0
        self.sizes = longs(LANES)
        # No key before a lane's cursor is waiting to be expanded.
        self.cursors = longs(LANES)
        # A node that each lane must not visit. Tuning leaves a document out of its own search.
        self.leaves_out = False
        self.left_out = longs(LANES)
        # The row of the queries and results that each lane works on.
        self.rows = longs(LANES)
        self.rows_address: object = address_of_vec(self.rows)
        # The slots in use of each lane's table, and the stamp of the current search.
        self._visit = longs(2)
        self._next_stamp: i64 = 1
        self._seen_capacity: i64 = 0

        self._record = np.zeros((), layout.DESK)
        self._arrays: dict[str, Any] = {}
        self.address: object = address_of(self._record)
        self._record["slot_bytes"], self._record["found_stride"] = slot_bytes, FOUND_STRIDE
        self._allocate("queries", LANES * layout.SLOTS * slot_bytes)
        self._allocate("coordinates", 4 * width)
        self._allocate("pairs", 2 * width)
        self._allocate("fresh", 4 * (LANES + 1) * FOUND_STRIDE)
        self._allocate("fresh_counts", 8 * LANES)
        self._record["picks"] = address_of_vec(self.picks)
        self._record["bounds"] = address_of_vec(self.bounds)
        self._record["found"] = address_of_vec(self.found)
        self._record["found_counts"] = address_of_vec(self.found_counts)
        self._record["sizes"] = address_of_vec(self.sizes)
        self._record["visit"] = address_of_vec(self._visit)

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
        if size >= self.pool_stride:
            self.pool_stride = size + size // 2 + 8
            self.pools = longs(LANES * self.pool_stride)
            self._record["pools"], self._record["pool_stride"] = address_of_vec(self.pools), self.pool_stride
            self._allocate("best_scores", 8 * self.pool_stride)

    def forget_seen(self, count: i64, ef: i64) -> None:
        """Begin a search of a layer of `count` nodes."""
        slots: i64 = MIN_SEEN
        while slots < ef * SEEN_PER_EF and slots < MAX_SEEN:
            slots *= 2
        # A node is marked by its number plus the stamp, so each search takes `count` of the 2^32 marks.
        if slots > self._seen_capacity or self._next_stamp + count > 0xFFFFFFFF:
            self._seen_capacity = max(slots, self._seen_capacity)
            self._allocate("seen", 4 * LANES * self._seen_capacity)
            self._next_stamp = 1
        self._visit[0] = slots
        self._visit[1] = self._next_stamp
        self._next_stamp += count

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
