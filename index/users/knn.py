"""A K-NN graph of unit vectors, joined in ranges of rows that may run anywhere."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from index.building import InProcess, Progress, Shared, Workers
from index.users.calibration import Plan
from index.users.join import Effort, Join
from index.users.rows import Entries, Rows, offsets_of

# Below this many entries, starting processes takes longer than the join.
SMALL: Final = 200_000
ROWS_PER_TASK: Final = 8192


def join_all(vectors: Rows, plan: Plan, k: int, workers: Workers, progress: Progress) -> Rows:
    """Each row's neighbours, best first. A row's result doesn't depend on how rows are split into tasks."""
    if len(vectors.entries) < SMALL or workers.jobs == 1:
        workers = InProcess()
    shared = [workers.share(a) for a in (vectors.offsets, vectors.entries, plan.lists.offsets, plan.lists.entries)]
    starts = range(0, vectors.count, ROWS_PER_TASK)
    tasks = [(shared, start, min(start + ROWS_PER_TASK, vectors.count), k, *plan.effort) for start in starts]
    lengths = np.zeros(vectors.count, np.int64)
    # Pages that are never written take no memory.
    entries = np.empty(vectors.count * min(k, vectors.count), np.int64)
    done = filled = 0
    for part_lengths, part in workers.map(join_range, tasks):
        lengths[done : done + len(part_lengths)] = part_lengths
        entries[filled : filled + len(part)] = part
        done += len(part_lengths)
        filled += len(part)
        progress("Finding neighbours", done, vectors.count)
    return Rows(offsets_of(lengths), entries[:filled], vectors.count)


def join_range(
    shared: list[Shared], start: int, stop: int, k: int, depth: int, shortlist: int
) -> tuple[NDArray[np.int64], Entries]:
    vector_offsets, vector_entries, list_offsets, list_entries = [handle.array() for handle in shared]
    vectors = Rows(vector_offsets, vector_entries, len(list_offsets) - 1)
    join = Join(vectors, Rows(list_offsets, list_entries, vectors.count))
    effort = Effort(depth, shortlist)
    found = [join.nearest(vectors.row(row), k, effort, row, None).copy() for row in range(start, stop)]
    return np.array([len(row) for row in found], np.int64), np.concatenate(found)
