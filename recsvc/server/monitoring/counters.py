"""A worker's counters, in memory that the supervisor shares. They outlive the worker, and its successor goes on.

An increment takes no lock: only one process writes, and CPython does not switch threads inside `values[i] += n`.
"""

import ctypes
import multiprocessing
from bisect import bisect_left
from typing import Final, get_args

from grpc import StatusCode

from recsvc.model.results import Source
from recsvc.wire.methods import METHODS

LATENCY_BOUNDS: Final = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
METHOD_NAMES: Final = (*(method.name for method in METHODS), "ServerReflectionInfo")
SOURCES: Final[tuple[Source, ...]] = get_args(Source)

# Where each counter of a method stands in its row.
_RECEIVED: Final = 0
_SECONDS: Final = 1
_CODES: Final = 2
_BUCKETS: Final = _CODES + len(StatusCode)
_ROW: Final = _BUCKETS + len(LATENCY_BOUNDS) + 1


class MethodCounters:
    def __init__(self, values: "memoryview[float]") -> None:
        self._values = values

    def count_received(self) -> None:
        self._values[_RECEIVED] += 1

    def count_handled(self, code: int, seconds: float) -> None:
        values = self._values
        values[_CODES + code] += 1
        values[_BUCKETS + bisect_left(LATENCY_BOUNDS, seconds)] += 1
        values[_SECONDS] += seconds

    def received(self) -> float:
        return self._values[_RECEIVED]

    def handled(self, code: StatusCode) -> float:
        return self._values[_CODES + int(code.value[0])]

    def seconds(self) -> float:
        return self._values[_SECONDS]

    def buckets(self) -> list[float]:
        """Calls per latency bound, and last those beyond all bounds."""
        return list(self._values[_BUCKETS:])


class Counters:
    def __init__(self) -> None:
        self._shared = multiprocessing.RawArray(ctypes.c_double, len(METHOD_NAMES) * _ROW + len(SOURCES))

    def method(self, name: str) -> MethodCounters:
        start = METHOD_NAMES.index(name) * _ROW
        return MethodCounters(self._values()[start : start + _ROW])

    def sources(self) -> "memoryview[float]":
        """Recommended items, in the order of SOURCES."""
        return self._values()[-len(SOURCES) :]

    def _values(self) -> "memoryview[float]":
        return memoryview(self._shared).cast("B").cast("d")
