"""Splitting a pass over all rows into tasks that only read shared arrays, and so may run anywhere."""

from typing import Final, NamedTuple

from index.building import InProcess, Shared, Workers
from index.users.rows import Rows

# Below this many entries, starting processes takes longer than the work.
SMALL: Final = 200_000
# A task has this many rows, or fewer if they would have more than this many neighbours between them.
TASK_ROWS: Final = 8192
TASK_EDGES: Final = 1 << 20


class SharedRows(NamedTuple):
    offsets: Shared
    entries: Shared
    width: int


def workers_for(entry_count: int, workers: Workers) -> Workers:
    return InProcess() if entry_count < SMALL else workers


def share(rows: Rows, workers: Workers) -> SharedRows:
    return SharedRows(workers.share(rows.offsets), workers.share(rows.entries), rows.width)


def received(shared: SharedRows) -> Rows:
    return Rows(shared.offsets.array(), shared.entries.array(), shared.width)


def ranges(count: int, k: int) -> list[tuple[int, int]]:
    size = max(min(TASK_ROWS, TASK_EDGES // k), 1)
    return [(start, min(start + size, count)) for start in range(0, count, size)]
