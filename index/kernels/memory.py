"""How kernels reach memory: prefetching, and the scratch vecs that they share with compiled code."""

import ctypes
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

I8, I32 = ir.IntType(8), ir.IntType(32)


@intrinsic
def prefetch(_typing: Any, address: Any) -> Any:
    """Ask for the cache line at an address, for reading. A bad address does no harm."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [I8.as_pointer(), I32, I32, I32])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [builder.inttoptr(args[0], I8.as_pointer()), I32(0), I32(3), I32(1)])

    return types.void(types.int64), emit


def writable(values: Any, dtype: DTypeLike) -> NDArray[Any]:
    """A vec's own memory as an array, which keeps the vec alive. Never resize the vec afterwards."""
    # A vec exports only a read-only buffer, so the array goes by address.
    view = np.frombuffer(values, dtype)
    memory: Any = (ctypes.c_byte * view.nbytes).from_address(view.ctypes.data)
    memory.owner = view
    return np.frombuffer(memory, dtype)
