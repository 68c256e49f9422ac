"""The purchases at one moment: a generation with its user graph, and over it the journal's writes in a few layers."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Final, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from index.users.graph import UserGraph
from recsvc.engine.follower import layers_to_keep
from recsvc.model.batches import TEXT
from recsvc.tables.ledger import NO_EVENT, Ledger, settle, total
from recsvc.tables.purchases import PendingPurchases, PurchaseTable, UserRows
from recsvc.tables.strings import under
from storage.generation import Generation
from storage.manifest import Manifest
from storage.segment import Kind, Write

# An erasure's write. Purchases up to `until`, in Unix microseconds, are never taken again.
ERASURE: Final = pa.schema({"user_id": TEXT, "digest": pa.uint64(), "until": pa.int64()})


def erasure_digest(key: str, user_id: str) -> int:
    return int.from_bytes(hashlib.blake2b(user_id.encode(), key=key.encode(), digest_size=8).digest())


class History(NamedTuple):
    """What one user has bought and not returned, latest first."""

    items: list[str]
    weights: NDArray[np.float64]
    quantities: NDArray[np.float32]
    times: NDArray[np.int64]


@dataclass(eq=False)
class UserView:
    manifest: Manifest
    table: PurchaseTable
    graph: UserGraph | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    layers: tuple[PendingPurchases, ...] = ()
    # Everyone ever erased: the digest of their id, and their `until`.
    erasures: dict[int, int] = field(default_factory=dict)
    # The generation's users who have been erased since, if any.
    absent: NDArray[np.bool_] | None = None
    # The generation's items, those with the most buyers first.
    popular: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))

    @classmethod
    def of(cls, manifest: Manifest, generation: Generation | None) -> Self:
        if generation is None:
            return cls(manifest, PurchaseTable.empty())
        arrays, facts = generation.arrays, generation.facts
        erasures = dict(zip(arrays["erased_digests"].tolist(), arrays["erased_until"].tolist(), strict=True))
        graph = UserGraph(under(arrays, "graph"), facts)
        return cls(
            manifest, PurchaseTable(under(arrays, "table")), graph, facts, erasures=erasures, popular=graph.popular
        )

    def after(self, manifest: Manifest, writes: Sequence[Write]) -> Self:
        view = replace(self, manifest=manifest)
        if batches := [(write.number, write.table) for write in writes if write.kind == Kind.PURCHASES]:
            new = PendingPurchases.of(batches)
            kept = layers_to_keep(self.layers, len(new))
            view.layers = (*self.layers[:kept], PendingPurchases.joined([*self.layers[kept:], new]))
        if erasures := [write for write in writes if write.kind == Kind.ERASE]:
            view._erase(erasures)
        return view

    def _erase(self, writes: list[Write]) -> None:
        self.erasures = dict(self.erasures)
        erased_at = {}
        for write in writes:
            for row in write.table.to_pylist():
                erased_at[row["user_id"]] = write.number
                self.erasures[row["digest"]] = max(row["until"], self.erasures.get(row["digest"], row["until"]))
        self.layers = tuple(layer.without(erased_at) for layer in self.layers)
        rows = self.table.users.find_all(list(erased_at))
        if self.graph and (rows >= 0).any():
            self.absent = np.zeros(len(self.table.users), bool) if self.absent is None else self.absent.copy()
            self.absent[rows[rows >= 0]] = True
            self.popular = self.graph.popular_without(self.absent)

    def stored_row(self, user_id: str) -> int:
        """The user's number in the generation, or -1."""
        row = self.table.users.find(user_id)
        return -1 if row >= 0 and self.absent is not None and self.absent[row] else row

    def has_pending(self, user_id: str) -> bool:
        return any(layer.users.find(user_id) >= 0 for layer in self.layers)

    def rows_of(self, user_id: str) -> UserRows | None:
        """Every purchase row of a user, oldest write first. None for an unknown user."""
        found = [self.table.rows_of(row)] if (row := self.stored_row(user_id)) >= 0 else []
        found += [layer.rows_of(row) for layer in self.layers if (row := layer.users.find(user_id)) >= 0]
        return UserRows._make(list(chain(*columns)) for columns in zip(*found, strict=True)) if found else None

    def history(self, user_id: str) -> History | None:
        if (rows := self.rows_of(user_id)) is None:
            return None
        item_ids = sorted(set(rows.items))
        items = {id: number for number, id in enumerate(item_ids)}
        events = {id: number for number, id in enumerate(rows.events)} | {None: NO_EVENT}
        ledger = Ledger(
            np.zeros(len(rows.items), np.int32),
            np.array([items[id] for id in rows.items], np.int32),
            np.array(rows.times, np.int64),
            np.array(rows.weights, np.float64),
            np.array([events[id] for id in rows.events], np.int32),
        )
        totals = total(settle(ledger, np.array(rows.writes)))
        order = np.argsort(~totals.times, kind="stable")
        bought = [item_ids[number] for number in totals.items[order].tolist()]
        return History(bought, totals.weights[order], totals.quantities()[order], totals.times[order])

    @cached_property
    def _new_users(self) -> list[str]:
        pending = PendingPurchases.joined(self.layers).table["user_id"].unique().to_numpy(zero_copy_only=False)
        rows = self.table.users.find_all(pending)
        is_new = rows < 0 if self.absent is None else (rows < 0) | self.absent[rows]
        new: list[str] = pending[is_new].tolist()
        return new

    @property
    def count(self) -> int:
        erased = 0 if self.absent is None else int(np.count_nonzero(self.absent))
        return len(self.table.users) - erased + len(self._new_users)

    def user_ids(self) -> list[str]:
        return sorted([id for id in self.table.users.all() if self.stored_row(id) >= 0] + self._new_users)

    def gather(self) -> PurchaseTable:
        """Every purchase, settled."""
        return self.table.extended(PendingPurchases.joined(self.layers), self.absent)
