"""The innermost loop: the keys of a group of codes, measured against one query.

A row's cost is weight * sum(x * x) - sum(x * q) + offset, with the two numbers from the head of the query's slot.
Taking rows in groups lets them share the adding up of each vector's lanes, which for a short row is most of the work.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from index.kernels.vectors.emitter import F32, I8, I16, I32, I64, Emitter
from index.kernels.vectors.layout import BYTE_BLOCK, NIBBLE_BLOCK, SLOT_HEADER

GROUP = 8
# Rows whose sums are kept in registers together.
TOGETHER = 4


def _add_bytes(emitter: Emitter, row: Any, query: Any, squares: Any, products: Any) -> None:
    """A block of int8, against a query of int16."""
    code = emitter.load(row, I8, BYTE_BLOCK)
    emitter.add_to(squares, emitter.word_pairs(code, code))
    emitter.add_to(products, emitter.word_pairs(code, emitter.load(query, I16, BYTE_BLOCK)))


def _add_nibbles(emitter: Emitter, row: Any, query: Any, squares: Any, products: Any) -> None:
    """A block of nibbles, against a query of int8. But for a constant, x * (x - 15) is (x - 7.5)^2."""
    packed, fifteen = emitter.load(row, I8, NIBBLE_BLOCK), emitter.spread(I8(15), NIBBLE_BLOCK)
    halves = emitter.ir.and_(packed, fifteen), emitter.ir.lshr(packed, emitter.spread(I8(4), NIBBLE_BLOCK))
    for number, half in enumerate(halves):
        target = emitter.load(emitter.at(query, I64(number), NIBBLE_BLOCK), I8, NIBBLE_BLOCK)
        emitter.add_byte_products_to(products, half, target)
        emitter.add_byte_products_to(squares, half, emitter.ir.sub(half, fifteen))


def _keep_keys(emitter: Emitter, costs: Any, listed: Any, count: Any, bound: Any, out: Any) -> Any:
    builder, longs = emitter.ir, ir.VectorType(I64, GROUP)
    nodes = builder.zext(emitter.load_first(listed, I32, GROUP, count), longs)
    ranks = builder.zext(emitter.sortable(costs), longs)
    keys = builder.or_(builder.shl(ranks, emitter.spread(I64(32), GROUP)), builder.add(nodes, nodes))
    wanted = builder.and_(builder.icmp_signed("<", keys, emitter.spread(bound, GROUP)), emitter.first(GROUP, count))
    packed = emitter.call(f"llvm.experimental.vector.compress.v{GROUP}i64", longs, keys, wanted, longs(ir.Undefined))
    builder.store(packed, builder.inttoptr(out, longs.as_pointer()), align=8)
    return emitter.count_true(wanted)


def _group_keys(block: int, add_block: Any) -> Any:
    @intrinsic
    def group_keys(
        _typing: Any, rows: Any, stride: Any, slot: Any, listed: Any, count: Any, ahead: Any, bound: Any, out: Any
    ) -> Any:
        """Write the keys below `bound` of up to a group of `count` listed nodes, and return how many.

        `out` needs room for a whole group. Meanwhile the rows `ahead` places further down the list are prefetched.
        """

        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            rows, stride, slot, listed, count, ahead, bound, out = args
            emitter, floats = Emitter(context, builder), ir.VectorType(F32, 16)
            weight, offset = (emitter.load_one(emitter.at(slot, I64(place), 4), F32) for place in (0, 1))
            query, last = builder.add(slot, I64(SLOT_HEADER)), builder.sub(count, I64(1))

            def row_at(place: Any) -> Any:
                node = builder.zext(emitter.load_one(emitter.at(listed, place, 4), I32), I64)
                return builder.add(rows, builder.mul(node, stride))

            costs = []
            for first in range(0, GROUP, TOGETHER):
                # A short group measures its last row again.
                places = [emitter.call("llvm.smin.i64", I64, I64(first + at), last) for at in range(TOGETHER)]
                starts = [(row_at(place), row_at(builder.add(place, ahead))) for place in places]
                sums = [(emitter.accumulator(I32, 16), emitter.accumulator(I32, 16)) for _ in places]
                with cgutils.for_range_slice(builder, I64(0), stride, I64(block)) as (done, _):
                    for (row, upcoming), pair in zip(starts, sums, strict=True):
                        emitter.prefetch(builder.add(upcoming, done))
                        add_block(emitter, builder.add(row, done), emitter.at(query, done, 2), *pair)
                for pair in sums:
                    # As floats, so that no dimension overflows the total.
                    squares, products = (builder.sitofp(builder.load(each), floats) for each in pair)
                    costs.append(builder.fsub(builder.fmul(squares, emitter.spread(weight, 16)), products))
            totals = builder.fadd(emitter.totals(costs), emitter.spread(offset, GROUP))
            return _keep_keys(emitter, totals, listed, count, bound, out)

        return types.int64(*[types.int64] * 8), emit

    return group_keys


byte_keys = _group_keys(BYTE_BLOCK, _add_bytes)
nibble_keys = _group_keys(NIBBLE_BLOCK, _add_nibbles)
