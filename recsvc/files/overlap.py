"""Several purchase files go to the store in one call, in which what they share would add up."""

from typing import Final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recsvc.tables.purchases import PendingPurchases, PurchaseTable

_SLOTS_PER_ROW: Final = 8
_ODD: Final = np.uint64(0x9E3779B97F4A7C15)


def later_files_win(batches: list[pa.Table]) -> pa.Table:
    """The batches as one, with the outcome of importing them one by one. Empties the list, to free its memory."""
    suspects, others = [], []
    for number, marked in enumerate(_may_overlap(batches)):
        batch = batches.pop(0)
        suspects.append((number, batch.filter(marked)))
        others.append(batch.filter(~marked))
    settled = PurchaseTable.empty().extended(PendingPurchases.of(suspects), absent=None)
    return pa.concat_tables([*others, settled.arrow()])


def _may_overlap(batches: list[pa.Table]) -> list[NDArray[np.bool_]]:
    """Marks the rows whose user and event (or else time) hash like a row of another batch. Most don't."""
    rows = pa.concat_tables(batches)
    times = rows["timestamp"].cast(pa.int64()).fill_null(0).to_numpy()
    events = _numbered(rows["event_id"])
    hashes = np.where(events < 0, times, events).view(np.uint64)
    hashes *= _ODD
    hashes += _numbered(rows["user_id"]).astype(np.uint64)
    hashes *= _ODD
    size = _SLOTS_PER_ROW * len(rows) + 1
    slots = np.split((hashes >> 24).view(np.int64) % size, np.cumsum([len(batch) for batch in batches[:-1]]))

    seen, shared = np.zeros(size, bool), np.zeros(size, bool)
    for own in slots:
        shared[own[seen[own]]] = True
        seen[own] = True
    return [shared[own] for own in slots]


def _numbered(ids: pa.ChunkedArray) -> NDArray[np.int32]:
    """Equal ids get equal numbers, and a missing one gets -1."""
    encoded = ids.dictionary_encode().chunks
    return np.concatenate([np.empty(0, np.int32), *(chunk.indices.fill_null(-1).to_numpy() for chunk in encoded)])
