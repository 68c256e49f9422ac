"""The Catalog service."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recsvc.errors import InvalidArgument, InvalidRow
from recsvc.model.batches import TIME
from recsvc.model.database import Database
from recsvc.v1 import catalog_pb2 as pb
from recsvc.wire.documents import decode_attributes
from recsvc.wire.methods import DEFAULT_PAGE_IDS, NO_TIME, PAGE_IDS
from recsvc.wire.status import METRIC_NUMBERS


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def UpsertDocuments(self, request: pb.UpsertDocumentsRequest) -> pb.UpsertDocumentsResponse:
        documents = request.documents[:]
        self._database.upsert_documents(
            [document.id for document in documents],
            [np.asarray(document.vector) if document.vector else None for document in documents],
            [decode_attributes(document.attributes) if document.attributes else None for document in documents],
            [document.text or None for document in documents],
        )
        return pb.UpsertDocumentsResponse()

    def UpdateAttributes(self, request: pb.UpdateAttributesRequest) -> pb.UpdateAttributesResponse:
        self._database.update_attributes(
            [update.id for update in request.updates],
            [decode_attributes(update.attributes) for update in request.updates],
        )
        return pb.UpdateAttributesResponse()

    def DeleteDocuments(self, request: pb.DeleteDocumentsRequest) -> pb.DeleteDocumentsResponse:
        self._database.delete_documents(request.ids[:])
        return pb.DeleteDocumentsResponse()

    def RecordPurchases(self, request: pb.RecordPurchasesRequest) -> pb.RecordPurchasesResponse:
        if request.purchases and request.HasField("columns"):
            raise InvalidArgument("give either purchases or columns, not both")
        columns = _as_columns(request.purchases) if request.purchases else request.columns
        micros = np.asarray(columns.unix_micros) if columns.unix_micros else _without_times(columns)
        recorded = self._database.record_purchases(
            columns.user_ids[:],
            columns.item_ids[:],
            pa.array(micros, TIME, mask=micros == NO_TIME),
            np.asarray(columns.weights) if columns.weights else None,
            [event_id or None for event_id in columns.event_ids[:]] or None,
        )
        return pb.RecordPurchasesResponse(recorded=recorded)

    def ListDocumentIds(self, request: pb.ListDocumentIdsRequest) -> pb.ListDocumentIdsResponse:
        if request.page_size < 0:
            raise InvalidArgument("page_size is negative")
        size = min(request.page_size or DEFAULT_PAGE_IDS, PAGE_IDS)
        return pb.ListDocumentIdsResponse(ids=self._database.document_ids(after=request.after or None, limit=size))

    def GetVectorSpace(self, request: pb.GetVectorSpaceRequest) -> pb.GetVectorSpaceResponse:
        status = self._database.status()
        return pb.GetVectorSpaceResponse(metric=METRIC_NUMBERS[status.metric], dimension=status.dimension)


def _as_columns(purchases: Sequence[pb.Purchase]) -> pb.PurchaseColumns:
    return pb.PurchaseColumns(
        user_ids=[purchase.user_id for purchase in purchases],
        item_ids=[purchase.item_id for purchase in purchases],
        unix_micros=[_micros(row, purchase) for row, purchase in enumerate(purchases)],
        weights=[purchase.weight if purchase.HasField("weight") else 1.0 for purchase in purchases],
        event_ids=[purchase.event_id for purchase in purchases],
    )


def _without_times(columns: pb.PurchaseColumns) -> NDArray[np.int64]:
    event_ids = columns.event_ids[:] or [""] * len(columns.user_ids)
    if "" in event_ids:
        raise _ambiguous(event_ids.index(""))
    return np.full(len(columns.user_ids), NO_TIME)


def _micros(row: int, purchase: Any) -> int:
    if not (purchase.HasField("time") or purchase.event_id):
        raise _ambiguous(row)
    try:
        return int(purchase.time.ToMicroseconds()) if purchase.HasField("time") else NO_TIME
    except ValueError:
        raise InvalidRow(row, "timestamp", "is not a valid Timestamp in the years 1 to 9999") from None


def _ambiguous(row: int) -> InvalidRow:
    return InvalidRow(row, "timestamp", "give a time or an event id, which tells a second purchase from a retry")
