"""Columns of strings that need no Python object per row, so that workers can share them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from index.building import Arrays
from index.kernels.ragged import join_rows
from recsvc.model.batches import TEXT


def nested(**parts: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for prefix, arrays in parts.items() for name, array in arrays.items()}


def under(arrays: Arrays, prefix: str) -> Arrays:
    """One of the parts that `nested` joined."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(prefix + ".")}


def group_offsets(groups: NDArray[Any], count: int) -> NDArray[np.int64]:
    """Where each of `count` groups starts and ends, once rows are sorted by group."""
    return np.concatenate(([0], np.cumsum(np.bincount(groups, minlength=count))))


def fingerprints(ids: Sequence[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, ids)), np.uint64, len(ids))


class Strings:
    """Arrow's layout. The empty string stands for a missing one, and a column of only those takes no room."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._data = arrays["data"]
        self._offsets = arrays["offsets"]
        # Indexing a memoryview is several times quicker than indexing an array.
        self._data_view, self._offsets_view = self._data.data, self._offsets.data

    @classmethod
    def of(cls, column: Any) -> Self:
        filled = column.fill_null("") if column.null_count else column
        whole = filled.combine_chunks() if isinstance(filled, pa.ChunkedArray) else filled
        _, offsets, data = whole.buffers()
        bounds = np.frombuffer(offsets or b"", np.int64)[whole.offset : whole.offset + len(whole) + 1]
        if not len(whole) or bounds[0] == bounds[-1]:
            return cls({"data": np.frombuffer(b"", np.uint8), "offsets": np.frombuffer(bytes(8), np.int64)})
        arrays = {"data": np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]], "offsets": bounds - bounds[0]}
        for array in arrays.values():
            # As stored ones are, so that one compiled kernel serves both.
            array.flags.writeable = False
        return cls(arrays)

    def arrays(self) -> Arrays:
        return self._arrays

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def get(self, row: int) -> str | None:
        if not self._data_view:
            return None
        return str(self._data_view[self._offsets_view[row] : self._offsets_view[row + 1]], "utf-8") or None

    def arrow(self) -> pa.Array:
        return pa.LargeStringArray.from_buffers(len(self), pa.py_buffer(self._offsets), pa.py_buffer(self._data))

    def arrow_at(self, rows: NDArray[Any]) -> pa.Array:
        """With nulls for missing strings."""
        if not len(self):
            return pa.nulls(len(rows), TEXT)
        present = self._offsets[rows + 1] > self._offsets[rows]
        return pc.take(self.arrow(), pa.array(rows, mask=~present))


class Ids(Strings):
    """Distinct strings, none of them empty, with a hash table from string to row."""

    def arrays(self) -> Arrays:
        starts, rows = self._buckets
        return self._arrays | {"bucket_starts": np.asarray(starts), "bucket_rows": np.asarray(rows)}

    @cached_property
    def _buckets(self) -> tuple[memoryview, memoryview]:
        if "bucket_rows" in self._arrays:
            return self._arrays["bucket_starts"].data, self._arrays["bucket_rows"].data
        count = len(self) // 2 + 1
        keys = self.arrow().cast(pa.large_binary()).to_numpy(zero_copy_only=False)
        buckets = np.fromiter(map(crc32, keys), np.int64, len(keys)) % count
        return group_offsets(buckets, count).astype(np.int32).data, np.argsort(buckets).astype(np.int32).data

    def find(self, text: str) -> int:
        """Its row, or -1."""
        key = text.encode()
        starts, rows = self._buckets
        bucket = crc32(key) % (len(starts) - 1)
        offsets = self._offsets_view
        for row in rows[starts[bucket] : starts[bucket + 1]]:
            if self._data_view[offsets[row] : offsets[row + 1]] == key:
                return row
        return -1

    def find_all(self, texts: Sequence[str]) -> NDArray[np.int32]:
        if not len(self):
            return np.full(len(texts), -1, np.int32)
        return np.fromiter(map(self.find, texts), np.int32, len(texts))

    def take(self, rows: NDArray[np.int32]) -> list[str]:
        """The strings of a flat array of rows; "" for -1. One decode and one split beat a decode per row."""
        texts = str(join_rows(self._data, self._offsets, rows).data, "utf-8").split("\0")
        texts.pop()
        return texts

    def all(self) -> list[str]:
        return self.take(np.arange(len(self), dtype=np.int32))

    def shared_with(self, other: "Ids") -> tuple[NDArray[Any], NDArray[Any]]:
        """The rows here and the rows there of the strings that both hold."""
        if len(self) > len(other):
            theirs, ours = other.shared_with(self)
            return ours, theirs
        found = other.find_all(self.all())
        ours = np.flatnonzero(found >= 0)
        return ours, found[ours]
