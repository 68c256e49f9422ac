"""Made-up purchases with power-law item popularity and history lengths."""

import numpy as np

from index.users.histories import Histories

PURCHASES_PER_USER = 20
USERS_PER_ITEM = 10
YEAR = 365 * 86_400 * 10**6


def power_law_histories(users: int, seed: int = 0) -> Histories:
    """Item r is drawn in proportion to 1 / r, whoever buys: with no tastes, filtering has no clusters to help it."""
    rng = np.random.default_rng(seed)
    item_count = users // USERS_PER_ITEM
    activity = 1 + rng.pareto(2.0, users)
    popularity = 1 / np.arange(1, item_count + 1)
    wanted = users * PURCHASES_PER_USER
    pairs = np.zeros(0, np.int64)
    # Repeated pairs merge, so draw until enough are distinct.
    while missing := wanted - len(pairs):
        buyers = np.repeat(np.arange(users), rng.multinomial(missing, activity / activity.sum()))
        items = rng.permutation(
            np.repeat(np.arange(item_count), rng.multinomial(missing, popularity / popularity.sum()))
        )
        pairs = np.sort(np.concatenate((pairs, buyers * item_count + items)))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    offsets = np.searchsorted(pairs, np.arange(users + 1) * item_count)
    items = (pairs % item_count).astype(np.int32)
    return Histories(offsets, items, np.ones(wanted, np.float32), rng.integers(0, YEAR, wanted), item_count)
