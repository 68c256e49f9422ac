"""The largest sums over some weighted rows: the inner loop of both the join and the vote."""

from typing import Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i32, i64
from numpy.typing import NDArray

from index.kernels.memory import writable
from index.kernels.sparse import fetch_scaled, keep_where
from index.users.rows import BEST_FIRST, COLUMN, Entries, Rows, read_only

# Sums are rounded up to the 24 bits of a float32, so that scores which look tied are ordered as ties.
ROUNDING: Final = 63
# Room for keys beyond twice the number wanted. Each time that it fills, the worse ones are dropped.
SPARE_KEYS: Final = 200


class Tally:
    """Use as `add`, any number of `strike`, then `take_best`, which leaves it blank again."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._sums = vec[i32]([0] * rows.width)
        self._terms = vec[i64]([0] * 1024)
        self._terms_array: Entries = writable(self._terms, np.int64)
        self._term_count: i64 = 0
        self._keys = vec[i64]([0] * 1024)
        self._keys_array: Entries = writable(self._keys, np.int64)

    def add(self, picks: Entries, depth: int, marks: NDArray[np.bool_] | None, wanted: bool) -> None:
        """Sum the picked rows, each cut to `depth` and scaled by its pick. With marks, only the wanted columns."""
        rows = self._rows
        count: i64 = fetch_scaled(rows.offsets, rows.entries, picks, depth, self._terms_array)
        if count > len(self._terms):
            self._terms = vec[i64]([0] * (count + count // 2))
            self._terms_array = writable(self._terms, np.int64)
            fetch_scaled(rows.offsets, rows.entries, picks, depth, self._terms_array)
        if marks is not None:
            count = keep_where(self._terms_array, count, read_only(marks), wanted)
        self._term_count = count
        terms, sums = self._terms, self._sums
        for at in range(count):
            term = terms[at]
            sums[term & COLUMN] += i32(term >> 32)

    def strike(self, column: i64) -> None:
        self._sums[column] = 0

    def distinct_columns(self) -> int:
        return len(np.unique(self._terms_array[: self._term_count] & COLUMN))

    def take_best(self, k: i64) -> Entries:
        """Up to k sums, best first, with ties by lower column. The next call overwrites them."""
        room = 2 * k + SPARE_KEYS
        if room > len(self._keys):
            self._keys = vec[i64]([0] * room)
            self._keys_array = writable(self._keys, np.int64)
        terms, sums, keys = self._terms, self._sums, self._keys
        worst: i64 = BEST_FIRST
        count: i64 = 0
        for at in range(self._term_count):
            column = terms[at] & COLUMN
            key = (((i64(sums[column]) + ROUNDING) & ~ROUNDING) << 32 | column) ^ BEST_FIRST
            sums[column] = 0
            keys[count] = key
            count += i64(key < worst)
            if count == room:
                self._keys_array[:count].partition(k - 1)
                count, worst = k, keys[k - 1]
        self._keys_array[:count].sort()
        if count > k:
            count = k
        for at in range(count):
            keys[at] ^= BEST_FIRST
        return self._keys_array[:count]
