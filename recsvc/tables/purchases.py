"""Purchases by user: a generation's, which are settled, and a layer of the journal's, as they were written."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from index.building import Arrays
from index.users.histories import NO_TIME
from recsvc.model.batches import PURCHASES, TEXT, TIME
from recsvc.tables.ledger import NO_EVENT, Ledger, settle
from recsvc.tables.strings import Ids, Strings, fingerprints, group_offsets, nested, under


class UserRows(NamedTuple):
    """Some of one user's purchases, as parallel lists."""

    items: list[str]
    times: list[int]
    weights: list[float]
    events: list[str | None]
    writes: list[int]


class PurchaseTable:
    """A settled ledger, and the ids that its numbers stand for, which are sorted."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.users = Ids(under(arrays, "users"))
        self.items = Ids(under(arrays, "items"))
        self._event_ids = Strings(under(arrays, "events"))
        self._offsets = arrays["offsets"]

    @classmethod
    def of(cls, ledger: Ledger, users: pa.Array, items: pa.Array, events: pa.Array) -> Self:
        ids = nested(users=Ids.of(users).arrays(), items=Ids.of(items).arrays(), events=Strings.of(events).arrays())
        columns: Arrays = {"item": ledger.items, "time": ledger.times, "weight": ledger.weights, "event": ledger.events}
        return cls(ids | columns | {"offsets": group_offsets(ledger.users, len(users))})

    @classmethod
    def empty(cls) -> Self:
        numbers, names = np.empty(0, np.int32), pa.array([], TEXT)
        return cls.of(Ledger(numbers, numbers, np.empty(0, np.int64), np.empty(0), numbers), names, names, names)

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def ledger(self) -> Ledger:
        users = np.repeat(np.arange(len(self.users), dtype=np.int32), np.diff(self._offsets))
        return Ledger(users, self.arrays["item"], self.arrays["time"], self.arrays["weight"], self.arrays["event"])

    def rows_of(self, user: int) -> UserRows:
        rows = slice(self._offsets[user], self._offsets[user + 1])
        times, weights, events = (self.arrays[name][rows].tolist() for name in ("time", "weight", "event"))
        event_ids = [None if event == NO_EVENT else self._event_ids.get(event) for event in events]
        return UserRows(self.items.take(self.arrays["item"][rows].copy()), times, weights, event_ids, [0] * len(times))

    @cached_property
    def item_fingerprints(self) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
        """Ascending, and the item of each."""
        prints = fingerprints(self.items.all())
        order = np.argsort(prints)
        return prints[order], order

    def arrow(self) -> pa.Table:
        ledger = self.ledger()
        columns = [
            self.users.arrow().take(ledger.users),
            self.items.arrow().take(ledger.items),
            pa.array(ledger.times, TIME, mask=ledger.times == NO_TIME),
            ledger.weights,
            self._event_ids.arrow().take(pa.array(ledger.events, mask=ledger.events == NO_EVENT)),
        ]
        return pa.table(columns, schema=PURCHASES)

    def extended(self, pending: "PendingPurchases", absent: NDArray[np.bool_] | None) -> "PurchaseTable":
        """With later purchases, and without the stored ones of absent users. Ids that no row uses are dropped."""
        old, new = self.ledger(), pending.table
        if absent is not None:
            old = old.at(~absent[old.users])
        users, user_ids = _renumber(old.users, self.users, new["user_id"])
        items, item_ids = _renumber(old.items, self.items, new["item_id"])
        events, event_ids = _renumber(old.events, self._event_ids, new["event_id"])
        times = np.concatenate((old.times, new["time"].to_numpy()))
        weights = np.concatenate((old.weights, new["weight"].to_numpy()))
        writes = np.concatenate((np.zeros(len(old.users), np.int64), new["write"].to_numpy()))
        return self.of(settle(Ledger(users, items, times, weights, events), writes), user_ids, item_ids, event_ids)


class PendingPurchases:
    """Journalled rows in the order of their writes, with times as integers and each row's write number."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    @classmethod
    def of(cls, batches: Sequence[tuple[int, pa.Table]]) -> Self:
        """From PURCHASES tables, each with the number of its write."""
        table = pa.concat_tables([PURCHASES.empty_table(), *(batch for _, batch in batches)])
        writes = np.repeat(np.array([number for number, _ in batches], np.int64), [len(batch) for _, batch in batches])
        times = table["timestamp"].cast(pa.int64()).fill_null(NO_TIME)
        return cls(table.drop_columns("timestamp").append_column("time", times).append_column("write", [writes]))

    @classmethod
    def joined(cls, layers: Sequence["PendingPurchases"]) -> Self:
        return cls(pa.concat_tables(layer.table for layer in layers)) if layers else cls.of([])

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def _by_user(self) -> tuple[Ids, NDArray[np.int64], list[pa.Array]]:
        # Each write is a chunk until now, and thousands of tiny chunks make every later merge slow.
        self.table = self.table.combine_chunks()
        encoded = self.table["user_id"].combine_chunks().dictionary_encode()
        users = encoded.indices.to_numpy()
        grouped = self.table.select(["item_id", "time", "weight", "event_id", "write"]).take(
            users.argsort(kind="stable")
        )
        columns = [column.combine_chunks() for column in grouped.columns]
        return Ids.of(encoded.dictionary), group_offsets(users, len(encoded.dictionary)), columns

    @property
    def users(self) -> Ids:
        return self._by_user[0]

    def rows_of(self, user: int) -> UserRows:
        _, offsets, columns = self._by_user
        start, stop = offsets[user : user + 2].tolist()
        return UserRows._make(column.slice(start, stop - start).to_pylist() for column in columns)

    def without(self, erased: dict[str, int]) -> "PendingPurchases":
        """`erased` gives the number of the write that erased each user. Their later purchases stay."""
        position = pc.index_in(self.table["user_id"], pa.array(list(erased), TEXT))
        if position.null_count == len(position):
            return self
        erased_at = pa.array(erased.values(), pa.int64()).take(position).fill_null(0)
        return PendingPurchases(self.table.filter(pc.greater(self.table["write"], erased_at)))


def _renumber(old: NDArray[np.int32], old_ids: Strings, new: pa.ChunkedArray) -> tuple[NDArray[Any], pa.Array]:
    """Number the ids in use in sorted order. Return the numbers of the old rows, then the new, and the ids."""
    encoded = pa.chunked_array([old_ids.arrow(), *new.chunks], TEXT).dictionary_encode().combine_chunks()
    # The old ids are distinct and come first, so they keep their numbers here.
    numbers = np.concatenate((old, encoded.indices.fill_null(NO_EVENT).to_numpy()[len(old_ids) :]))
    # The spare slot at the end is NO_EVENT's.
    in_use = np.zeros(len(encoded.dictionary) + 1, bool)
    in_use[numbers] = True
    used = np.flatnonzero(in_use[:-1])
    used = used[pc.sort_indices(encoded.dictionary.take(used)).to_numpy()]
    renumbered = np.full(len(in_use), NO_EVENT, np.int32)
    renumbered[used] = np.arange(len(used))
    return renumbered[numbers], encoded.dictionary.take(used)
