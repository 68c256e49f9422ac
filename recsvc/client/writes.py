"""A write as requests that are each small and safe to repeat. The whole batch is checked before the first is made."""

import json
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from recsvc.client.splitting import cuts
from recsvc.errors import InvalidRow
from recsvc.model import batches
from recsvc.model.arguments import as_list
from recsvc.v1 import catalog_pb2 as pb
from recsvc.wire.documents import put_attributes, put_floats
from recsvc.wire.methods import NO_TIME


def upserts(
    ids: Any, vectors: Any, attributes: Any, texts: Any, vector_space: Callable[[], tuple[int | None, str]]
) -> Iterator[pb.UpsertDocumentsRequest]:
    batch = batches.document_batch(ids, vectors, attributes, texts)
    vector_bytes = 4 * pc.list_value_length(batch["vector"]).fill_null(0).to_numpy()
    # As messages, short attributes take up to four times the room of their JSON.
    bounds = cuts(_sizes(batch, "id", "text") + 4 * _sizes(batch, "attributes") + vector_bytes)
    if len(bounds) > 2:
        batches.check_vectors(batch, *vector_space())
    for start, stop in pairwise(bounds):
        yield _upsert(batch.slice(start, stop - start))


def updates(ids: Any, attributes: Any) -> list[pb.UpdateAttributesRequest]:
    attributes = as_list(batches.as_column(attributes))
    batch = batches.document_batch(ids, attributes=attributes)
    changes: list[pb.AttributeUpdate] = []
    for name, given, checked in zip(batch["id"].to_pylist(), attributes, batch["attributes"].to_pylist(), strict=True):
        if given is None:
            raise InvalidRow(len(changes), "attributes", "must be a dict, not NoneType")
        change = pb.AttributeUpdate(id=name)
        put_attributes(change.attributes, dict.fromkeys(given) | json.loads(checked or "{}"))
        changes.append(change)
    bounds = cuts([change.ByteSize() for change in changes])
    return [pb.UpdateAttributesRequest(updates=changes[start:stop]) for start, stop in pairwise(bounds)]


def deletions(ids: Any) -> Iterator[pb.DeleteDocumentsRequest]:
    column = batches.id_column(ids, "id")
    for start, stop in pairwise(cuts(pc.binary_length(column).to_numpy())):
        yield pb.DeleteDocumentsRequest(ids=column[start:stop].to_pylist())


def purchases(
    user_ids: Any, item_ids: Any, timestamps: Any, weights: Any, event_ids: Any
) -> Iterator[pb.RecordPurchasesRequest]:
    batch = batches.purchase_batch(user_ids, item_ids, timestamps, weights, event_ids)
    sizes = _sizes(batch, "user_id", "item_id", "event_id") + 16
    bounds = cuts(sizes)
    if len(bounds) > 2:
        # Rows with one key add up within a call, but a later call would replace them.
        order, firsts = _group_by_key(batch)
        batch = batch.take(order)
        bounds = cuts(sizes[order], allowed=firsts)
    for start, stop in pairwise(bounds):
        yield _record(batch.slice(start, stop - start))


def _upsert(batch: pa.Table) -> pb.UpsertDocumentsRequest:
    request = pb.UpsertDocumentsRequest()
    documents = []
    for name, text, attributes in zip(*(batch[key].to_pylist() for key in ("id", "text", "attributes")), strict=True):
        documents.append(request.documents.add(id=name, text=text))
        if attributes:
            put_attributes(documents[-1].attributes, json.loads(attributes))
    for row, vector in zip(*batches.vectors_of(batch), strict=True):
        put_floats(documents[row], vector)
    return request


def _record(batch: pa.Table) -> pb.RecordPurchasesRequest:
    request = pb.RecordPurchasesRequest()
    columns = request.columns
    columns.user_ids.extend(batch["user_id"].to_pylist())
    columns.item_ids.extend(batch["item_id"].to_pylist())
    columns.unix_micros.extend(_micros(batch).to_pylist())
    columns.weights.extend(batch["weight"].to_pylist())
    if batch["event_id"].null_count < len(batch):
        columns.event_ids.extend(batch["event_id"].fill_null("").to_pylist())
    return request


def _group_by_key(batch: pa.Table) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """An order of the rows that keeps each key's together, and where in it each key begins."""
    users, items, events = (
        pc.dictionary_encode(batch[name].combine_chunks()).indices.fill_null(-1).to_numpy()
        for name in ("user_id", "item_id", "event_id")
    )
    keys = (np.where(events < 0, _micros(batch).to_numpy(), 0), events, items, users)
    order = np.lexsort(keys)
    changes = np.logical_or.reduce([key[order[1:]] != key[order[:-1]] for key in keys])
    return order, np.flatnonzero(changes) + 1


def _micros(batch: pa.Table) -> pa.ChunkedArray:
    return batch["timestamp"].cast(pa.int64()).fill_null(NO_TIME)


def _sizes(batch: pa.Table, *names: str) -> Any:
    return sum(pc.binary_length(batch[name]).fill_null(0).to_numpy() for name in names)
