import os
import signal
import subprocess
import sys
import threading
import time
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recsvc
from recsvc.client import connection, splitting
from recsvc.server import endpoint
from recsvc.server.addresses import Address, reserved
from tests.serving import ServerProcess, freeze, serve_in_process


@pytest.fixture
def engine(tmp_path):
    with recsvc.open(tmp_path / "served") as opened:
        yield opened


@pytest.fixture
def db(engine):
    with serve_in_process(engine) as address, recsvc.connect(address) as client:
        yield client


@pytest.fixture
def tiny_calls(monkeypatch):
    monkeypatch.setattr(splitting, "CALL_BYTES", 300)


@pytest.fixture
def call_sizes(monkeypatch):
    sizes, call = [], connection.Connection.call

    def measured(self, request, timeout):
        sizes.append(request.ByteSize())
        return call(self, request, timeout)

    monkeypatch.setattr(connection.Connection, "call", measured)
    return sizes


def test_batches_far_over_4_mib_go_both_ways_in_calls_under_it(engine, db, call_sizes):
    vectors = np.random.default_rng(0).normal(size=(600, 4096)).astype(np.float32)
    db.upsert_documents(range(600), vectors)
    assert np.array_equal([document.vector for document in db.get_documents(range(600))], vectors)
    assert [hits.ids for hits in db.similar_batch(vectors[:300], k=1)] == [[str(row)] for row in range(300)]
    db.upsert_documents([f"t{n}" for n in range(9)], vectors[:9], texts=["é" * 400_000] * 9)
    assert len(db.similar(vectors[0], k=609, with_text=True).texts) == 609
    assert sum(call_sizes) > 20e6 and max(call_sizes) < 4 * 2**20


def test_a_split_batch_of_purchases_stores_what_one_call_would(engine, db, tiny_calls, call_sizes, tmp_path):
    random = np.random.default_rng(1)
    columns = (
        random.integers(3, size=300),
        random.integers(3, size=300),
        random.choice([None, 1e9, 2e9], 300).tolist(),
        random.choice([-1.0, 1.0, 2.0, 5.0], 300),
        random.choice([None, "x", "y"], 300).tolist(),
    )
    with recsvc.open(tmp_path / "direct") as direct:
        direct.record_purchases(*columns)
        for _ in range(2):
            assert db.record_purchases(*columns) == 300
            assert [db.get_user(user) for user in range(3)] == [direct.get_user(user) for user in range(3)]
    assert len(call_sizes) > 40


def test_a_missing_time_is_stamped_once_so_a_lost_acknowledgement_counts_nothing_twice(engine, db):
    record, calls = engine.record_purchases, []

    def unacknowledged_once(*columns):
        calls.append(record(*columns))
        if len(calls) == 1:
            raise recsvc.Unavailable("lost")
        return calls[-1]

    engine.record_purchases = unacknowledged_once
    db.record_purchases(["u"], ["a"])
    (entry,) = db.get_user("u")
    assert len(calls) == 2 and entry.weight == 1 and entry.time is not None


@pytest.mark.parametrize("last", [[0, 0], [np.nan, 1], [1, 2, 3]])
def test_a_wrong_vector_in_the_last_call_refuses_the_whole_batch(db, tiny_calls, last):
    with pytest.raises(recsvc.InvalidRow) as refused:
        db.upsert_documents(range(100), [[1, 2]] * 99 + [last])
    assert (refused.value.row, refused.value.field) == (99, "vector")
    assert db.document_ids() == []


def test_an_unknown_id_in_the_last_call_refuses_the_whole_update(db, tiny_calls):
    db.upsert_documents(range(99), attributes=[{"old": 1}] * 99)
    with pytest.raises(recsvc.NotFound, match="'99'"):
        db.update_attributes(range(100), [{"old": None, "new": []}] * 100)
    assert db.get_documents(0)[0].attributes == {"old": 1}
    db.update_attributes(range(99), [{"old": None, "new": []}] * 99)
    assert [document.attributes for document in db.get_documents(range(99))] == [{"new": []}] * 99


def test_a_wrong_query_is_named_by_its_row_in_the_whole_batch(db, tiny_calls):
    db.upsert_documents(["a"], [[1, 2]])
    with pytest.raises(recsvc.InvalidRow) as refused:
        db.similar_batch([[1, 2]] * 99 + [[0, 0]])
    assert refused.value.row == 99


def test_ids_are_listed_and_deleted_across_calls(db, tiny_calls, monkeypatch):
    monkeypatch.setattr("recsvc.client.remote.PAGE_IDS", 7)
    ids = sorted(map(str, range(70)))
    db.upsert_documents(ids)
    assert db.document_ids() == ids
    assert db.document_ids(after=ids[3], limit=20) == ids[4:24]
    db.delete_documents(ids[1:])
    assert db.document_ids() == ids[:1]


def test_unusual_columns_and_missing_ids_are_as_embedded(engine, db):
    db.upsert_documents([7, 8], [[1, 0], [1, 1]])
    db.update_attributes([7], pa.array([{"size": 2}]))
    assert db.get_documents(7)[0].attributes == {"size": 2}
    assert db.document_ids(after=7) == ["8"]
    assert db.similar(ids=[7, "absent"]) == engine.similar(ids=[7, "absent"])
    with pytest.raises(recsvc.InvalidArgument):
        db.similar_batch(texts=3)


def test_a_call_waits_for_a_server_that_is_starting(engine):
    with reserved(Address.resolve("127.0.0.1:0")) as address:
        with recsvc.connect(str(address), retries=0) as db, pytest.raises(recsvc.Unavailable, match=str(address)):
            db.status()
        answers = []
        with recsvc.connect(str(address)) as db:
            caller = threading.Thread(target=lambda: answers.append(db.document_ids()))
            caller.start()
            time.sleep(0.2)
            with serve_in_process(engine, listen=str(address)):
                caller.join()
    assert answers == [[]]


def test_a_slow_call_ends_at_its_deadline(engine):
    release = threading.Event()
    engine.get_user = lambda _: release.wait(60) and []
    with serve_in_process(engine) as address, recsvc.connect(address, timeout=0.1) as db:
        with pytest.raises(recsvc.DeadlineExceeded):
            db.get_user("u")
        release.set()


def test_a_server_that_falls_silent_is_given_up_before_the_deadline(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "PING_MILLISECONDS", 500)
    with (
        ServerProcess(tmp_path, "--drain-timeout=0") as server,
        recsvc.connect(server.address, timeout=20, retries=0) as db,
    ):
        db.status()
        worker = server.wait_for("worker ready")["pid"]
        freeze(worker)
        try:
            with pytest.raises(recsvc.Unavailable, match="ping timeout"):
                db.status()
        finally:
            os.kill(worker, signal.SIGCONT)


def test_the_server_puts_up_with_the_pings_during_a_long_call(engine, monkeypatch):
    for module in (connection, endpoint):
        monkeypatch.setattr(module, "PING_MILLISECONDS", 600)
    engine.get_user = lambda _: time.sleep(4) or []
    with serve_in_process(engine) as address, recsvc.connect(address, retries=0) as db:
        assert db.get_user("u") == []


def test_plain_text_never_goes_through_a_proxy(engine, monkeypatch):
    with reserved(Address.resolve("127.0.0.1:0")) as dead_proxy, serve_in_process(engine) as address:
        monkeypatch.setenv("grpc_proxy", f"http://{dead_proxy}")
        monkeypatch.setenv("no_grpc_proxy", "other.invalid")
        with recsvc.connect(address, retries=0) as db:
            assert db.document_ids() == []


@pytest.mark.parametrize("address", ["", "127.0.0.1", "localhost:", "50051", "[::1]", "http://127.0.0.1:50051"])
def test_an_address_is_a_host_and_a_port(address):
    with pytest.raises(recsvc.InvalidArgument, match="host:port"):
        recsvc.connect(address)


def test_a_failed_rebuild_raises_its_cause(engine, db):
    def fail(*_, **__):
        raise recsvc.ResourceExhausted("the disk is full")

    engine.reindex = fail
    with pytest.raises(recsvc.ResourceExhausted, match="the disk is full"):
        db.reindex()


def test_a_closed_client_says_so(db):
    db.close()
    with pytest.raises(recsvc.FailedPrecondition, match="closed"):
        db.status()


def test_reading_imports_neither_the_engine_nor_arrow(engine):
    engine.upsert_documents(["a"], [[1, 0]])
    with serve_in_process(engine) as address:
        script = (
            f"import sys, recsvc; recsvc.connect({address!r}).similar([1, 0], filter=dict(a=1)); print(*sys.modules)"
        )
        modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"index", "storage", "numba", "pyarrow", "pydantic"} & set(modules.split())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 2 * splitting.CALL_BYTES), min_size=1), st.integers(1, 5), st.sets(st.integers(1, 20)))
def test_cuts_cover_every_row_and_pass_a_limit_only_where_no_cut_is_allowed(sizes, rows, allowed):
    allowed = sorted(row for row in allowed if row < len(sizes))
    bounds = splitting.cuts(sizes, rows, np.array(allowed, int))
    assert bounds == sorted({0, len(sizes), *bounds}) and set(bounds[1:-1]) <= set(allowed)
    for start, stop in pairwise(bounds):
        fits = sum(sizes[start:stop]) <= splitting.CALL_BYTES and stop - start <= rows
        assert fits or not any(start < row < stop for row in allowed)
