"""A built user graph, answering."""

import operator
import threading
from typing import Any, Final, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from index.building import Arrays, Facts, InProcess
from index.users.build import build
from index.users.histories import Histories, Profile
from index.users.join import EXACT, Effort, Join
from index.users.reasons import Reason, reasons
from index.users.rows import BEST_FIRST, Entries, Ranked, columns_of, stored_array, stored_rows, values_of
from index.users.settings import UserSettings
from index.users.voting import Ballot, Circle
from index.users.weights import Weights

Marks = NDArray[np.bool_]

# A basket has neighbours of its own. Beside a history, however long, they hold this share of the vote.
BASKET_SHARE: Final = 0.7
# A search on the spot is exact, where the graph is, only if that reads no more list entries than this.
EXACT_SEARCH_LIMIT: Final = 200_000
# Otherwise its reach and its shortlist are these multiples of K.
BOUNDED_REACH: Final = 30
BOUNDED_SHORTLIST: Final = 4


class UserGraph:
    """Safe across threads. `allowed` marks the items that may be returned, `absent` the users erased since the build.

    Results are best first, with ties by lower number.
    """

    def __init__(self, arrays: Arrays, facts: Facts) -> None:
        self.user_count: int = facts["users"]
        self.item_count: int = facts["items"]
        self.buyers: NDArray[np.int32] = stored_array(arrays, "buyers", np.int32, self.item_count)
        self.popular: NDArray[np.int32] = stored_array(arrays, "popular", np.int32)
        _check_numbers("popular item", self.popular, 0, self.item_count)
        self._ranked_ahead: int = facts["ranked_ahead"]
        shape = self.user_count, self._ranked_ahead
        self._best_items = stored_array(arrays, "best_items", np.int32, shape[0] * shape[1]).reshape(shape)
        self._best_scores = stored_array(arrays, "best_scores", np.float32, shape[0] * shape[1]).reshape(shape)
        _check_numbers("best item", self._best_items, -1, self.item_count)
        self._vectors = stored_rows(arrays, "vector", self.user_count, self.item_count)
        self._freshness = stored_rows(arrays, "freshness", self.user_count, self.item_count)
        if not np.array_equal(self._freshness.offsets, self._vectors.offsets):
            raise ValueError("the user graph's freshness and vector offsets differ")
        self._lists = stored_rows(arrays, "list", self.item_count, self.user_count)
        self._neighbors = stored_rows(arrays, "neighbor", self.user_count, self.user_count)
        votes = stored_rows(arrays, "vote", self.user_count, self.item_count)
        companions = stored_rows(arrays, "companion", self.item_count, self.item_count)
        self._settings = UserSettings(**facts["settings"])
        self._effort = Effort(facts["reach"], facts["shortlist"])
        if not 0 <= self._effort.reach < 1 << 32 or not 0 <= self._effort.shortlist <= self.user_count:
            raise ValueError("the user graph's reach or shortlist is out of range")
        self._weights = Weights(self._settings, self.buyers, facts["present"])
        # Compiled code holds the GIL anyway, so threads take turns with one set of scratch arrays.
        self._turn = threading.Lock()
        self._join = Join(self._vectors, self._lists)
        self._ballot = Ballot(self._vectors, votes, companions, self._settings)

    def bought(self, user: SupportsIndex) -> NDArray[np.int32]:
        return columns_of(self._vectors.row(self._user(user)))

    def popular_without(self, absent: Marks) -> NDArray[np.int32]:
        """Without the items that only absent users bought, which would tell what they bought."""
        theirs = columns_of(self._vectors.reordered(np.flatnonzero(absent)).entries)
        return self.popular[(np.bincount(theirs, minlength=self.item_count) < self.buyers)[self.popular]]

    def neighbors(self, who: SupportsIndex | Profile, absent: Marks | None = None) -> Ranked:
        """Users and their cosines: stored ones for a user's number, found on the spot for a profile."""
        found = _members(self._circles(who, absent))
        return columns_of(found), values_of(found)

    def recommend(
        self,
        users: NDArray[np.int32],
        k: int,
        allowed: Marks | None = None,
        absent: Marks | None = None,
        repeats: bool = False,
    ) -> Ranked:
        """A row of k items and one of scores for each stored user, padded with -1 and 0."""
        _check_marks("allowed", allowed, self.item_count)
        ranked_ahead = absent is None and not repeats
        if ranked_ahead and allowed is None and k <= self._ranked_ahead:
            rows = users.astype(np.uint32)
            return self._best_items.take(rows, 0)[:, :k], self._best_scores.take(rows, 0)[:, :k]
        items, scores = np.full((len(users), k), -1, np.int32), np.zeros((len(users), k), np.float32)
        for slot, user in enumerate(users.tolist()):
            found = self._from_ranked_ahead(self._user(user), k, allowed) if ranked_ahead else None
            if found is None:
                circle = self._stored_circle(user, absent)
                found = self._vote([circle], circle.focus[:0] if repeats else circle.focus, k, allowed)
            items[slot, : len(found[0])], scores[slot, : len(found[0])] = found
        return items, scores

    def recommend_for(
        self,
        profile: Profile,
        k: int,
        allowed: Marks | None = None,
        absent: Marks | None = None,
        repeats: bool = False,
    ) -> Ranked:
        """Up to k items and their scores, from neighbours found on the spot. The basket is always left out."""
        _check_marks("allowed", allowed, self.item_count)
        left_out = profile.basket if repeats else np.concatenate((profile.basket, profile.items))
        return self._vote(self._circles(profile, absent), left_out, k, allowed)

    def explain(
        self, who: SupportsIndex | Profile, items: NDArray[np.int32], absent: Marks | None = None
    ) -> list[Reason]:
        """For each item: how many neighbours bought it, and the person's own items that link them, strongest first."""
        circles = self._circles(who, absent)
        focus = np.concatenate([circle.focus for circle in circles])
        return reasons(self._vectors, columns_of(_members(circles)), focus, items.tolist())

    def _user(self, user: SupportsIndex) -> int:
        number = operator.index(user)
        if not 0 <= number < self.user_count:
            raise IndexError(f"user {number} is not in the graph")
        return number

    def _from_ranked_ahead(self, user: int, k: int, allowed: Marks | None) -> Ranked | None:
        """The answer, if the user's stored items hold enough allowed ones or are all that have a vote."""
        items = self._best_items[user]
        kept = np.flatnonzero(items >= 0 if allowed is None or not self.item_count else (items >= 0) & allowed[items])
        if len(kept) < k and items.item(-1) >= 0:
            return None
        return items[kept[:k]], self._best_scores[user][kept[:k]]

    def _stored_circle(self, user: SupportsIndex, absent: Marks | None) -> Circle:
        _check_marks("absent", absent, self.user_count)
        number = self._user(user)
        stored = self._neighbors.row(number)
        present = stored if absent is None else stored[~absent[columns_of(stored)]]
        return Circle(present, self._vectors.row(number), self._freshness.row(number))

    def _circles(self, who: SupportsIndex | Profile, absent: Marks | None) -> list[Circle]:
        if not isinstance(who, Profile):
            return [self._stored_circle(who, absent)]
        _check_marks("absent", absent, self.user_count)
        _check_numbers("profile's item", np.concatenate((who.items, who.basket)), 0, self.item_count)
        own = self._user(who.user) if who.user >= 0 else -1
        circles = []
        basket_share = 0.0
        if len(who.basket):
            vector, freshness = self._weights.basket(who)
            basket_share = BASKET_SHARE if len(who.items) else 1.0
            circles.append(Circle(self._search(vector, own, absent), vector, freshness, basket_share))
        if basket_share < 1:
            vector, freshness = self._weights.history(who)
            circles.append(Circle(self._search(vector, own, absent), vector, freshness, 1 - basket_share))
        return circles

    def _search(self, vector: Entries, own: int, absent: Marks | None) -> Entries:
        k, effort = self._settings.neighbors, self._effort
        if effort == EXACT:
            offsets, items = self._lists.offsets, columns_of(vector)
            if (offsets[items + 1] - offsets[items]).sum() > EXACT_SEARCH_LIMIT:
                effort = Effort(BOUNDED_REACH * k, BOUNDED_SHORTLIST * k)
        with self._turn:
            return self._join.nearest(vector, k, effort, own, absent)

    def _vote(self, circles: list[Circle], left_out: NDArray[Any], k: int, allowed: Marks | None) -> Ranked:
        with self._turn:
            voted = self._ballot.best(circles, left_out, max(k, 1), allowed)[:k]
        return columns_of(voted), values_of(voted)


def warm_up() -> None:
    """Compile, or load from Numba's cache, every kernel that serving needs."""
    items, quantities, times = np.array([0, 1, 0, 2], np.int32), np.ones(4, np.float32), np.zeros(4, np.int64)
    histories = Histories(np.array([0, 2, 4]), items, quantities, times, 3)
    graph = UserGraph(*build(histories, UserSettings(rho=2.0), InProcess()))
    profile = Profile(items[:1], quantities[:1], times[:1], items[:0])
    graph.recommend_for(profile, 1, np.ones(3, np.bool_), np.zeros(2, np.bool_))


def _members(circles: list[Circle]) -> Entries:
    """Best first. A user in two circles is listed once, with the higher similarity."""
    if len(circles) == 1:
        return circles[0].neighbors
    members = np.sort(np.concatenate([circle.neighbors for circle in circles]) ^ BEST_FIRST) ^ BEST_FIRST
    return members[np.sort(np.unique(columns_of(members), return_index=True)[1])]


def _check_numbers(name: str, numbers: NDArray[np.int32], lowest: int, count: int) -> None:
    if numbers.size and not lowest <= numbers.min() <= numbers.max() < count:
        raise ValueError(f"a {name} number is outside the user graph")


def _check_marks(name: str, marks: Marks | None, count: int) -> None:
    if marks is not None and len(marks) < count:
        raise ValueError(f"{name} has {len(marks)} marks, and the user graph needs {count}")
