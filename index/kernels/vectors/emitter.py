"""Writing LLVM vector code, which becomes AVX-512, AVX2 or NEON on the machine that runs it."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

I8, I16, I32, I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
F32, F64 = ir.FloatType(), ir.DoubleType()


class Emitter:
    """Vector operations on top of an LLVM builder."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.ir = builder
        self._features = context.codegen().magic_tuple()[2].split(",")

    def at(self, address: Any, offset: Any, scale: int = 1) -> Any:
        return self.ir.add(address, self.ir.mul(offset, I64(scale)))

    def load(self, address: Any, element: Any, count: int) -> Any:
        return self.ir.load(self.ir.inttoptr(address, ir.VectorType(element, count).as_pointer()), align=1)

    def load_one(self, address: Any, element: Any) -> Any:
        return self.ir.load(self.ir.inttoptr(address, element.as_pointer()))

    def prefetch(self, address: Any) -> None:
        self.call("llvm.prefetch.p0", ir.VoidType(), self.ir.inttoptr(address, I8.as_pointer()), I32(0), I32(3), I32(1))

    def first(self, count: int, present: Any) -> Any:
        """`count` flags, of which the first `present` are set."""
        places = ir.Constant(ir.VectorType(I32, count), list(range(count)))
        return self.ir.icmp_signed("<", places, self.spread(self.ir.trunc(present, I32), count))

    def count_true(self, flags: Any) -> Any:
        return self.ir.ctpop(self.ir.zext(self.ir.bitcast(flags, ir.IntType(flags.type.count)), I64))

    def load_first(self, address: Any, element: Any, count: int, present: Any) -> Any:
        """Read only `present` elements; the others are zero."""
        kind = ir.VectorType(element, count)
        pointer = self.ir.inttoptr(address, kind.as_pointer())
        name = f"llvm.masked.load.v{count}{element.intrinsic_name}.p0"
        return self.call(name, kind, pointer, I32(1), self.first(count, present), ir.Constant(kind, None))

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
        total = self.call(f"llvm.fmuladd.v{left.type.count}f64", left.type, left, right, self.ir.load(accumulator))
        self.ir.store(total, accumulator)

    def word_pairs(self, left: Any, right: Any) -> Any:
        """Products of signed values, added in pairs. LLVM knows this shape as one instruction (pmaddwd)."""
        count = left.type.count
        wide = ir.VectorType(I32, count)
        products = self.ir.mul(self.ir.sext(left, wide), self.ir.sext(right, wide))
        return self.ir.add(*(self.take(products, range(first, count, 2)) for first in (0, 1)))

    def add_byte_products_to(self, accumulator: Any, nibbles: Any, signed: Any) -> None:
        """64 products into 16 sums. LLVM doesn't find x86's instructions for this by itself."""
        total = self.ir.load(accumulator)
        if "+avx512vnni" in self._features:
            total = self.call("llvm.x86.avx512.vpdpbusd.512", total.type, total, nibbles, signed)
        elif "+avx2" in self._features:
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

    def totals(self, vectors: list[Any]) -> Any:
        """The sum of each of 8 vectors of 16 floats. Pairs are folded into one, within 128 bits while that can be."""
        for pattern in ((0, 16, 1, 17), (2, 18, 3, 19)), ((0, 1, 16, 17), (2, 3, 18, 19)):
            halves = [[quarter + place for quarter in range(0, 16, 4) for place in half] for half in pattern]
            vectors = [self._fold(vectors[at], vectors[at + 1], halves) for at in range(0, len(vectors), 2)]
        quarters = ((0, 16, 4, 20), (8, 24, 12, 28))
        both = self._fold(
            vectors[0], vectors[1], [[at + place for at in half for place in range(4)] for half in quarters]
        )
        return self.ir.fadd(self.take(both, range(8)), self.take(both, range(8, 16)))

    def _fold(self, left: Any, right: Any, halves: list[list[int]]) -> Any:
        masks = (ir.Constant(ir.VectorType(I32, 16), half) for half in halves)
        return self.ir.fadd(*(self.ir.shuffle_vector(left, right, mask) for mask in masks))

    def sortable(self, floats: Any) -> Any:
        """Integers that sort as the float32 do."""
        count = floats.type.count
        bits = self.ir.bitcast(floats, ir.VectorType(I32, count))
        signs = self.ir.ashr(bits, self.spread(I32(31), count))
        return self.ir.xor(bits, self.ir.lshr(signs, self.spread(I32(1), count)))

    def half_to_float(self, bits: Any) -> Any:
        """By hand, since without F16C LLVM would call a library that Numba doesn't link."""
        count = bits.type.count
        wide = self.ir.shl(self.ir.sext(bits, ir.VectorType(I32, count)), self.spread(I32(13), count))
        tiny = self.ir.bitcast(self.ir.and_(wide, self.spread(I32(0x8FFFE000), count)), ir.VectorType(F32, count))
        return self.ir.fmul(tiny, self.spread(F32(2.0**112), count))
