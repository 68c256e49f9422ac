"""Ranked lists against held-out items."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.users.histories import Histories
from index.users.rows import owners_of


class Marks(NamedTuple):
    """One value, or one row, for each user."""

    hits: NDArray[np.bool_]
    # The share of the user's held-out items that their list holds.
    recall: NDArray[np.float64]
    # Hits discounted by log2(1 + rank), as a share of what the best possible list would get.
    ndcg: NDArray[np.float64]


def mark(lists: NDArray[Any], users: NDArray[np.int32], held_out: Histories) -> Marks:
    """`lists` has a row of items, padded with -1, for each of `users`, who must all have held-out items."""
    width = np.int64(held_out.item_count)
    truth = owners_of(held_out.offsets) * width + held_out.items
    guesses = users[:, None] * width + lists
    hits = (truth.take(np.searchsorted(truth, guesses), mode="clip") == guesses) & (lists >= 0)
    counts = np.diff(held_out.offsets)[users]
    k = lists.shape[1]
    discounts = 1 / np.log2(np.arange(2, k + 2))
    return Marks(hits, hits.sum(axis=1) / counts, hits @ discounts / np.cumsum(discounts)[np.minimum(counts, k) - 1])
