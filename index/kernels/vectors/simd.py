"""Vector loops that Numba would not write by itself.

Each sum is taken in a fixed order, so the same row and query give the same bits from every caller.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from index.kernels.vectors.emitter import F32, F64, I8, I16, I32, I64, Emitter
from index.kernels.vectors.layout import PROJECTION_BLOCK

DOUBLES = 16
FLOOR_BLOCK = 32
KEY_BLOCK = 16


@intrinsic
def project_block(_typing: Any, matrix: Any, values: Any, pairs: Any, out: Any) -> Any:
    """A block of float32 outputs from an even number of pairs of int16 inputs. The matrix is int8 [pair, output, 2]."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        emitter = Emitter(context, builder)
        # Even and odd pairs have their own sums, so that no addition waits for the one before.
        sums = [[emitter.accumulator(I32, 16) for _ in range(PROJECTION_BLOCK // 16)] for _ in range(2)]
        with cgutils.for_range_slice(builder, I64(0), args[2], I64(2)) as (even, _):
            for index, totals in zip((even, builder.add(even, I64(1))), sums, strict=True):
                pair = emitter.load_one(emitter.at(args[1], index, 4), I32)
                inputs = builder.bitcast(emitter.spread(pair, 16), ir.VectorType(I16, 32))
                start = emitter.at(args[0], index, 2 * PROJECTION_BLOCK)
                for part, total in enumerate(totals):
                    weights = emitter.load(builder.add(start, I64(32 * part)), I8, 32)
                    emitter.add_to(total, emitter.word_pairs(weights, inputs))
        kind = ir.VectorType(F32, 16)
        for part, halves in enumerate(zip(*sums, strict=True)):
            place = builder.inttoptr(builder.add(args[3], I64(64 * part)), kind.as_pointer())
            builder.store(builder.sitofp(builder.add(*map(builder.load, halves)), kind), place, align=1)

    return types.void(types.int64, types.int64, types.int64, types.int64), emit


def _exact_sums(element: Any, size: int, widen: Any) -> Any:
    @intrinsic
    def exact_sums(_typing: Any, row: Any, query: Any, dimension: Any, from_query: Any) -> Any:
        """(sum((x - q)^2), 0) if `from_query`, else (sum(x * x), sum(x * q)). The query is zero-padded float64."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            emitter = Emitter(context, builder)
            squares, products = emitter.accumulator(F64, DOUBLES), emitter.accumulator(F64, DOUBLES)

            def add(values: Any, offset: Any, gaps: bool) -> None:
                values = widen(emitter, values, ir.VectorType(F64, DOUBLES))
                target = emitter.load(emitter.at(args[1], offset, 8), F64, DOUBLES)
                if gaps:
                    values = builder.fsub(values, target)
                else:
                    emitter.add_product_to(products, values, target)
                emitter.add_product_to(squares, values, values)

            whole = builder.and_(args[2], I64(-DOUBLES))
            with builder.if_else(args[3]) as branches:
                for branch, gaps in zip(branches, (True, False), strict=True):
                    with branch:
                        with cgutils.for_range_slice(builder, I64(0), whole, I64(DOUBLES)) as (offset, _):
                            add(emitter.load(emitter.at(args[0], offset, size), element, DOUBLES), offset, gaps)
                        with builder.if_then(builder.icmp_signed("<", whole, args[2])):
                            rest = builder.sub(args[2], whole)
                            add(
                                emitter.load_first(emitter.at(args[0], whole, size), element, DOUBLES, rest),
                                whole,
                                gaps,
                            )
            totals = [emitter.total(builder.load(sums)) for sums in (squares, products)]
            return context.make_tuple(builder, signature.return_type, totals)

        return types.UniTuple(types.float64, 2)(types.int64, types.int64, types.int64, types.boolean), emit

    return exact_sums


float32_sums = _exact_sums(F32, 4, lambda emitter, values, kind: emitter.ir.fpext(values, kind))
float16_sums = _exact_sums(I16, 2, lambda emitter, values, kind: emitter.ir.fpext(emitter.half_to_float(values), kind))
uint8_sums = _exact_sums(I8, 1, lambda emitter, values, kind: emitter.ir.uitofp(values, kind))
int8_sums = _exact_sums(I8, 1, lambda emitter, values, kind: emitter.ir.sitofp(values, kind))


@intrinsic
def from_half(_typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = Emitter(context, builder)
        return builder.extract_element(emitter.half_to_float(emitter.spread(args[0], 1)), I32(0))

    return types.float32(types.int16), emit


@intrinsic
def any_at_most(_typing: Any, values: Any, limit: Any) -> Any:
    """Of a block of float32."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = Emitter(context, builder)
        block, limits = emitter.load(args[0], F32, FLOOR_BLOCK), emitter.spread(args[1], FLOOR_BLOCK)
        flags = builder.fcmp_unordered("<=", block, limits)
        return emitter.call(f"llvm.vector.reduce.or.v{FLOOR_BLOCK}i1", ir.IntType(1), flags)

    return types.boolean(types.int64, types.float32), emit


@intrinsic
def count_below(_typing: Any, keys: Any, key: Any) -> Any:
    """Of a block of int64."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = Emitter(context, builder)
        flags = builder.icmp_signed("<", emitter.load(args[0], I64, KEY_BLOCK), emitter.spread(args[1], KEY_BLOCK))
        return emitter.count_true(flags)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def sortable(_typing: Any, cost: Any) -> Any:
    """An integer that sorts as the float32 does."""

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = Emitter(context, builder)
        return builder.sext(builder.extract_element(emitter.sortable(emitter.spread(args[0], 1)), I32(0)), I64)

    return types.int64(types.float32), emit
