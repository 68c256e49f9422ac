"""Keeping compiled kernels on disk."""

from typing import Any

from numba import njit


def cached_njit(**options: Any) -> Any:
    """Where Numba finds no folder that it may write to, each process compiles for itself."""

    def declare(function: Any) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:
            return njit(**options)(function)

    return declare
