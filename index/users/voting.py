"""From a user's neighbours to scores for items, for one user and for all of them."""

from collections.abc import Iterator
from typing import Any, Final, NamedTuple

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import NDArray

from index.building import Progress, Workers
from index.kernels.memory import writable
from index.kernels.sparse import multiply_entries, multiply_rows, raise_to_shares
from index.users.ranges import SharedRows, ranges, received, share
from index.users.rows import COLUMN, Entries, Ranked, Rows, read_only, rows_from
from index.users.settings import UserSettings
from index.users.tally import WHOLE, Tally

# Shared out over the person's items, so that a very long history reads only the closest companions of each.
COMPANION_BUDGET: Final = 100_000


class Circle:
    """The neighbours of one history or basket.

    A neighbour's say is their similarity to `focus`, the vector with each item weighted by its freshness, raised to
    a power. A circle's says add up to its `share`, and one person's shares to 1, so scores lie between 0 and 1.
    """

    def __init__(self, neighbors: Entries, vector: Entries, freshness: Entries, share: float = 1.0) -> None:
        self.neighbors = neighbors
        self.freshness = freshness
        self.focus: Entries = read_only(multiply_entries(vector, freshness))
        self.share = share


class Ballot:
    def __init__(self, vectors: Rows, votes: Rows, companions: Rows, settings: UserSettings) -> None:
        self._vectors = vectors
        self._power = settings.similarity_power
        self._boost = settings.companion_boost
        self._tally = Tally(votes)
        self._companions = Tally(companions)
        self._dense = np.zeros(vectors.width, np.int32)

    def best(self, circles: list[Circle], left_out: NDArray[Any], k: int, allowed: NDArray[np.bool_] | None) -> Entries:
        """Up to k items with their scores. `left_out` holds item numbers or entries."""
        self._count(circles, left_out, allowed)
        return self._tally.take_best(k).copy()

    def add_exposure(self, circle: Circle, totals: vec[i64]) -> None:
        self._count([circle], circle.focus, None)
        self._tally.take_squares(totals)

    def _count(self, circles: list[Circle], left_out: NDArray[Any], allowed: NDArray[np.bool_] | None) -> None:
        says = _joined([self._says(circle) for circle in circles])
        own = _joined([circle.freshness for circle in circles])
        struck: list[int] = left_out.tolist()
        self._tally.add(says, WHOLE, allowed, True)
        self._tally.boost(self._companions, own, COMPANION_BUDGET // (len(own) + 1) + 1, self._boost)
        for entry in struck:
            self._tally.strike(i64(entry) & COLUMN)

    def _says(self, circle: Circle) -> Entries:
        says = circle.neighbors.copy()
        multiply_rows(self._vectors.offsets, self._vectors.entries, circle.focus, self._dense, says)
        raise_to_shares(says, self._power, circle.share / (1 + self._boost))
        return says


class Electorate(NamedTuple):
    """What a pass over the users from `first_user` on needs besides the votes. Shared rows are those of all users."""

    vectors: SharedRows
    companions: SharedRows
    first_user: int
    neighbors: Rows
    freshness: Rows
    settings: UserSettings


def exposures(electorate: Electorate, votes: Rows, workers: Workers, progress: Progress) -> NDArray[np.int64]:
    """For each item, the sum of its squared scores over all users who have not bought it."""
    totals = np.zeros(votes.width, np.int64)
    done = 0
    for count, items, part in workers.map(expose_range, _tasks(electorate, votes, workers)):
        totals[items] += part
        done += count
        progress("weighing items", done, electorate.neighbors.count)
    return totals


def best_items(electorate: Electorate, votes: Rows, k: int, workers: Workers, progress: Progress) -> Ranked:
    """Each user's k best items among those that they have not bought, padded with -1, and their scores."""
    count = electorate.neighbors.count
    items, scores = np.empty((count, k), np.int32), np.empty((count, k), np.float32)
    done = 0
    for part in workers.map(vote_range, [(*task, k) for task in _tasks(electorate, votes, workers)]):
        items[done : done + part.count], scores[done : done + part.count] = part.padded(k)
        done += part.count
        progress("ranking items", done, count)
    return items, scores


def expose_range(part: Electorate, votes: SharedRows) -> tuple[int, NDArray[np.int64], NDArray[np.int64]]:
    ballot = _ballot(part, votes)
    totals = vec[i64]([0] * votes.width)
    for circle in _circles(part):
        # A crowd of one-item buyers all get the same scores, which would mark those items down for everyone.
        if len(circle.focus) > 1:
            ballot.add_exposure(circle, totals)
    array = writable(totals, np.int64)
    items = np.flatnonzero(array)
    return part.neighbors.count, items, array[items]


def vote_range(part: Electorate, votes: SharedRows, k: int) -> Rows:
    ballot = _ballot(part, votes)
    return rows_from([ballot.best([circle], circle.focus, k, None) for circle in _circles(part)], votes.width)


def _tasks(electorate: Electorate, votes: Rows, workers: Workers) -> Iterator[tuple[Electorate, SharedRows]]:
    """The graph is by far the largest array, so each task carries its own part and nobody is sent all of it."""
    shared_votes = share(votes, workers)
    for start, stop in ranges(electorate.neighbors.count, electorate.settings.neighbors):
        neighbors, freshness = electorate.neighbors.between(start, stop), electorate.freshness.between(start, stop)
        yield electorate._replace(first_user=start, neighbors=neighbors, freshness=freshness), shared_votes


def _circles(part: Electorate) -> Iterator[Circle]:
    vectors = received(part.vectors)
    for at in range(part.neighbors.count):
        yield Circle(part.neighbors.row(at), vectors.row(part.first_user + at), part.freshness.row(at))


def _ballot(part: Electorate, votes: SharedRows) -> Ballot:
    return Ballot(received(part.vectors), received(votes), received(part.companions), part.settings)


def _joined(parts: list[Entries]) -> Entries:
    return read_only(parts[0] if len(parts) == 1 else np.concatenate(parts))
