"""The largest sums over some weighted rows: the inner loop of both the join and the vote."""

from typing import Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i32, i64
from numpy.typing import NDArray

from index.kernels import sparse
from index.kernels.memory import writable
from index.kernels.sparse import fetch_scaled, keep_where
from index.users.rows import BEST_FIRST, COLUMN, Entries, Rows, read_only

LANES: Final[int] = sparse.LANES
# As in the kernels, but mypyc folds only a literal.
FRACTION_BITS: Final = 30
GAIN_BITS: Final = 20
# A reach that cuts no row short.
WHOLE: Final = 0
# Sums are rounded up to the 24 bits of a float32, so that scores which look tied are ordered as ties.
ROUNDING: Final = 63
# Squared sums lose this many bits, so that those of 100 million users still add up in an int64.
SQUARE_SHIFT: Final = 24


class Tally:
    """Use as `add`, any number of `boost` and `strike`, then one of the `take` methods, which leave it blank again.

    What they return is overwritten by the next use.
    """

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._sums = vec[i32]([0] * rows.width)
        self._blank = True
        self._term_count: i64 = 0
        # One piece of memory, as a vec for compiled code and as an array for kernels.
        self._terms = vec[i64]([0] * 1024)
        self._array: Entries = writable(self._terms, np.int64)

    def add(self, picks: Entries, reach: int, marks: NDArray[np.bool_] | None, wanted: bool) -> None:
        """Sum the rows that `picks` names, each times its pick's value and cut to that share of `reach` entries.

        With marks, only the columns that have the wanted mark count.
        """
        if not self._blank:
            # The last use was interrupted.
            self._sums = vec[i32]([0] * len(self._sums))
        self._blank = False
        count = self._fetch(picks, reach)
        if marks is not None:
            count = self._term_count = keep_where(self._array, count, read_only(marks), wanted)
        terms, sums = self._terms, self._sums
        for at in range(count):
            term = terms[at]
            sums[term & COLUMN] += i32(term >> 32)

    def boost(self, other: "Tally", picks: Entries, reach: int, gain: float) -> None:
        """Multiply each sum by 1 + gain * the largest term that its column has among `other`'s picked rows."""
        count = other._fetch(picks, reach)
        terms, largest, sums = other._terms, other._sums, self._sums
        for at in range(count):
            term = terms[at]
            largest[term & COLUMN] = i32(_larger(i64(largest[term & COLUMN]), term >> 32))
        factor = i64(gain * (1 << GAIN_BITS))
        for at in range(count):
            column = terms[at] & COLUMN
            value = i64(sums[column])
            sums[column] = i32(value + (value * (i64(largest[column]) * factor >> GAIN_BITS) >> FRACTION_BITS))
            largest[column] = 0

    def strike(self, column: i64) -> None:
        self._sums[column] = 0

    def distinct_columns(self) -> int:
        """Among those last added."""
        columns = np.sort(self._array[: self._term_count].astype(np.int32))
        return int(np.count_nonzero(np.diff(columns, prepend=-1)))

    def take_unordered(self, k: i64) -> Entries:
        """The columns with the k largest sums, lower ones first among ties. Their values mean nothing."""
        terms, sums = self._terms, self._sums
        count = self._term_count
        # Each term becomes its column's key. A column's later terms find a sum of zero, and so sort last.
        for at in range(count):
            column = terms[at] & COLUMN
            terms[at] = _key(i64(sums[column]), column)
            sums[column] = 0
        self._blank = True
        if count > k:
            self._array[:count].partition(k - 1)
            count = k
        kept: i64 = 0
        for at in range(count):
            key = terms[at]
            terms[kept] = key
            kept += i64(key < BEST_FIRST)
        return self._array[:kept]

    def take_best(self, k: i64) -> Entries:
        """Up to k sums, best first, with ties by lower column."""
        return self._order(self.take_unordered(k), k)

    def best_of_revalued(self, taken: Entries, k: i64) -> Entries:
        """Like `take_best`, once the result of `take_unordered` has been given new values in place."""
        keys = self._terms
        for at in range(i64(len(taken))):
            keys[at] = _key(keys[at] >> 32, keys[at] & COLUMN)
        return self._order(taken, k)

    def take_squares(self, totals: vec[i64]) -> None:
        """Add each sum's square to its column's total."""
        terms, sums = self._terms, self._sums
        for at in range(self._term_count):
            column = terms[at] & COLUMN
            value = i64(sums[column])
            sums[column] = 0
            totals[column] += value * value >> SQUARE_SHIFT
        self._blank = True

    def _fetch(self, picks: Entries, reach: int) -> i64:
        rows = self._rows
        count: i64 = fetch_scaled(rows.offsets, rows.entries, picks, reach, self._array)
        if count + LANES > len(self._terms):
            terms = vec[i64]([0] * (count + count // 4))
            self._array = writable(terms, np.int64)
            self._terms = terms
            fetch_scaled(rows.offsets, rows.entries, picks, reach, self._array)
        self._term_count = count
        return count

    def _order(self, taken: Entries, k: i64) -> Entries:
        taken.sort()
        keys = self._terms
        count = min(i64(len(taken)), k)
        for at in range(count):
            keys[at] ^= BEST_FIRST
        return taken[:count]


def _larger(left: i64, right: i64) -> i64:
    return left if left > right else right


def _key(value: i64, column: i64) -> i64:
    return (((value + ROUNDING) & ~ROUNDING) << 32 | column) ^ BEST_FIRST
