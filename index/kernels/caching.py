"""Keeping compiled kernels on disk, and loading them without starting Numba's compiler."""

from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own first loads all that it needs to compile, which costs each process 0.25 s and 25 MB or more."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


class _AllocatingCache(_Cache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return super().load_overload(sig, target_context)


def cached_njit(**options: Any) -> Any:
    def declare(function: Any) -> Any:
        kernel = njit(**options)(function)
        # Where Numba finds no folder that it may write to, each process compiles for itself.
        with suppress(RuntimeError):
            kernel._cache = (_AllocatingCache if options.get("_nrt", True) else _Cache)(function)
        return kernel

    return declare
