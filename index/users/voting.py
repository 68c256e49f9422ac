"""From a user's neighbours to scores for items, for one user and for all of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import NDArray

from index.building import Progress, Workers
from index.kernels.memory import writable
from index.kernels.sparse import multiply_rows, raise_to_shares
from index.users.ranges import SharedRows, ranges, received, share, stacked
from index.users.rows import COLUMN, Entries, Rows, read_only, rows_from
from index.users.tally import WHOLE, Tally


class Circle:
    """The neighbours of one history or basket.

    A neighbour's say is their similarity to `focus`, the vector with its latest purchases stressed, raised to a
    power. A circle's says add up to its `share`, and one person's shares to 1, so scores lie between 0 and 1.
    """

    def __init__(self, neighbors: Entries, focus: Entries, share: float = 1.0) -> None:
        self.neighbors = neighbors
        self.focus = focus
        self.share = share


class Ballot:
    def __init__(self, vectors: Rows, votes: Rows, power: float) -> None:
        self._vectors = vectors
        self._power = power
        self._tally = Tally(votes)
        self._dense = np.zeros(vectors.width, np.int32)

    def best(self, circles: list[Circle], left_out: NDArray[Any], k: int, allowed: NDArray[np.bool_] | None) -> Entries:
        """Up to k items with their scores. `left_out` holds item numbers or entries."""
        self._count(circles, left_out, allowed)
        return self._tally.take_best(k).copy()

    def add_exposure(self, circle: Circle, totals: vec[i64]) -> None:
        self._count([circle], circle.focus, None)
        self._tally.take_squares(totals)

    def _count(self, circles: list[Circle], left_out: NDArray[Any], allowed: NDArray[np.bool_] | None) -> None:
        says = [self._says(circle) for circle in circles]
        struck: list[int] = left_out.tolist()
        self._tally.add(read_only(says[0] if len(says) == 1 else np.concatenate(says)), WHOLE, allowed, True)
        for entry in struck:
            self._tally.strike(i64(entry) & COLUMN)

    def _says(self, circle: Circle) -> Entries:
        says = circle.neighbors.copy()
        multiply_rows(self._vectors.offsets, self._vectors.entries, circle.focus, self._dense, says)
        raise_to_shares(says, self._power, circle.share)
        return says


class Electorate(NamedTuple):
    """What a pass over all users needs besides the votes."""

    vectors: SharedRows
    neighbors: Rows
    focuses: Rows
    power: float


def exposures(electorate: Electorate, votes: Rows, workers: Workers, progress: Progress) -> NDArray[np.int64]:
    """For each item, the sum of its squared scores over all users who have not bought it."""
    totals = np.zeros(votes.width, np.int64)
    done = 0
    for count, items, part in workers.map(expose_range, _tasks(electorate, votes, workers)):
        totals[items] += part
        done += count
        progress("Weighing items", done, electorate.neighbors.count)
    return totals


def best_items(electorate: Electorate, votes: Rows, k: int, workers: Workers, progress: Progress) -> Rows:
    """Each user's k best items among those that they have not bought."""
    parts = workers.map(vote_range, [(*task, k) for task in _tasks(electorate, votes, workers)])
    return stacked(parts, electorate.neighbors.count, k, votes.width, "Ranking items", progress)


def expose_range(part: Electorate, votes: SharedRows) -> tuple[int, NDArray[np.int64], NDArray[np.int64]]:
    ballot = Ballot(received(part.vectors), received(votes), part.power)
    totals = vec[i64]([0] * votes.width)
    for user in range(part.neighbors.count):
        focus = part.focuses.row(user)
        # A crowd of one-item buyers all get the same scores, which would mark those items down for everyone.
        if len(focus) > 1:
            ballot.add_exposure(Circle(part.neighbors.row(user), focus), totals)
    array = writable(totals, np.int64)
    items = np.flatnonzero(array)
    return part.neighbors.count, items, array[items]


def vote_range(part: Electorate, votes: SharedRows, k: int) -> Rows:
    ballot = Ballot(received(part.vectors), received(votes), part.power)
    found = []
    for user in range(part.neighbors.count):
        focus = part.focuses.row(user)
        found.append(ballot.best([Circle(part.neighbors.row(user), focus)], focus, k, None))
    return rows_from(found, votes.width)


def _tasks(electorate: Electorate, votes: Rows, workers: Workers) -> Iterator[tuple[Electorate, SharedRows]]:
    """The graph is by far the largest array, so each task carries its own part and nobody is sent all of it."""
    vectors, neighbors, focuses, power = electorate
    shared_votes = share(votes, workers)
    for start, stop in ranges(neighbors.count, len(neighbors.entries) // max(neighbors.count, 1) + 1):
        yield Electorate(vectors, neighbors.between(start, stop), focuses.between(start, stop), power), shared_votes
