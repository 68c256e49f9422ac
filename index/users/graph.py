"""A built user graph, answering."""

import operator
import threading
from typing import Final, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from index.building import Arrays, Facts, InProcess
from index.users.build import build
from index.users.histories import Histories, Profile
from index.users.join import Effort, Join
from index.users.rows import WHOLE, Entries, columns_of, pack, read_only, stored_array, stored_rows, values_of
from index.users.settings import UserSettings
from index.users.tally import Tally
from index.users.weights import Weights

Marks = NDArray[np.bool_]
Ranked = tuple[NDArray[np.int32], NDArray[np.float32]]

# A search on the spot reads about this many list entries at most.
SEARCH_BUDGET: Final = 200_000
LINKS_SHOWN: Final = 3


class UserGraph:
    """Safe across threads. `allowed` marks the items that may be returned, `absent` the users erased since the build.

    Results are best first, with ties by lower number.
    """

    def __init__(self, arrays: Arrays, facts: Facts) -> None:
        self.user_count: int = facts["users"]
        self.item_count: int = facts["items"]
        self.buyers: NDArray[np.int32] = stored_array(arrays, "buyers", np.int32, self.item_count)
        self.popular: NDArray[np.int32] = stored_array(arrays, "popular", np.int32)
        _check_numbers("popular item", self.popular, self.item_count)
        self._vectors = stored_rows(arrays, "vector", self.user_count, self.item_count)
        self._lists = stored_rows(arrays, "list", self.item_count, self.user_count)
        self._neighbors = stored_rows(arrays, "neighbor", self.user_count, self.user_count)
        self._settings = UserSettings(**facts["settings"])
        self._effort = Effort(facts["depth"], facts["shortlist"])
        self._weights = Weights(self._settings, self.buyers, facts["present"])
        # Compiled code holds the GIL anyway, so threads take turns with one set of scratch arrays.
        self._turn = threading.Lock()
        self._join = Join(self._vectors, self._lists)
        self._tally = Tally(stored_rows(arrays, "vote", self.user_count, self.item_count))

    def bought(self, user: SupportsIndex) -> NDArray[np.int32]:
        return columns_of(self._vectors.row(self._user(user)))

    def neighbors(self, who: SupportsIndex | Profile, absent: Marks | None = None) -> Ranked:
        """Users and their cosines: stored ones for a user's number, found on the spot for a profile."""
        found = self._neighbors_of(who, absent)
        return columns_of(found), np.minimum(values_of(found), 1)

    def recommend(
        self,
        users: NDArray[np.int32],
        k: int,
        allowed: Marks | None = None,
        absent: Marks | None = None,
        repeats: bool = False,
    ) -> Ranked:
        """A row of k items and one of scores for each stored user, padded with -1 and 0."""
        best = np.full((len(users), k), 0xFFFFFFFF, np.int64)
        for slot, user in enumerate(users.tolist()):
            left_out = [] if repeats else self.bought(user).tolist()
            voted = self._vote(self._neighbors_of(user, absent), k, allowed, left_out)
            best[slot, : len(voted)] = voted
        return columns_of(best), values_of(best)

    def recommend_for(
        self,
        profile: Profile,
        k: int,
        allowed: Marks | None = None,
        absent: Marks | None = None,
        repeats: bool = False,
    ) -> Ranked:
        left_out = profile.basket.tolist() + ([] if repeats else profile.items.tolist())
        voted = self._vote(self._neighbors_of(profile, absent), k, allowed, left_out)
        return columns_of(voted), values_of(voted)

    def explain(
        self, who: SupportsIndex | Profile, items: NDArray[np.int32], absent: Marks | None = None
    ) -> list[tuple[int, list[int]]]:
        """For each item: how many neighbours bought it, and the person's own items that link them, strongest first."""
        vector = self._vector_of(who)
        own = dict(zip(columns_of(vector).tolist(), values_of(vector).tolist(), strict=True))
        counts = dict.fromkeys(items.tolist(), 0)
        links: dict[int, dict[int, float]] = {item: {} for item in counts}
        for neighbor in columns_of(self._neighbors_of(who, absent)).tolist():
            row = self._vectors.row(neighbor)
            theirs = list(zip(columns_of(row).tolist(), values_of(row).tolist(), strict=True))
            shared = [(item, own[item] * value) for item, value in theirs if item in own]
            for item, _ in theirs:
                if item in counts:
                    counts[item] += 1
                    for link, strength in shared:
                        if link != item:
                            links[item][link] = links[item].get(link, 0.0) + strength
        return [(counts[item], _strongest(links[item])) for item in items.tolist()]

    def _user(self, user: SupportsIndex) -> int:
        number = operator.index(user)
        if not 0 <= number < self.user_count:
            raise ValueError(f"user {number} is not in the graph")
        return number

    def _vector_of(self, who: SupportsIndex | Profile) -> Entries:
        if not isinstance(who, Profile):
            return self._vectors.row(self._user(who))
        _check_numbers("item", who.items, self.item_count)
        _check_numbers("basket item", who.basket, self.item_count)
        return self._weights.profile_vector(who)

    def _neighbors_of(self, who: SupportsIndex | Profile, absent: Marks | None) -> Entries:
        _check_marks("absent", absent, self.user_count)
        if not isinstance(who, Profile):
            stored = self._neighbors.row(self._user(who))
            return stored if absent is None else stored[~absent[columns_of(stored)]]
        vector = self._vector_of(who)
        k = self._settings.neighbors
        effort = self._effort
        items = columns_of(vector)
        lengths = np.minimum(self._lists.offsets[items + 1] - self._lists.offsets[items], effort.depth)
        if lengths.sum() > SEARCH_BUDGET:
            effort = Effort(SEARCH_BUDGET // len(items) + 1, max(effort.shortlist, 2 * k))
        with self._turn:
            return self._join.nearest(vector, k, effort, who.user, absent).copy()

    def _vote(self, neighbors: Entries, k: int, allowed: Marks | None, left_out: list[int]) -> Entries:
        _check_marks("allowed", allowed, self.item_count)
        if k < 1:
            return neighbors[:0]
        says = values_of(neighbors).astype(np.float64) ** self._settings.similarity_power
        picks = read_only(pack(columns_of(neighbors), says / says.sum()))
        with self._turn:
            self._tally.add(picks, WHOLE, allowed, True)
            for item in left_out:
                self._tally.strike(item)
            return self._tally.take_best(k).copy()


def warm_up() -> None:
    """Compile, or load from Numba's cache, every kernel that serving needs."""
    items, quantities, times = np.array([0, 1, 0, 2], np.int32), np.ones(4, np.float32), np.zeros(4, np.int64)
    histories = Histories(np.array([0, 2, 4]), items, quantities, times, 3)
    graph = UserGraph(*build(histories, UserSettings(rho=2.0), InProcess()))
    profile = Profile(items[:1], quantities[:1], times[:1], items[:0])
    graph.recommend_for(profile, 1, np.ones(3, np.bool_), np.zeros(2, np.bool_))


def _strongest(strengths: dict[int, float]) -> list[int]:
    return sorted(strengths, key=lambda item: (-strengths[item], item))[:LINKS_SHOWN]


def _check_numbers(name: str, numbers: NDArray[np.int32], count: int) -> None:
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
        raise ValueError(f"a number given as {name} is outside the user graph")


def _check_marks(name: str, marks: Marks | None, count: int) -> None:
    if marks is not None and len(marks) < count:
        raise ValueError(f"{name} has {len(marks)} marks, and the user graph needs {count}")
