"""The inner loops, as portable LLVM vector code that becomes AVX-512, AVX2 or NEON on the machine that runs it.

Each sum is taken in a fixed order, so the same row and query give the same bits from every caller.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from index.kernels.vectors.layout import BYTE_BLOCK, NIBBLE_BLOCK, PROJECTION_BLOCK

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()
DOUBLES = 16
FLOOR_BLOCK = 32
KEY_BLOCK = 16


class _Emitter:
    """Vector operations on top of an LLVM builder."""

    def __init__(self, builder: Any) -> None:
        self.ir = builder

    def at(self, address: Any, offset: Any, scale: int = 1) -> Any:
        return self.ir.add(address, self.ir.mul(offset, I64(scale)))

    def load(self, address: Any, element: Any, count: int) -> Any:
        return self.ir.load(self.ir.inttoptr(address, ir.VectorType(element, count).as_pointer()), align=1)

    def load_first(self, address: Any, element: Any, count: int, present: Any) -> Any:
        """Read only `present` elements; the others are zero."""
        kind = ir.VectorType(element, count)
        places = ir.Constant(ir.VectorType(I32, count), list(range(count)))
        mask = self.ir.icmp_signed("<", places, self.spread(self.ir.trunc(present, I32), count))
        pointer = self.ir.inttoptr(address, kind.as_pointer())
        name = f"llvm.masked.load.v{count}{element.intrinsic_name}.p0"
        return self.call(name, kind, pointer, I32(1), mask, ir.Constant(kind, None))

    def call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in args])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, kind, name), args)

    def take(self, vector: Any, places: Any) -> Any:
        return self.ir.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(I32, len(places)), list(places)))

    def spread(self, value: Any, count: int) -> Any:
        single = self.ir.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, I32(0))
        return self.take(single, [0] * count)

    def accumulator(self, element: Any, count: int) -> Any:
        return cgutils.alloca_once_value(self.ir, ir.Constant(ir.VectorType(element, count), None))

    def add_to(self, accumulator: Any, value: Any) -> None:
        self.ir.store(self.ir.add(self.ir.load(accumulator), value), accumulator)

    def add_product_to(self, accumulator: Any, left: Any, right: Any) -> None:
        total = self.call(f"llvm.fmuladd.v{DOUBLES}f64", left.type, left, right, self.ir.load(accumulator))
        self.ir.store(total, accumulator)

    def word_pairs(self, left: Any, right: Any) -> Any:
        """Products of signed values, added in pairs. LLVM knows this shape as one instruction (pmaddwd)."""
        count = left.type.count
        wide = ir.VectorType(I32, count)
        products = self.ir.mul(self.ir.sext(left, wide), self.ir.sext(right, wide))
        return self.ir.add(*(self.take(products, range(first, count, 2)) for first in (0, 1)))

    def add_byte_products_to(self, accumulator: Any, nibbles: Any, signed: Any, features: list[str]) -> None:
        """64 products into 16 sums. LLVM doesn't find x86's instructions for this by itself."""
        total = self.ir.load(accumulator)
        if "+avx512vnni" in features:
            total = self.call("llvm.x86.avx512.vpdpbusd.512", total.type, total, nibbles, signed)
        elif "+avx2" in features:
            halves = [
                self.call(
                    "llvm.x86.avx2.pmadd.ub.sw",
                    ir.VectorType(I16, 16),
                    self.take(nibbles, half),
                    self.take(signed, half),
                )
                for half in (range(32), range(32, 64))
            ]
            pairs = self.ir.shuffle_vector(*halves, ir.Constant(ir.VectorType(I32, 32), list(range(32))))
            total = self.ir.add(total, self.word_pairs(pairs, self.spread(I16(1), 32)))
        else:
            products = self.ir.mul(*(self.ir.sext(side, ir.VectorType(I32, 64)) for side in (nibbles, signed)))
            total = self.call("llvm.vector.partial.reduce.add.v16i32.v64i32", total.type, total, products)
        self.ir.store(total, accumulator)

    def total(self, vector: Any) -> Any:
        while (count := vector.type.count) > 1:
            vector = self.ir.fadd(self.take(vector, range(count // 2)), self.take(vector, range(count // 2, count)))
        return self.ir.extract_element(vector, I32(0))

    def weighed(self, squares: Any, products: Any, weight: Any) -> Any:
        """weight * squares - products, as floats, so that no dimension overflows the sum."""
        squares, products = (self.ir.sitofp(self.ir.load(sums), ir.VectorType(F32, 16)) for sums in (squares, products))
        return self.total(self.ir.fsub(self.ir.fmul(squares, self.spread(weight, 16)), products))

    def half_to_float(self, bits: Any) -> Any:
        """By hand, since without F16C LLVM would call a library that Numba doesn't link."""
        count = bits.type.count
        wide = self.ir.shl(self.ir.sext(bits, ir.VectorType(I32, count)), self.spread(I32(13), count))
        tiny = self.ir.bitcast(self.ir.and_(wide, self.spread(I32(0x8FFFE000), count)), ir.VectorType(F32, count))
        return self.ir.fmul(tiny, self.spread(F32(2.0**112), count))


@intrinsic
def byte_cost(_typing: Any, row: Any, query: Any, stride: Any, weight: Any) -> Any:
    """weight * sum(x * x) - sum(x * q), for a row of int8 and a query of int16."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = _Emitter(builder)
        squares, products = emitter.accumulator(I32, 16), emitter.accumulator(I32, 16)
        with cgutils.for_range_slice(builder, I64(0), args[2], I64(BYTE_BLOCK)) as (offset, _):
            code = emitter.load(emitter.at(args[0], offset), I8, BYTE_BLOCK)
            emitter.add_to(squares, emitter.word_pairs(code, code))
            target = emitter.load(emitter.at(args[1], offset, 2), I16, BYTE_BLOCK)
            emitter.add_to(products, emitter.word_pairs(code, target))
        return emitter.weighed(squares, products, args[3])

    return types.float32(types.int64, types.int64, types.int64, types.float32), emit


@intrinsic
def nibble_cost(_typing: Any, row: Any, query: Any, stride: Any, weight: Any) -> Any:
    """weight * sum(x * (x - 15)) - sum(x * q), for a row of nibbles and a query of int8.

    But for a constant, x * (x - 15) is the square of x's distance from the middle of its range.
    """

    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter, features = _Emitter(builder), context.codegen().magic_tuple()[2].split(",")
        squares, products = emitter.accumulator(I32, 16), emitter.accumulator(I32, 16)
        fifteen, four = (emitter.spread(I8(value), NIBBLE_BLOCK) for value in (15, 4))
        with cgutils.for_range_slice(builder, I64(0), args[2], I64(NIBBLE_BLOCK)) as (offset, _):
            packed = emitter.load(emitter.at(args[0], offset), I8, NIBBLE_BLOCK)
            halves = builder.and_(packed, fifteen), builder.lshr(packed, four)
            start = emitter.at(args[1], offset, 2)
            for half, skip in zip(halves, (0, NIBBLE_BLOCK), strict=True):
                target = emitter.load(builder.add(start, I64(skip)), I8, NIBBLE_BLOCK)
                emitter.add_byte_products_to(products, half, target, features)
                emitter.add_byte_products_to(squares, half, builder.sub(half, fifteen), features)
        return emitter.weighed(squares, products, args[3])

    return types.float32(types.int64, types.int64, types.int64, types.float32), emit


@intrinsic
def project_block(_typing: Any, matrix: Any, values: Any, pairs: Any, out: Any) -> Any:
    """A block of float32 outputs from `pairs` pairs of int16 inputs. The matrix is int8 [pair, output, 2]."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        emitter = _Emitter(builder)
        sums = [emitter.accumulator(I32, 16) for _ in range(PROJECTION_BLOCK // 16)]
        with cgutils.for_range(builder, args[2]) as loop:
            pair = builder.extract_element(emitter.load(emitter.at(args[1], loop.index, 4), I32, 1), I32(0))
            inputs = builder.bitcast(emitter.spread(pair, 16), ir.VectorType(I16, 32))
            start = emitter.at(args[0], loop.index, 2 * PROJECTION_BLOCK)
            for part, total in enumerate(sums):
                weights = emitter.load(builder.add(start, I64(32 * part)), I8, 32)
                emitter.add_to(total, emitter.word_pairs(weights, inputs))
        kind = ir.VectorType(F32, 16)
        for part, total in enumerate(sums):
            place = builder.inttoptr(builder.add(args[3], I64(64 * part)), kind.as_pointer())
            builder.store(builder.sitofp(builder.load(total), kind), place, align=1)

    return types.void(types.int64, types.int64, types.int64, types.int64), emit


def _exact_sums(element: Any, size: int, widen: Any) -> Any:
    @intrinsic
    def exact_sums(_typing: Any, row: Any, query: Any, dimension: Any, from_query: Any) -> Any:
        """(sum((x - q)^2), 0) if `from_query`, else (sum(x * x), sum(x * q)). The query is zero-padded float64."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            emitter = _Emitter(builder)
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
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = _Emitter(builder)
        return builder.extract_element(emitter.half_to_float(emitter.spread(args[0], 1)), I32(0))

    return types.float32(types.int16), emit


@intrinsic
def any_at_most(_typing: Any, values: Any, limit: Any) -> Any:
    """Of a block of float32."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = _Emitter(builder)
        block, limits = emitter.load(args[0], F32, FLOOR_BLOCK), emitter.spread(args[1], FLOOR_BLOCK)
        flags = builder.fcmp_unordered("<=", block, limits)
        return emitter.call(f"llvm.vector.reduce.or.v{FLOOR_BLOCK}i1", ir.IntType(1), flags)

    return types.boolean(types.int64, types.float32), emit


@intrinsic
def count_below(_typing: Any, keys: Any, key: Any) -> Any:
    """Of a block of int64."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        emitter = _Emitter(builder)
        flags = builder.icmp_signed("<", emitter.load(args[0], I64, KEY_BLOCK), emitter.spread(args[1], KEY_BLOCK))
        return builder.ctpop(builder.zext(builder.bitcast(flags, ir.IntType(KEY_BLOCK)), I64))

    return types.int64(types.int64, types.int64), emit


@intrinsic
def sortable(_typing: Any, cost: Any) -> Any:
    """An integer that sorts as the float32 does."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], I32)
        return builder.sext(builder.xor(bits, builder.lshr(builder.ashr(bits, I32(31)), I32(1))), I64)

    return types.int64(types.float32), emit
