"""Fetching and multiplying the sparse rows of index/users/rows.py, which describes their entries.

Most rows are a handful of entries, so a plain loop would spend its time mispredicting their ends. The two
intrinsics take a row in masked blocks instead. Nothing here checks bounds, and unsigned indices spare Numba's
test for negative ones.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types, uint64
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from index.kernels.caching import cached_njit
from index.kernels.memory import prefetch

FRACTION_BITS = 30
ONE = 1 << FRACTION_BITS
COLUMN = 0xFFFFFFFF

Int64s = NDArray[np.int64]

LANES = 8
# Rows are asked for this many before their turn.
AHEAD = 32
I32, I64 = ir.IntType(32), ir.IntType(64)
BLOCK = ir.VectorType(I64, LANES)


# Without Numba's allocator, a call doesn't allocate a reference count for each array.
_in_place = cached_njit(_nrt=False)


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _lanes(constant: int) -> Any:
    return ir.Constant(BLOCK, [constant] * LANES)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_lanes(0), value, I32(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(I32, LANES), None))


@contextmanager
def _blocks(builder: Any, address: Any, length: Any) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Loop over a row: each block's byte offset, mask, values and columns. Lanes past the end hold zero."""
    with cgutils.for_range_slice(builder, I64(0), length, I64(LANES)) as (at, _):
        mask = builder.icmp_signed(
            "<", ir.Constant(BLOCK, list(range(LANES))), _spread(builder, builder.sub(length, at))
        )
        offset = builder.mul(at, I64(8))
        pointer = builder.inttoptr(builder.add(address, offset), BLOCK.as_pointer())
        block = _call(builder, f"llvm.masked.load.v{LANES}i64.p0", BLOCK, pointer, I32(8), mask, _lanes(0))
        yield offset, mask, builder.lshr(block, _lanes(32)), builder.and_(block, _lanes(COLUMN))


@intrinsic
def _copy_scaled(_typing: Any, source: Any, length: Any, factor: Any, target: Any) -> Any:
    """Products round up, so that none is zero. Writes whole blocks, so the target needs LANES entries to spare."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        factors = builder.and_(_spread(builder, args[2]), _lanes(COLUMN))
        with _blocks(builder, args[0], args[1]) as (offset, _, values, columns):
            products = builder.lshr(builder.add(builder.mul(values, factors), _lanes(ONE - 1)), _lanes(FRACTION_BITS))
            pointer = builder.inttoptr(builder.add(args[3], offset), BLOCK.as_pointer())
            builder.store(builder.or_(builder.shl(products, _lanes(32)), columns), pointer, align=8)

    return types.void(types.int64, types.int64, types.int64, types.int64), emit


@intrinsic
def _dot(_typing: Any, row: Any, length: Any, dense: Any) -> Any:
    """Of a row with a dense int32 vector, with twice the fraction bits."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        total = cgutils.alloca_once_value(builder, _lanes(0))
        with _blocks(builder, args[0], args[1]) as (_, _, values, columns):
            others = _lanes(0)
            base = builder.inttoptr(args[2], I32.as_pointer())
            for lane in range(LANES):
                other = builder.load(builder.gep(base, [builder.extract_element(columns, I32(lane))]))
                others = builder.insert_element(others, builder.zext(other, I64), I32(lane))
            builder.store(builder.add(builder.load(total), builder.mul(values, others)), total)
        return _call(builder, f"llvm.vector.reduce.add.v{LANES}i64", I64, builder.load(total))

    return types.int64(types.int64, types.int64, types.int64), emit


@njit(inline="always")
def _span(offsets: Int64s, entries: Int64s, pick: int) -> tuple[int, int]:
    """The address and length of the row that a pick, an entry of some other row, names by its column."""
    start = offsets[uint64(pick & COLUMN)]
    return entries.ctypes.data + 8 * start, offsets[uint64((pick & COLUMN) + 1)] - start


@njit(inline="always")
def _cut(length: int, pick: int, reach: int) -> int:
    return min(length, ((pick >> 32) * reach >> FRACTION_BITS) + 1) if reach else length


@njit(inline="always")
def _prefetch_row(offsets: Int64s, entries: Int64s, picks: Int64s, slot: int) -> None:
    if slot < len(picks):
        address, length = _span(offsets, entries, picks[uint64(slot)])
        for line in range(4):
            prefetch(address + 8 * min(line * LANES, length - 1))


@_in_place
def fetch_scaled(offsets: Int64s, entries: Int64s, picks: Int64s, reach: int, out: Int64s) -> int:
    """Copy the picked rows, each times its pick's value and cut to that share of `reach` entries, unless that is 0.

    Returns how many entries that makes. If `out` lacks room for them and LANES more, none is copied.
    """
    count = 0
    for pick in picks:
        count += _cut(_span(offsets, entries, pick)[1], pick, reach)
    if count + LANES > len(out):
        return count
    for slot in range(AHEAD):
        _prefetch_row(offsets, entries, picks, slot)
    target = np.int64(out.ctypes.data)
    for slot, pick in enumerate(picks):
        _prefetch_row(offsets, entries, picks, slot + AHEAD)
        address, length = _span(offsets, entries, pick)
        length = _cut(length, pick, reach)
        _copy_scaled(address, length, pick >> 32, target)
        target += 8 * length
    return count


@_in_place
def multiply_rows(offsets: Int64s, entries: Int64s, vector: Int64s, dense: NDArray[np.int32], picks: Int64s) -> None:
    """Set each pick's value to the dot product of its row with `vector`. `dense` is scratch, all zero."""
    for pick in picks:
        prefetch(offsets.ctypes.data + 8 * (pick & COLUMN))
    for entry in vector:
        dense[uint64(entry & COLUMN)] = entry >> 32
    for slot in range(AHEAD):
        _prefetch_row(offsets, entries, picks, slot)
    for slot, pick in enumerate(picks):
        _prefetch_row(offsets, entries, picks, slot + AHEAD)
        address, length = _span(offsets, entries, pick)
        product = (_dot(address, length, dense.ctypes.data) + ONE - 1) >> FRACTION_BITS
        picks[slot] = product << 32 | pick & COLUMN
    for entry in vector:
        dense[uint64(entry & COLUMN)] = 0


@cached_njit()
def multiply_entries(left: Int64s, right: Int64s) -> Int64s:
    """Of two rows with the same columns."""
    products = np.empty(len(left), np.int64)
    for at in range(len(left)):
        products[at] = ((left[at] >> 32) * (right[at] >> 32) + ONE - 1) >> FRACTION_BITS << 32 | left[at] & COLUMN
    return products


@_in_place
def raise_to_shares(entries: Int64s, power: float, whole: float) -> None:
    """Raise the values to a power, and scale them to sum to `whole`."""
    largest = 1
    for entry in entries:
        largest = max(largest, entry >> 32)
    total = 1
    for at in range(len(entries)):
        raised = int(np.float32((entries[at] >> 32) / largest) ** np.float32(power) * ONE)
        entries[at] = raised << 32 | entries[at] & COLUMN
        total += raised
    scale = whole * ONE / total
    for at in range(len(entries)):
        entries[at] = (int((entries[at] >> 32) * scale) + 1) << 32 | entries[at] & COLUMN


@_in_place
def keep_where(entries: Int64s, count: int, marks: NDArray[np.bool_], wanted: bool) -> int:
    """Move to the front those of the first `count` entries whose column has the wanted mark; return how many."""
    kept = 0
    for at in range(count):
        entry = entries[at]
        entries[uint64(kept)] = entry
        kept += int(marks[uint64(entry & COLUMN)] == wanted)
    return kept
