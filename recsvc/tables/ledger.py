"""The rules for counting purchases, on numbered users, items and events."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.users.histories import Histories
from recsvc.tables.strings import group_offsets

NO_EVENT: Final = -1
# What is left of 0.1 + 0.2 - 0.3 is rounding, not a purchase.
_ROUNDING: Final = 1e-9


class Ledger(NamedTuple):
    """Parallel columns, one row per purchase."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    # Unix microseconds, or NO_TIME.
    times: NDArray[np.int64]
    weights: NDArray[np.float64]
    events: NDArray[np.int32]

    def at(self, rows: NDArray[Any]) -> "Ledger":
        return Ledger._make(column[rows] for column in self)


def settle(ledger: Ledger, writes: NDArray[np.int64]) -> Ledger:
    """One row per key, sorted by user and item. `writes` numbers the write that each row came with, and ascends.

    The key is user, item, event (or else time) and whether the weight is negative. Of the rows with one key, those of
    the latest write add up, and replace the others.
    """
    pairs = ledger.users.astype(np.int64) << 32 | ledger.items
    order = np.argsort(pairs, kind="stable")
    ledger, writes, pairs = ledger.at(order), writes[order], pairs[order]

    # Most pairs have one row. Only the others need the slow sort by the whole key.
    repeats = pairs[1:] == pairs[:-1]
    if not repeats.any():
        return ledger
    places = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
    rows = ledger.at(places)
    has_event = rows.events != NO_EVENT
    key = (rows.weights < 0, np.where(has_event, rows.events, rows.times), has_event, pairs[places])
    order = np.lexsort(key)
    rows, writes = rows.at(order), writes[places][order]
    starts = _run_starts(*(column[order] for column in key))
    latest = writes == np.repeat(np.maximum.reduceat(writes, starts), np.diff(starts, append=len(writes)))

    settled = rows.at(starts)._replace(
        weights=np.add.reduceat(np.where(latest, rows.weights, 0), starts),
        times=np.maximum.reduceat(np.where(latest, rows.times, np.iinfo(np.int64).min), starts),
    )
    # Each key's row takes a place of its own pair, so the ledger stays sorted.
    columns: tuple[NDArray[Any], ...] = ledger
    for column, values in zip(columns, settled, strict=True):
        column[places[starts]] = values
    kept = np.ones(len(pairs), bool)
    kept[places] = False
    kept[places[starts]] = True
    return ledger.at(kept)


class Totals(NamedTuple):
    """One row per user and item that is bought and not fully returned, with the time of the latest purchase."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    weights: NDArray[np.float64]
    times: NDArray[np.int64]

    def quantities(self) -> NDArray[np.float32]:
        return np.maximum(self.weights.astype(np.float32), np.finfo(np.float32).tiny)

    def histories(self, user_count: int, item_count: int) -> Histories:
        return Histories(group_offsets(self.users, user_count), self.items, self.quantities(), self.times, item_count)


def total(settled: Ledger) -> Totals:
    starts = _run_starts(settled.users, settled.items)
    net = np.add.reduceat(settled.weights, starts)
    bought = net > _ROUNDING * np.add.reduceat(np.abs(settled.weights), starts)
    times = np.maximum.reduceat(np.where(settled.weights > 0, settled.times, np.iinfo(np.int64).min), starts)
    firsts = starts[bought]
    return Totals(settled.users[firsts], settled.items[firsts], net[bought], times[bought])


def _run_starts(*columns: NDArray[Any]) -> NDArray[np.intp]:
    """Where any of the columns differs from the row before."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)
