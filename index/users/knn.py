"""The K-NN graph of some unit vectors. A row's result doesn't depend on which task computes it."""

from typing import NamedTuple

import numpy as np

from index.building import Progress, Workers
from index.users.calibration import Calibration, Plan
from index.users.join import Effort, Join
from index.users.ranges import SharedRows, ranges, received, share
from index.users.rows import Rows, rows_from, unit_rows


class KnnGraph(NamedTuple):
    # Each row's neighbours, best first, with their cosines.
    neighbors: Rows
    plan: Plan
    scan_rate: float


def build_knn(
    vectors: Rows,
    candidates: Rows,
    k: int,
    target_recall: float,
    rho: float | None,
    workers: Workers,
    progress: Progress,
) -> KnnGraph:
    """`candidates` is `vectors`, with those rows emptied that may be nobody's neighbour."""
    progress("choosing rho", 0, 1)
    plan, scan_rate = _calibrate(Calibration(vectors, candidates, k), target_recall, rho)
    progress("choosing rho", 1, 1)
    return KnnGraph(join_all(vectors, plan, k, workers, "finding neighbours", progress), plan, scan_rate)


def join_all(vectors: Rows, plan: Plan, k: int, workers: Workers, stage: str, progress: Progress) -> Rows:
    shared = share(vectors, workers), share(plan.lists, workers)
    tasks = [(*shared, start, stop, k, plan.effort) for start, stop in ranges(vectors.count, k)]
    count = vectors.count
    # Each part is let go once copied, so the graph is never held twice. Pages that are never written take no memory.
    offsets, entries = np.zeros(count + 1, np.int64), np.empty(count * min(k, count), np.int64)
    done = 0
    for part in workers.map(join_range, tasks):
        offsets[done : done + part.count + 1] = offsets[done] + part.offsets
        entries[offsets[done] : offsets[done + part.count]] = part.entries
        done += part.count
        progress(stage, done, count)
    return Rows(offsets, entries[: offsets[-1]], count)


def join_range(shared_vectors: SharedRows, lists: SharedRows, start: int, stop: int, k: int, effort: Effort) -> Rows:
    vectors = received(shared_vectors)
    join = Join(vectors, received(lists))
    return rows_from(
        [join.nearest(vectors.row(row), k, effort, row, None) for row in range(start, stop)], vectors.count
    )


def warm_up() -> None:
    """Compile, or load from Numba's cache, the kernels of the join."""
    one = unit_rows(np.arange(2), np.zeros(1, np.int32), np.ones(1), 1)
    Join(one, one).nearest(one.row(0), 1, Effort(1, 1), -1, None)


def _calibrate(calibration: Calibration, target_recall: float, rho: float | None) -> tuple[Plan, float]:
    plan = calibration.choose(target_recall, rho)
    return plan, calibration.scan_rate(plan)
