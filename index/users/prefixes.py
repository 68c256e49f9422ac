"""The first half of greedy filtering: Algorithm 1 of Park, Park, Lee and Jung (WWW 2013 Companion).

Each vector is sorted by descending value. Its prefix starts as its first dimension and grows by one in each round
while SC, the number of candidates that the prefix gives, is below rho * K. L[d] lists the vectors that have
dimension d in their prefix.
"""

from typing import Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import NDArray

from index.kernels.memory import writable
from index.users.rows import BEST_FIRST, COLUMN, Rows, as_vec

# A prefix longer than this grows by several dimensions a round, or recounting it would take quadratic time.
LONG_PREFIX: Final = 32


class Prefixes:
    """The prefixes of some vectors, and their lists, for any rho * K."""

    def __init__(self, vectors: Rows) -> None:
        self._sorted = vectors.best_first()
        self._offsets = as_vec(self._sorted.offsets)
        self._entries = as_vec(self._sorted.entries)
        self.whole_lists = vectors.transposed().best_first()
        self._list_offsets = as_vec(self.whole_lists.offsets)
        self._list_entries = as_vec(self.whole_lists.entries)

    def sizes(self, candidates: i64) -> NDArray[np.int64]:
        """The length of each vector's prefix, where `candidates` is rho * K."""
        offsets, entries = self._offsets, self._entries
        sizes = vec[i64]([0] * self._sorted.count)
        list_sizes = vec[i64]([0] * self._sorted.width)
        growing = as_vec(np.flatnonzero(self._sorted.lengths()))
        growing_count = len(growing)
        while growing_count:
            for slot in range(growing_count):
                vector = growing[slot]
                start = offsets[vector] + sizes[vector]
                stop = min(start + 1 + sizes[vector] // LONG_PREFIX, offsets[vector + 1])
                for at in range(start, stop):
                    list_sizes[entries[at] & COLUMN] += 1
                sizes[vector] += stop - start
            # Lists only grow, so a prefix that stops never starts again.
            still_growing: i64 = 0
            for slot in range(growing_count):
                vector = growing[slot]
                stop = offsets[vector] + sizes[vector]
                sc: i64 = 0
                for at in range(offsets[vector], stop):
                    sc += list_sizes[entries[at] & COLUMN]
                if sc < candidates and stop < offsets[vector + 1]:
                    growing[still_growing] = vector
                    still_growing += 1
            growing_count = still_growing
        return writable(sizes, np.int64)

    def lists(self, candidates: i64) -> Rows:
        """L: for each dimension, the vectors with it in their prefix, by descending value.

        No search reads further than rho * K entries into a list, so each is cut there. That keeps a dimension that
        comes first in very many vectors from making the join quadratic.
        """
        whole = self.whole_lists
        starts, source = self._list_offsets, self._list_entries
        # An entry is in its vector's prefix if it sorts no later than the prefix's last.
        last_keys = as_vec(self._sorted.entries[self._sorted.offsets[:-1] + self.sizes(candidates) - 1] ^ BEST_FIRST)
        offsets = vec[i64]([0] * (whole.count + 1))
        kept = vec[i64]([0] * int(np.minimum(whole.lengths(), int(candidates) + 1).sum()))
        count: i64 = 0
        for dimension in range(i64(whole.count)):
            for at in range(starts[dimension], starts[dimension + 1]):
                if count - offsets[dimension] > candidates:
                    break
                vector = source[at] & COLUMN
                kept[count] = source[at]
                count += i64((source[at] - vector + dimension) ^ BEST_FIRST <= last_keys[vector])
            offsets[dimension + 1] = count
        return Rows(writable(offsets, np.int64), writable(kept, np.int64)[:count].copy(), whole.width)
