"""Small shops for tests, and a plain dense model of what the user graph should say about them."""

import numpy as np

from index.building import InProcess
from index.users.build import build
from index.users.graph import UserGraph
from index.users.histories import NO_TIME, Histories, Profile
from index.users.settings import UserSettings

DAY = 86_400 * 10**6


def histories_of(baskets, item_count=None):
    """A basket lists items, or maps each to (quantity, time)."""
    baskets = [basket if isinstance(basket, dict) else dict.fromkeys(basket, (1, NO_TIME)) for basket in baskets]
    entries = [(item, *basket[item]) for basket in baskets for item in sorted(basket)]
    items, quantities, times = (np.array([e[at] for e in entries], kind) for at, kind in enumerate(("i4", "f4", "i8")))
    offsets = np.cumsum([0, *map(len, baskets)], dtype=np.int64)
    return Histories(offsets, items, quantities, times, item_count or int(items.max(initial=-1)) + 1)


def graph_of(baskets, item_count=None, **settings):
    arrays, facts = build(histories_of(baskets, item_count), UserSettings(**settings), InProcess())
    return UserGraph(arrays, facts)


def profile_of(history=(), basket=(), user=-1):
    own = histories_of([history])
    return Profile(own.items, own.quantities, own.times, np.array(basket, np.int32), user)


def random_baskets(users, items, seed=0, tastes=8, longest=12):
    """Each user buys mostly from their taste's own ordering of the items, at random times and quantities."""
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(items) for _ in range(tastes)]
    baskets = []
    for user in range(users):
        ranks = (items ** rng.random(rng.integers(2, longest + 1))).astype(int) - 1
        bought = orders[user % tastes][ranks].tolist()
        baskets.append({item: (int(rng.integers(1, 4)), int(rng.integers(100)) * DAY) for item in bought})
    return baskets


def recommended(graph, user, k=10, **options):
    items, _ = graph.recommend(np.array([user], np.int32), k, **options)
    return [item for item in items[0].tolist() if item >= 0]


def unit(matrix):
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-30)


class DenseModel:
    """The formulas of docs/user-graph.md at their defaults, written out on dense matrices."""

    def __init__(self, baskets, item_count):
        self.settings = settings = UserSettings()
        strengths, ranks = np.zeros((2, len(baskets), item_count))
        for user, basket in enumerate(baskets):
            for item, (quantity, time) in basket.items():
                strengths[user, item] = quantity / (quantity + 1)
                ranks[user, item] = sum(other > time for _, other in basket.values())
        ranks += 1
        self.bought = strengths > 0
        self.buyers = np.maximum(self.bought.sum(0), 1)
        self.vectors = unit(strengths * self.buyers**-settings.item_damping)
        self.freshness = self.bought * ranks**-settings.recency
        lengths = self.bought.sum(1, keepdims=True)
        trust = lengths / (lengths + 3) * lengths**-settings.length_damping
        self.votes = strengths * trust * ranks ** (-0.4 * settings.recency)
        self.cosines = self.vectors @ self.vectors.T
        np.fill_diagonal(self.cosines, 0)

    def scores(self):
        """With every user who shares an item as a neighbour."""
        says = (self.vectors * self.freshness @ self.vectors.T) ** self.settings.similarity_power * (self.cosines > 0)
        plain = says / np.maximum(says.sum(1, keepdims=True), 1e-30) @ self.votes * ~self.bought
        together = unit(self.bought.T) @ unit(self.bought.T).T
        closest = (self.freshness[:, :, None] * together).max(1)
        plain *= (1 + self.settings.companion_boost * closest) / (1 + self.settings.companion_boost)
        exposures = (plain**2 * (self.bought.sum(1, keepdims=True) > 1)).sum(0) / self.buyers
        exposures += 0.1 * exposures[self.bought.any(0)].mean()
        factors = self.buyers**-self.settings.popularity_damping * exposures**-self.settings.exposure_damping
        return plain * factors / factors[self.bought.any(0)].max()
