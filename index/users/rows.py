"""Sparse rows of values between 0 and 1: vectors, inverted lists, votes and the graph itself.

An entry is one int64, `value << 32 | column`, with the value in fixed point. A short row is thus one fetch, and
sums are integers, which come out the same in any order.
"""

from collections.abc import Mapping
from typing import Any, Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import NDArray

from index.building import Arrays
from index.kernels import sparse
from index.kernels.memory import writable

Entries = NDArray[np.int64]
# Numbers and their scores, side by side.
Ranked = tuple[NDArray[np.int32], NDArray[np.float32]]

ONE: Final[int] = sparse.ONE
# As in the kernels, but mypyc folds only a literal.
COLUMN: Final = 0xFFFFFFFF
# An entry with these bits flipped is a key: keys ascend from the largest value, with ties by lower column.
BEST_FIRST: Final = 0x7FFFFFFF << 32
# Arrays that may be huge are checked in pieces, to need little memory.
PIECE: Final = 1 << 16


def pack(columns: NDArray[Any], values: NDArray[Any]) -> Entries:
    entries: Entries = np.maximum(np.rint(values * ONE), 1).astype(np.int64)
    entries <<= 32
    entries |= columns
    return entries


def columns_of(entries: Entries) -> NDArray[np.int32]:
    return entries.astype(np.int32)


def values_of(entries: Entries) -> NDArray[np.float32]:
    values = (entries >> 32).astype(np.float32)
    values *= 1 / ONE
    # Rounding up can carry a sum just past 1.
    return np.minimum(values, 1, out=values)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles a kernel again for a writable array, so inputs always reach it read-only."""
    view = array.view()
    view.setflags(write=False)
    return view


def offsets_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners_of(offsets: NDArray[np.int64]) -> NDArray[np.int32]:
    """The row of each entry."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def as_vec(array: NDArray[Any]) -> vec[i64]:
    values = vec[i64]([0] * len(array))
    writable(values, np.int64)[:] = array
    return values


class Rows:
    """Row r is `entries[offsets[r]:offsets[r + 1]]`; its columns are below `width`."""

    def __init__(self, offsets: NDArray[np.int64], entries: Entries, width: int) -> None:
        self.offsets: NDArray[np.int64] = read_only(offsets)
        self.entries: Entries = read_only(entries)
        self.width = width
        self.count = len(offsets) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Rows, (self.offsets, self.entries, self.width)

    def row(self, number: int) -> Entries:
        return self.entries[self.offsets.item(number) : self.offsets.item(number + 1)]

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def between(self, start: int, stop: int) -> "Rows":
        offsets = self.offsets[start : stop + 1]
        return Rows(offsets - offsets[0], self.entries[offsets[0] : offsets[-1]], self.width)

    def reordered(self, order: NDArray[Any]) -> "Rows":
        lengths = self.lengths()[order]
        offsets = offsets_of(lengths)
        places = np.arange(offsets[-1]) + np.repeat(self.offsets[order] - offsets[:-1], lengths)
        return Rows(offsets, self.entries[places], self.width)

    def only(self, kept: NDArray[np.bool_]) -> "Rows":
        """With all rows emptied but those marked in `kept`."""
        lengths = self.lengths()
        return Rows(offsets_of(lengths * kept), self.entries[np.repeat(kept, lengths)], self.width)

    def best_first(self) -> "Rows":
        """Each row sorted by descending value, with ties by lower column."""
        keys = self.entries ^ BEST_FIRST
        offsets = as_vec(self.offsets)
        for row in range(self.count):
            if offsets[row + 1] - offsets[row] > 1:
                keys[offsets[row] : offsets[row + 1]].sort()
        keys ^= BEST_FIRST
        return Rows(self.offsets, keys, self.width)

    def transposed(self) -> "Rows":
        offsets = offsets_of(np.bincount(columns_of(self.entries), minlength=self.width))
        free, starts, source = as_vec(offsets), as_vec(self.offsets), as_vec(self.entries)
        target = vec[i64]([0] * len(source))
        for row in range(i64(self.count)):
            for at in range(starts[row], starts[row + 1]):
                column = source[at] & COLUMN
                target[free[column]] = source[at] - column + row
                free[column] += 1
        return Rows(offsets, writable(target, np.int64), self.count)

    def padded(self, length: int) -> Ranked:
        """Columns and values as two matrices, filled out with -1 and 0. No row may be longer than `length`."""
        filled = np.arange(length) < self.lengths()[:, None]
        columns, values = np.full(filled.shape, -1, np.int32), np.zeros(filled.shape, np.float32)
        columns[filled] = columns_of(self.entries)
        values[filled] = values_of(self.entries)
        return columns, values

    def named(self, name: str) -> Arrays:
        return {f"{name}_offsets": self.offsets, f"{name}_entries": self.entries}


def rows_from(parts: list[Entries], width: int) -> Rows:
    return Rows(offsets_of(np.array([len(part) for part in parts])), np.concatenate(parts), width)


def unit_rows(offsets: NDArray[np.int64], columns: NDArray[Any], values: NDArray[Any], width: int) -> Rows:
    """Rows of positive values, scaled to length 1."""
    owners = owners_of(offsets)
    norms = np.sqrt(np.bincount(owners, np.square(values, dtype=np.float64)))
    return Rows(offsets, pack(columns, values / norms[owners]), width)


def stored_array(arrays: Mapping[str, NDArray[Any]], name: str, dtype: Any, length: int | None = None) -> NDArray[Any]:
    array = arrays.get(name)
    if array is None or array.dtype != dtype or array.ndim != 1 or length not in (None, len(array)):
        raise ValueError(f"the user graph's {name} array is missing or has the wrong shape")
    return array


def stored_rows(arrays: Mapping[str, NDArray[Any]], name: str, count: int, width: int) -> Rows:
    """The rows that `Rows.named` gave, checked so that no kernel can stray outside them."""
    offsets = stored_array(arrays, f"{name}_offsets", np.int64, count + 1)
    entries = stored_array(arrays, f"{name}_entries", np.int64)
    if offsets[0] != 0 or offsets[-1] != len(entries) or (offsets[1:] < offsets[:-1]).any():
        raise ValueError(f"the user graph's {name} offsets are out of order")
    for start in range(0, len(entries), PIECE):
        piece = entries[start : start + PIECE]
        if piece.min() < 0 or piece.astype(np.uint32).max() >= width:
            raise ValueError(f"the user graph's {name} entries point outside it")
    return Rows(offsets, entries, width)
