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
from index.users.rows import BEST_FIRST, COLUMN, Rows, as_vec, columns_of

# A prefix longer than this grows by several dimensions a round, or recounting it would take quadratic time.
LONG_PREFIX: Final = 32


class Prefixes:
    """The prefixes of some vectors, and their lists, for any rho * K."""

    def __init__(self, vectors: Rows) -> None:
        self._sorted = vectors.best_first()
        self._offsets = as_vec(self._sorted.offsets)
        self._entries = as_vec(self._sorted.entries)
        self.whole_lists = vectors.transposed().best_first()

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

    def lists(self, candidates: int) -> Rows:
        """L: for each dimension, the vectors with it in their prefix, by descending value."""
        whole = self.whole_lists
        # An entry is in a prefix if it sorts no later than the prefix's last.
        last_keys = self._sorted.entries[self._sorted.offsets[:-1] + self.sizes(candidates) - 1] ^ BEST_FIRST
        dimensions = np.repeat(np.arange(whole.count), whole.lengths())
        keys = (whole.entries & ~COLUMN | dimensions) ^ BEST_FIRST
        return whole.select(keys <= last_keys[columns_of(whole.entries)])
