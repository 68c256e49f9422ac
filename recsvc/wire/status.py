"""The state of a store, and a user's history."""

from datetime import UTC
from typing import Any, Final

from google.protobuf.json_format import MessageToDict

from recsvc.model.results import Half, HistoryEntry, IndexStatus, Metric, Status
from recsvc.v1 import admin_pb2 as pb
from recsvc.v1 import catalog_pb2

METRIC_NUMBERS: Final[dict[Metric, catalog_pb2.Metric]] = {
    "cosine": catalog_pb2.METRIC_COSINE,
    "l2": catalog_pb2.METRIC_L2,
    "dot": catalog_pb2.METRIC_DOT,
}
METRICS: Final = {number: metric for metric, number in METRIC_NUMBERS.items()}
HALF_NUMBERS: Final[dict[Half | None, pb.Half]] = {
    None: pb.HALF_UNSPECIFIED,
    "documents": pb.HALF_DOCUMENTS,
    "users": pb.HALF_USERS,
}
HALVES: Final = {number: half for half, number in HALF_NUMBERS.items()}


def encode_status(status: Status) -> pb.GetStatusResponse:
    return pb.GetStatusResponse(
        metric=METRIC_NUMBERS[status.metric],
        dimension=status.dimension,
        text_model=status.text_model,
        documents=_encode_index(status.documents),
        users=_encode_index(status.users),
        purchases=status.purchases,
        items=status.items,
        pending_erasures=status.pending_erasures,
        rebuilding=status.rebuilding,
        rebuild_error=status.rebuild_error,
        replica_lag_seconds=status.replica_lag_seconds,
    )


def decode_status(message: pb.GetStatusResponse) -> Status:
    return Status(
        metric=METRICS[message.metric],
        dimension=message.dimension or None,
        text_model=message.text_model or None,
        documents=_decode_index(message.documents),
        users=_decode_index(message.users),
        purchases=message.purchases,
        items=message.items,
        pending_erasures=message.pending_erasures,
        rebuilding=message.rebuilding,
        rebuild_error=message.rebuild_error or None,
        replica_lag_seconds=message.replica_lag_seconds if message.HasField("replica_lag_seconds") else None,
    )


def encode_entry(entry: HistoryEntry) -> pb.HistoryEntry:
    return pb.HistoryEntry(item_id=entry.item_id, weight=entry.weight, time=entry.time)


def decode_entry(message: pb.HistoryEntry) -> HistoryEntry:
    time = message.time.ToDatetime(UTC) if message.HasField("time") else None
    return HistoryEntry(message.item_id, message.weight, time)


def _encode_index(index: IndexStatus) -> pb.IndexStatus:
    return pb.IndexStatus(
        count=index.count,
        generation=index.generation,
        build_time=index.built_at,
        build_seconds=index.build_seconds,
        size_bytes=index.size_bytes,
        recall=index.recall,
        pending_writes=index.pending_writes,
        pending_rows=index.pending_rows,
        settings=index.settings,
        details=index.details,
    )


def _decode_index(message: pb.IndexStatus) -> IndexStatus:
    return IndexStatus(
        count=message.count,
        generation=message.generation,
        built_at=message.build_time.ToDatetime(UTC) if message.HasField("build_time") else None,
        build_seconds=message.build_seconds,
        size_bytes=message.size_bytes,
        recall=message.recall if message.HasField("recall") else None,
        pending_writes=message.pending_writes,
        pending_rows=message.pending_rows,
        settings=_with_integers(MessageToDict(message.settings)),
        details=_with_integers(MessageToDict(message.details)),
    )


def _with_integers(value: Any) -> Any:
    """A Struct holds every number as a float."""
    if isinstance(value, dict):
        return {key: _with_integers(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_with_integers(element) for element in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
