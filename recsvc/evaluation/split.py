"""A store's purchases, parted into training data and what the recommender should guess."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from index.users.histories import Histories
from index.users.rows import owners_of
from recsvc.evaluation.holdout import latest
from recsvc.model.batches import TEXT
from recsvc.tables.ledger import NO_EVENT, total
from recsvc.tables.purchases import PurchaseTable
from recsvc.tables.strings import Ids, group_offsets


class Split(NamedTuple):
    table: PurchaseTable
    training: Histories
    held_out: Histories
    # The table's ids, then those that only the held-out data has.
    user_ids: Ids
    item_ids: Ids


def split_latest(table: PurchaseTable, share: float, allow_repeats: bool) -> Split:
    """Earlier purchases of a held-out item are hidden too, unless a repeat may be recommended."""
    ledger, histories = table.ledger(), _histories(table)
    held_out = histories.select(latest(histories, share))
    pairs, held_pairs = _pairs(ledger.users, ledger.items), _pairs_of(held_out)
    hidden = np.isin(pairs, held_pairs)
    if allow_repeats:
        hidden[hidden] = ledger.times[hidden] >= held_out.times[np.searchsorted(held_pairs, pairs[hidden])]
    kept = ledger.at(~hidden)
    # Event ids only tell repeated rows from new ones, and these rows are settled already.
    kept = kept._replace(events=np.full(len(kept.events), NO_EVENT, np.int32))
    training = PurchaseTable.of(kept, table.users.arrow(), table.items.arrow(), pa.array([], TEXT))
    return Split(training, _histories(training), held_out, table.users, table.items)


def split_given(table: PurchaseTable, test: pa.Table, allow_repeats: bool) -> Split:
    """`test` is a PURCHASES table. Its returns don't count, nor do repeats unless they may be recommended."""
    test = test.filter(pc.greater(test["weight"], 0))
    users, user_ids = _numbered(test["user_id"], table.users)
    items, item_ids = _numbered(test["item_id"], table.items)
    training = _histories(table)
    pairs = np.unique(_pairs(users, items))
    if not allow_repeats:
        pairs = pairs[~np.isin(pairs, _pairs_of(training))]
    offsets = group_offsets(pairs >> 32, len(user_ids))
    ones, times = np.ones(len(pairs), np.float32), np.zeros(len(pairs), np.int64)
    return Split(
        table, training, Histories(offsets, pairs.astype(np.int32), ones, times, len(item_ids)), user_ids, item_ids
    )


def _histories(table: PurchaseTable) -> Histories:
    return total(table.ledger()).histories(len(table.users), len(table.items))


def _pairs(users: NDArray[np.int32], items: NDArray[np.int32]) -> NDArray[np.int64]:
    return users.astype(np.int64) << 32 | items


def _pairs_of(histories: Histories) -> NDArray[np.int64]:
    return _pairs(owners_of(histories.offsets), histories.items)


def _numbered(column: pa.ChunkedArray, known: Ids) -> tuple[NDArray[np.int32], Ids]:
    encoded = pa.chunked_array([known.arrow(), *column.chunks]).combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy()[len(known) :], Ids.of(encoded.dictionary)
