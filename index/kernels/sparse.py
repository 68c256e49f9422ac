"""Fetching and multiplying the sparse rows of index/users/rows.py, which describes their entries.

Nothing here checks bounds. Unsigned indices spare Numba's test for negative ones.
"""

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

from index.kernels.memory import prefetch

FRACTION_BITS = 30
ONE = 1 << FRACTION_BITS
COLUMN = 0xFFFFFFFF

Int64s = NDArray[np.int64]


@njit(inline="always")
def _product(left: int, right: int) -> int:
    """Of two entries' values. Rounded up, so that it is never zero."""
    return ((left >> 32 & COLUMN) * (right >> 32 & COLUMN) + ONE - 1) >> FRACTION_BITS


@njit(cache=True)
def fetch_scaled(offsets: Int64s, entries: Int64s, picks: Int64s, depth: int, out: Int64s) -> int:
    """Copy the first `depth` entries of each picked row, times the pick's value, and return how many they are.

    A pick is an entry whose column names a row. If `out` is too short, nothing is copied.
    """
    base = np.int64(entries.ctypes.data)
    count = 0
    for pick in picks:
        row = uint64(pick & COLUMN)
        start, stop = offsets[row], offsets[row + uint64(1)]
        count += min(stop - start, depth)
        prefetch(base + 8 * start)
        prefetch(base + 8 * start + 64)
    if count > len(out):
        return count
    filled = uint64(0)
    for pick in picks:
        row = uint64(pick & COLUMN)
        start = uint64(offsets[row])
        length = uint64(min(offsets[row + uint64(1)] - offsets[row], depth))
        for at in range(length):
            entry = entries[start + at]
            out[filled + at] = _product(pick, entry) << 32 | entry & COLUMN
        filled += length
    return count


@njit(cache=True)
def multiply_rows(offsets: Int64s, entries: Int64s, vector: Int64s, dense: NDArray[np.int32], picks: Int64s) -> None:
    """Set each pick's value to the dot product of its row with `vector`. `dense` is scratch, all zero."""
    base = np.int64(entries.ctypes.data)
    for pick in picks:
        start = offsets[uint64(pick & COLUMN)]
        prefetch(base + 8 * start)
        prefetch(base + 8 * start + 64)
    for entry in vector:
        dense[uint64(entry & COLUMN)] = entry >> 32
    for slot in range(len(picks)):
        row = picks[slot] & COLUMN
        total = 0
        for at in range(uint64(offsets[uint64(row)]), uint64(offsets[uint64(row + 1)])):
            total += _product(entries[at], np.int64(dense[uint64(entries[at] & COLUMN)]) << 32)
        picks[slot] = total << 32 | row
    for entry in vector:
        dense[uint64(entry & COLUMN)] = 0


@njit(cache=True)
def keep_where(entries: Int64s, count: int, marks: NDArray[np.bool_], wanted: bool) -> int:
    """Move to the front those of the first `count` entries whose column has the wanted mark; return how many."""
    kept = 0
    for at in range(count):
        entry = entries[at]
        entries[uint64(kept)] = entry
        kept += int(marks[uint64(entry & COLUMN)] == wanted)
    return kept
