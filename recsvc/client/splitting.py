"""Where to cut a batch into calls."""

from typing import Any, Final

import numpy as np

# Under the 4 MiB that gRPC programs, such as a proxy on the way, take by default.
CALL_BYTES: Final = 3_500_000
# The tags and lengths around a row's fields.
_ROW_OVERHEAD: Final = 16


def cuts(sizes: Any, rows: int | None = None, allowed: Any = None) -> list[int]:
    """Bounds from 0 to the number of rows, for calls of at most CALL_BYTES and `rows` rows. No rows make one call.

    If `allowed` lists the rows at which a call may begin, a call grows as far as that demands.
    """
    ends = np.cumsum(np.asarray(sizes, np.int64) + _ROW_OVERHEAD)
    count = len(ends)
    if not count:
        return [0, 0]
    stops = np.append(np.arange(1, count) if allowed is None else allowed, count)
    bounds = [0]
    while (start := bounds[-1]) < count:
        fitting = int(np.searchsorted(ends, (ends[start - 1] if start else 0) + CALL_BYTES, "right"))
        fitting = min(fitting, start + (rows or count))
        first, last = np.searchsorted(stops, (start, fitting), "right")
        bounds.append(int(stops[max(first, last - 1)]))
    return bounds
