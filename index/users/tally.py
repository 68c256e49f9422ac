"""The largest sums over some weighted rows: the inner loop of both the join and the vote."""

from typing import Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i32, i64
from numpy.typing import NDArray

from index.kernels import sparse
from index.kernels.memory import writable
from index.users.rows import BEST_FIRST, COLUMN, Entries, Rows, read_only

LANES: Final[int] = sparse.LANES
# A reach that cuts no row short.
WHOLE: Final = 0
# Sums are rounded up to the 24 bits of a float32, so that scores which look tied are ordered as ties.
ROUNDING: Final = 63
# Room for keys, as a multiple of the number wanted and beyond it. Each time that it fills, the worse ones are dropped.
ROOM_FACTOR: Final = 8
SPARE_ROOM: Final = 200
# Squared sums lose this many bits, so that those of 100 million users still add up in an int64.
SQUARE_SHIFT: Final = 24


class Scratch:
    """One piece of memory, as a vec for compiled code and as an array for kernels."""

    def __init__(self, size: int) -> None:
        self.values = vec[i64]([0] * size)
        self.array: Entries = writable(self.values, np.int64)


class Tally:
    """Use as `add`, any number of `strike`, then one of the `take` methods, which leave it blank again.

    What they return is overwritten by the next use.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._sums = vec[i32]([0] * rows.width)
        self._terms = Scratch(1024)
        self._term_count: i64 = 0
        self._keys = Scratch(1024)

    def add(self, picks: Entries, reach: int, marks: NDArray[np.bool_] | None, wanted: bool) -> None:
        """Sum the rows that `picks` names, each times its pick's value and cut to that share of `reach` entries.

        With marks, only the columns that have the wanted mark count.
        """
        rows = self._rows
        count: i64 = sparse.fetch_scaled(rows.offsets, rows.entries, picks, reach, self._terms.array)
        if count + LANES > len(self._terms.values):
            self._terms = Scratch(2 * count)
            sparse.fetch_scaled(rows.offsets, rows.entries, picks, reach, self._terms.array)
        if marks is not None:
            count = sparse.keep_where(self._terms.array, count, read_only(marks), wanted)
        self._term_count = count
        terms, sums = self._terms.values, self._sums
        for at in range(count):
            term = terms[at]
            sums[term & COLUMN] += i32(term >> 32)

    def strike(self, column: i64) -> None:
        self._sums[column] = 0

    def distinct_columns(self) -> int:
        """Among those last added."""
        columns = np.sort(self._terms.array[: self._term_count].astype(np.int32))
        return int(np.count_nonzero(np.diff(columns, prepend=-1)))

    def take_unordered(self, k: i64) -> Entries:
        """The columns with the k largest sums, lower ones first among ties. Their values mean nothing."""
        room = ROOM_FACTOR * k + SPARE_ROOM
        if room > len(self._keys.values):
            self._keys = Scratch(room)
        terms, sums, keys = self._terms.values, self._sums, self._keys.values
        # A column's second term finds a sum of zero, whose key is no better than this.
        worst: i64 = BEST_FIRST
        count: i64 = 0
        for at in range(self._term_count):
            column = terms[at] & COLUMN
            key = _key(i64(sums[column]), column)
            sums[column] = 0
            keys[count] = key
            count += i64(key < worst)
            if count == room:
                self._keys.array[:count].partition(k - 1)
                count, worst = k, keys[k - 1]
        if count > k:
            self._keys.array[:count].partition(k - 1)
            count = k
        return self._keys.array[:count]

    def take_best(self, k: i64) -> Entries:
        """Up to k sums, best first, with ties by lower column."""
        return self._order(self.take_unordered(k), k)

    def best_of_revalued(self, taken: Entries, k: i64) -> Entries:
        """Like `take_best`, once the result of `take_unordered` has been given new values in place."""
        keys = self._keys.values
        for at in range(i64(len(taken))):
            keys[at] = _key(keys[at] >> 32, keys[at] & COLUMN)
        return self._order(taken, k)

    def take_squares(self, totals: vec[i64]) -> None:
        """Add each sum's square to its column's total."""
        terms, sums = self._terms.values, self._sums
        for at in range(self._term_count):
            column = terms[at] & COLUMN
            value = i64(sums[column])
            sums[column] = 0
            totals[column] += value * value >> SQUARE_SHIFT

    def _order(self, taken: Entries, k: i64) -> Entries:
        taken.sort()
        keys = self._keys.values
        count = min(i64(len(taken)), k)
        for at in range(count):
            keys[at] ^= BEST_FIRST
        return taken[:count]


def _key(value: i64, column: i64) -> i64:
    return (((value + ROUNDING) & ~ROUNDING) << 32 | column) ^ BEST_FIRST
