"""Splitting histories into what a recommender is told and what it should guess."""

import numpy as np
from numpy.typing import NDArray

from index.users.histories import Histories
from index.users.rows import owners_of


def latest(histories: Histories, share: float) -> NDArray[np.bool_]:
    """Marks that share of each user's items, latest first: at least one, but never all.

    Equal or missing times are ordered at random, the same way on every run.
    """
    owners = owners_of(histories.offsets)
    lengths = np.diff(histories.offsets)
    wanted = np.minimum(np.maximum(np.rint(share * lengths), 1), lengths - 1)
    order = np.lexsort((np.random.default_rng(0).random(len(owners)), histories.times, owners))
    held = np.empty(len(owners), np.bool_)
    held[order] = np.arange(len(owners)) >= (histories.offsets[1:] - wanted)[owners]
    return held


def sample_users(held_out: Histories, most: int | None) -> NDArray[np.int32]:
    """Those with something to guess, in order: all of them, or a fixed random sample."""
    users = np.flatnonzero(np.diff(held_out.offsets)).astype(np.int32)
    return np.sort(np.random.default_rng(0).permutation(users)[:most])
