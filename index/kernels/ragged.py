"""Fetching rows of uneven length from one run of bytes."""

import numpy as np
from numpy.typing import NDArray

from index.kernels.caching import cached_njit
from index.kernels.memory import prefetch

AHEAD = 16


@cached_njit()
def join_rows(data: NDArray[np.uint8], offsets: NDArray[np.int64], rows: NDArray[np.int32]) -> NDArray[np.uint8]:
    """The bytes of the given rows, each followed by a zero byte. Row -1 is empty."""
    size = len(rows)
    for row in rows:
        if row >= 0:
            size += offsets[row + 1] - offsets[row]
    joined = np.empty(size, np.uint8)
    address = np.int64(data.ctypes.data)
    end = 0
    for slot in range(-AHEAD, len(rows)):
        if slot + AHEAD < len(rows) and rows[slot + AHEAD] >= 0:
            prefetch(address + offsets[rows[slot + AHEAD]])
        if slot < 0:
            continue
        if rows[slot] >= 0:
            for at in range(offsets[rows[slot]], offsets[rows[slot] + 1]):
                joined[np.uint64(end)] = data[np.uint64(at)]
                end += 1
        joined[end] = 0
        end += 1
    return joined
