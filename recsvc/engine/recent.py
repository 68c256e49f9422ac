"""A small cache of what was worked out for a filter."""

from collections.abc import Callable, Hashable
from typing import Final, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_KEPT: Final = 16


class Recent(Generic[K, V]):
    """`lru_cache` on a method would make a cycle, and keep a replaced generation mapped."""

    def __init__(self) -> None:
        self._fresh: dict[K, V] = {}
        self._aging: dict[K, V] = {}

    def get(self, key: K, make: Callable[[K], V]) -> V:
        value = self._fresh.get(key)
        if value is None:
            value = self._aging.get(key) or make(key)
            if len(self._fresh) >= _KEPT:
                self._aging, self._fresh = self._fresh, {}
            self._fresh[key] = value
        return value
