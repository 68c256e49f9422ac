"""The API as a client in another language meets it: through the generated stubs."""

import errno
from datetime import UTC, datetime

import grpc
import pytest
import structlog.testing
from google.protobuf.json_format import ParseDict
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

import recsvc
from recsvc.engine.faults import storage_errors
from recsvc.wire.methods import METHODS, REQUEST_BYTES
from tests.serving import eventually, health, serve_in_process

BY_NAME = {method.name: method for method in METHODS}


def start(channel, name, fields=None, **options):
    method = BY_NAME[name]
    payload = ParseDict(fields or {}, method.request()).SerializeToString()
    return channel.unary_unary(method.path, response_deserializer=method.response.FromString).future(payload, **options)


@pytest.fixture
def channel(engine):
    with serve_in_process(engine, max_waiting=4) as address, grpc.insecure_channel(address) as opened:
        opened.address = address
        yield opened


def test_unset_fields_have_their_defaults(engine, channel):
    engine.upsert_documents(range(20), [[1, n] for n in range(2, 22)])
    hits = start(channel, "SimilarDocuments", {"vector": [1, 0]}).result().hits
    assert hits.ids[:2] == ["a", "b"] and len(hits.ids) == 10
    batch = start(channel, "BatchSimilarDocuments", {"vectors": [1, 0, 0, 1], "dimension": 2, "k": 1}).result()
    assert [hits.ids for hits in batch.results] == [["a"], ["c"]]


def test_purchases_as_rows_get_no_time_so_that_a_retry_counts_nothing_twice(engine, channel):
    rows = [
        {"user_id": "u", "item_id": "a", "event_id": "undated"},
        {"user_id": "u", "item_id": "b", "time": "2026-03-04T05:06:07.000008Z", "weight": 2, "event_id": "order"},
    ]
    for _ in range(2):
        assert start(channel, "RecordPurchases", {"purchases": rows}).result().recorded == 2
    assert engine.get_user("u") == [
        recsvc.HistoryEntry("b", 2, datetime(2026, 3, 4, 5, 6, 7, 8, UTC)),
        recsvc.HistoryEntry("a", 1, None),
    ]


@pytest.mark.parametrize("name", BY_NAME)
def test_an_empty_request_is_answered_or_refused_with_a_cause(channel, name):
    assert start(channel, name).code().name in ("OK", "INVALID_ARGUMENT", "NOT_FOUND")


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("SimilarDocuments", {"vector": [1, 0, 0]}, "dimension 3"),
        ("SimilarDocuments", {"vector": ["NaN", 0]}, "NaN"),
        ("SimilarDocuments", {"vector": [1, 0], "k": -1}, "k must be"),
        ("SimilarDocuments", {"vector": [1, 0], "text": "both"}, "exactly one"),
        ("SimilarDocuments", {"ids": [""]}, "empty"),
        ("SimilarDocuments", {"ids": ["a"], "filter": {"range": {"attribute": "price"}}}, "range on 'price'"),
        ("SimilarDocuments", {"ids": ["a"], "filter": {"range": {"attribute": "not", "lt": 1}}}, "named 'not'"),
        ("BatchSimilarDocuments", {"vectors": [1, 0, 0], "dimension": 2}, "dimension 2"),
        ("BatchSimilarDocuments", {"vectors": [1, 0]}, "dimension 0"),
        ("BatchRecommendItems", {"user_ids": ["u"] * 101, "k": 10_000}, "limit is 1,000,000"),
        ("GetDocuments", {"ids": ["a"] * 10_001}, "limit is 10,000"),
        (
            "RecordPurchases",
            {"columns": {"user_ids": ["u", "v"], "item_ids": ["a"], "unix_micros": [1, 2]}},
            "1 of item_id",
        ),
        ("RecordPurchases", {"columns": {"user_ids": ["u"], "item_ids": ["a"]}}, "a time or an event id"),
        ("RecordPurchases", {"purchases": [{"user_id": "u", "item_id": "a"}]}, "a time or an event id"),
        ("RecordPurchases", {"columns": {"user_ids": ["u"], "item_ids": ["a"], "unix_micros": [2**62]}}, "years"),
        ("RecordPurchases", {"columns": {}, "purchases": [{"user_id": "u", "item_id": "a"}]}, "not both"),
        ("Reindex", {"only": 7}, "no half"),
        ("ListDocumentIds", {"page_size": -1}, "negative"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(channel, name, fields, cause):
    call = start(channel, name, fields)
    assert call.code() is grpc.StatusCode.INVALID_ARGUMENT
    assert cause in call.details()


def test_a_wrong_row_is_named_in_the_trailers_and_nothing_is_stored(engine, channel):
    documents = [{"id": "d", "vector": [1, 2]}, {"id": "東" * 341, "vector": [1, 2, 3]}]
    call = start(channel, "UpsertDocuments", {"documents": documents})
    assert {"recsvc-row": "1", "recsvc-field": "vector"}.items() <= dict(call.trailing_metadata()).items()
    assert "dimension 3" in call.details()
    assert engine.document_ids() == ["a", "b", "c"]


def test_event_ids_stand_in_for_times_in_both_forms(engine, channel):
    start(channel, "RecordPurchases", {"purchases": [{"user_id": "u", "item_id": "a", "event_id": "1"}]}).result()
    columns = {"user_ids": ["u", "u"], "item_ids": ["a", "a"], "event_ids": ["1", "2"]}
    start(channel, "RecordPurchases", {"columns": columns}).result()
    assert [(entry.weight, entry.time) for entry in engine.get_user("u")] == [(2, None)]


def test_bytes_that_are_no_request_are_refused(channel):
    call = channel.unary_unary(BY_NAME["SimilarDocuments"].path).future(b"\xff\xff")
    assert call.code() is grpc.StatusCode.INVALID_ARGUMENT


def test_a_request_past_the_size_limit_is_refused(channel):
    call = channel.unary_unary(BY_NAME["UpsertDocuments"].path).future(bytes(REQUEST_BYTES + 1))
    assert call.code() is grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize(
    ("fault", "code"), [(KeyError("/secret/path"), "INTERNAL"), (recsvc.DataLoss("/secret/path"), "DATA_LOSS")]
)
def test_a_fault_reaches_the_log_but_not_the_client(engine, channel, fault, code):
    def fail():
        raise fault

    engine.status = fail
    with structlog.testing.capture_logs() as log:
        call = start(channel, "GetStatus", metadata=[("x-request-id", "mine-7")])
        assert call.code().name == code
    assert "secret" not in call.details() and "mine-7" in call.details()
    assert [(entry["request_id"], entry["exc_info"]) for entry in log] == [("mine-7", fault)]


def test_a_store_that_cannot_be_read_does_not_show_its_path(engine, channel):
    def fail():
        with storage_errors():
            raise PermissionError(errno.EACCES, "Permission denied", "/secret/path")

    engine.status = fail
    call = start(channel, "GetStatus")
    assert call.code() is grpc.StatusCode.FAILED_PRECONDITION and "secret" not in call.details()


def test_overload_is_refused_while_other_kinds_of_call_go_on(channel, hold):
    searches = hold("similar")
    calls = [start(channel, "SimilarDocuments", {"ids": ["a"]}) for _ in range(40)]
    eventually(lambda: sum(call.done() for call in calls) >= 40 - 8 - 4)
    assert health(channel.address) == "SERVING"
    start(channel, "DeleteDocuments", {"ids": ["c"]}).result()
    searches.release.set()
    assert {call.code().name for call in calls} == {"OK", "RESOURCE_EXHAUSTED"}
    assert start(channel, "SimilarDocuments", {"ids": ["a"]}).result().hits.ids == ["b"]


def test_a_flood_is_told_to_back_off_and_hardly_logged(channel, hold):
    searches = hold("similar")
    method = BY_NAME["SimilarDocuments"]
    stub, payload = channel.unary_unary(method.path), method.request(ids=["a"]).SerializeToString()
    with structlog.testing.capture_logs() as log:
        calls = [stub.future(payload) for _ in range(3500)]
        eventually(lambda: sum(call.done() for call in calls) >= len(calls) - 8 - 4)
    searches.release.set()
    assert {call.code().name for call in calls} == {"OK", "RESOURCE_EXHAUSTED"}
    assert 0 < len(log) < 100


def test_a_call_whose_deadline_passes_while_it_waits_is_not_run(channel, hold):
    batches = hold("similar_batch")
    running = [start(channel, "BatchSimilarDocuments", {"ids": ["a"]}) for _ in range(2)]
    eventually(lambda: len(batches.calls) == 2)
    late = start(channel, "BatchSimilarDocuments", {"ids": ["b"]}, timeout=0.1)
    assert late.code() is grpc.StatusCode.DEADLINE_EXCEEDED
    # A round trip later, the server has heard of it too.
    start(channel, "GetStatus").result()
    batches.release.set()
    for call in (*running, start(channel, "BatchSimilarDocuments", {"ids": ["c"]})):
        call.result()
    assert [options["ids"] for _, options in batches.calls] == [["a"], ["a"], ["c"]]


def test_reindex_returns_at_once_and_requests_merge_into_the_next_rebuild(engine, channel, hold):
    def state(rebuild_id):
        return start(channel, "GetRebuild", {"rebuild_id": rebuild_id}).result().state

    engine.reindex = lambda *_, **__: None
    rebuilds = hold("reindex")
    first = start(channel, "Reindex").result().rebuild_id
    eventually(lambda: rebuilds.calls)
    orders = [{"only": "HALF_USERS", "tune": True}, {"only": "HALF_DOCUMENTS"}, {"only": "HALF_USERS"}]
    (second,) = {start(channel, "Reindex", order).result().rebuild_id for order in orders}
    assert (state(first), state(second)) == (2, 1)
    rebuilds.release.set()
    eventually(lambda: state(second) == 3)
    assert rebuilds.calls == [((None,), {"full": False, "tune": False}), ((None,), {"full": False, "tune": True})]


def test_reflection_lists_the_services(channel):
    request = reflection_pb2.ServerReflectionRequest(list_services="")
    (response,) = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo(iter([request]))
    names = {service.name for service in response.list_services_response.service}
    assert {"recsvc.v1.Recommender", "recsvc.v1.Catalog", "recsvc.v1.Admin", "grpc.health.v1.Health"} <= names
