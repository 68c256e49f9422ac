"""How kernels are declared and called.

They take integers, most of them addresses. Such a call costs a fraction of one that unpacks arrays, a pointer is
indexed without a check for negative indices, and read-only and writable memory share one compilation.
"""

import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numba import from_dtype, njit, types
from numba.extending import intrinsic

from index.kernels.caching import cached_njit
from index.kernels.vectors import layout

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
# For functions that only kernels call. A helper is inlined; a subroutine is too big for that to pay.
helper: Any = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
subroutine: Any = njit(no_cpython_wrapper=True, **_OPTIONS)

_SOURCES_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))))


class Kernel:
    """A function that is compiled, or loaded from Numba's cache, when first needed."""

    def __init__(self, function: Any) -> None:
        # Numba's cache notices changes only to a function's own file, and files its entries under the function's name.
        function.__qualname__ += f"_{_SOURCES_CHECKSUM:08x}"
        self._function = function

    @cached_property
    def call(self) -> Callable[..., Any]:
        """The machine code itself. It skips Numba's dispatch, so arguments must have exactly the declared types."""
        hints = self._function.__annotations__
        arguments = tuple(_ARGUMENT_TYPES[hints[name]] for name in hints if name != "return")
        entry: Callable[..., Any] = cached_njit(**_OPTIONS)(self._function).compile(arguments)
        return entry


class Queries(np.ndarray[Any, Any]):
    """A C-contiguous float32 matrix."""


class Nodes(np.ndarray[Any, Any]):
    """A writable C-contiguous int32 matrix."""


class Scores(np.ndarray[Any, Any]):
    """A writable C-contiguous float32 matrix."""


# Arrays that change with every call go as they are, since their addresses are slow to get in Python.
_ARGUMENT_TYPES = {
    int: types.int64,
    Queries: types.Array(types.float32, 2, "C", readonly=True),
    Nodes: types.Array(types.int32, 2, "C"),
    Scores: types.Array(types.float32, 2, "C"),
}


def _viewer(kind: Any) -> Any:
    @intrinsic
    def view(_typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return builder.inttoptr(args[0], context.get_value_type(kind))

        return kind(types.int64), emit

    return view


int8s, uint8s, int16s, int32s, uint32s, int64s, float32s, float64s = (
    _viewer(types.CPointer(getattr(types, name)))
    for name in ("int8", "uint8", "int16", "int32", "uint32", "int64", "float32", "float64")
)
space_at, layer_at, codec_at, desk_at = (
    _viewer(from_dtype(record)) for record in (layout.SPACE, layout.LAYER, layout.CODEC, layout.DESK)
)
