"""`recsvc serve` as real processes. Starting one takes seconds, so a test follows one server through several steps."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import grpc
import numpy as np
import pytest

import recsvc
from recsvc.v1.recommender_pb2 import SimilarDocumentsRequest
from recsvc.v1.recommender_pb2_grpc import RecommenderStub
from storage.store import Store
from tests.serving import ServerProcess, eventually, freeze, health

VECTORS = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "store"


@pytest.fixture(scope="module")
def server(store):
    """Two workers on a store that starts empty."""
    config = store.with_name("recsvc.toml")
    config.write_text('log_level = "debug"\nmetric = "l2"\nrebuild_jobs = 1')
    started = ServerProcess(store, "--workers=2", f"--config={config}", RECSVC_ADMIN_TOKEN="s3cret")
    probes = started.wait_for("starting")["probes"]
    started.early_health = health(probes, "liveness"), health(probes), len(started.events("ready"))
    with started:
        yield started


@pytest.fixture
def db(server):
    # Enough connections to reach both workers, and no retries to hide a failed call.
    with recsvc.connect(server.address, "s3cret", connections=16, retries=0) as client:
        yield client


@contextmanager
def under_load(query):
    done = threading.Event()

    def repeat():
        while not done.wait(0.005):
            query()

    with ThreadPoolExecutor() as pool:
        load = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        load.result()


def test_it_is_live_at_once_but_ready_only_when_the_workers_are(server):
    live, ready, ready_events = server.early_health
    assert live == "SERVING" and (ready == "NOT_SERVING" or ready_events)
    assert health(server.wait_for("ready")["probes"]) == "SERVING"
    assert server.metric("recsvc_workers_ready") == 2


def test_a_write_is_seen_by_the_next_read_on_every_worker_and_metrics_cover_them_all(server, db):
    before = server.metric("recsvc_calls_total", method="GetDocuments", code="OK")
    for number in range(33):
        db.upsert_documents(["note"], attributes=[{"number": number}])
        for _ in range(2):
            assert db.get_documents("note")[0].attributes == {"number": number}
    assert server.metric("recsvc_calls_total", method="GetDocuments", code="OK") == before + 66
    assert server.metric("recsvc_call_duration_seconds_count", method="GetDocuments") == before + 66
    eventually(lambda: len({call["pid"] for call in server.events("call") if call["method"] == "GetDocuments"}) == 2)


def test_it_indexes_new_data_and_erases_users_by_itself_with_no_failed_call(server, store, db):
    def query():
        assert db.similar(VECTORS[7], k=1).ids == ["7"]

    def store_holds(text):
        with Store(store).lock("rebuild"):
            return any(text in path.read_bytes() for path in store.rglob("*") if path.is_file())

    db.upsert_documents(range(200), VECTORS)
    db.record_purchases(["ann", "ann", "bob", "private-person", "private-person"], [1, 2, 1, 1, 3])
    with under_load(query):
        assert store_holds(b"private-person")
        db.erase_user("private-person")
        eventually(lambda: not any(server.metric("recsvc_journal_writes", half=h) for h in ("documents", "users")))
    assert not store_holds(b"private-person")
    assert db.status().metric == "l2"
    assert db.recommend("bob", k=2).sources[0] == "neighbors"
    assert server.metric("recsvc_recommended_items_total", source="neighbors") == 1
    assert server.metric("recsvc_index_recall", half="documents") == db.status().documents.recall
    assert server.metric("recsvc_pending_erasures") == 0
    assert "private-person" not in "".join(server.lines)


def test_a_rebuild_that_dies_shows_in_status_and_metrics_and_the_next_one_clears_it(server, store, db):
    db.upsert_documents(["kept"], VECTORS[:1] + 100)
    eventually(lambda: not server.metric("recsvc_rebuilding"))
    begun = len(server.events("building"))
    with ThreadPoolExecutor() as pool, Store(store).lock("rebuild"):
        reindexing = pool.submit(db.reindex)
        pid = server.wait_for("building", begun + 1)["pid"]
        assert os.getpriority(os.PRIO_PROCESS, pid) >= 10
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(recsvc.Internal, match="killed by signal 9"):
            reindexing.result()
        assert "killed by signal 9" in db.status().rebuild_error
        assert server.metric("recsvc_rebuild_failed") == server.metric("recsvc_rebuilds_total", outcome="failed") == 1
        assert db.similar(VECTORS[0] + 100, k=1).ids == ["kept"]
    db.reindex()
    assert db.status().rebuild_error is None and db.status().documents.pending_writes == 0


def test_a_dead_worker_is_replaced_and_its_counts_are_kept(server):
    with recsvc.connect(server.address, "s3cret", connections=8) as db, under_load(db.status):
        calls = server.metric("recsvc_calls_total")
        os.kill(server.wait_for("worker ready")["pid"], signal.SIGKILL)
        server.wait_for("worker ended")
        assert health(server.wait_for("ready")["probes"]) == "SERVING"
        eventually(lambda: server.metric("recsvc_workers_ready") == 2)
    assert server.metric("recsvc_worker_restarts_total") == 1
    assert server.metric("recsvc_calls_total") > calls


def test_a_frozen_worker_is_replaced_but_not_one_whose_write_waits_for_the_store(tmp_path):
    with ServerProcess(tmp_path, "--stuck-timeout=2") as server, recsvc.connect(server.address, retries=100) as db:
        with ThreadPoolExecutor() as pool, Store(tmp_path).lock("write"):
            writing = pool.submit(db.upsert_documents, ["slow"], [[1, 0]])
            assert not wait([writing], 3).done
        writing.result()
        assert not server.events("worker ended")

        freeze(server.wait_for("worker ready")["pid"])
        assert db.document_ids() == ["slow"]
        assert "worker-0 was stuck" in server.wait_for("worker ended")["error"]
        assert server.metric("recsvc_worker_restarts_total") == 1


def test_a_second_server_on_the_store_or_on_a_port_fails_with_the_cause(server, store, tmp_path):
    ports = server.wait_for("ready")
    attempts = {
        ServerProcess(store): "another server is using the store",
        ServerProcess(tmp_path / "new", f"--listen={ports['address']}"): "in use",
        ServerProcess(tmp_path / "new", f"--probe-listen={ports['probes']}"): "in use",
    }
    for attempt, cause in attempts.items():
        assert attempt.wait() == 1
        assert cause in " ".join("".join(attempt.lines).split()) and "Traceback" not in "".join(attempt.lines)
    assert not (tmp_path / "new").exists()


def test_every_log_line_is_json_and_none_holds_a_token(server):
    with recsvc.connect(server.address, "s3cret-typo") as db, pytest.raises(recsvc.Unauthenticated):
        db.status()
    eventually(lambda: any(call["code"] == "UNAUTHENTICATED" for call in server.events("call")))
    assert all({"event", "level", "timestamp"} <= json.loads(line).keys() for line in server.lines)
    assert all(call["request_id"] for call in server.events("call"))
    assert "s3cret" not in "".join(server.lines)


def test_sigterm_lets_a_call_finish_and_a_restart_takes_the_same_port(tmp_path):
    with ServerProcess(tmp_path, "--rebuild-interval=0") as server, recsvc.connect(server.address, retries=0) as db:
        with ThreadPoolExecutor() as pool, Store(tmp_path).lock("write"):
            writing = pool.submit(db.upsert_documents, ["slow"], [[1, 0]])
            eventually(lambda: server.metric("recsvc_calls_received_total", method="UpsertDocuments"))
            server.process.terminate()
            eventually(lambda: health(server.wait_for("ready")["probes"]) == "NOT_SERVING")
            assert not writing.done()
        writing.result()
        assert server.wait() == 0

    with (
        ServerProcess(tmp_path, f"--listen={server.address}") as again,
        grpc.insecure_channel(again.address) as channel,
    ):
        request = SimilarDocumentsRequest(vector=[1, 0])
        assert RecommenderStub(channel).SimilarDocuments(request, timeout=60, wait_for_ready=True).hits.ids == ["slow"]
        # Waiting for the log to close shows that the children die with a supervisor that is killed.
        again.process.kill()
        assert again.wait() == -signal.SIGKILL


def test_a_worker_that_cannot_open_the_store_stops_the_server_with_the_cause(tmp_path):
    with recsvc.open(tmp_path, "dot") as db:
        db.upsert_documents(["a"], [[1, 0]])
    server = ServerProcess(tmp_path, "--metric=l2")
    assert server.wait() == 1
    assert "metric is dot" in server.lines[-1]


def test_an_unprotected_public_address_is_refused_before_anything_is_made(tmp_path):
    server = ServerProcess(tmp_path / "store", "--listen=0.0.0.0:0")
    assert server.wait() == 1
    assert "--insecure" in "".join(server.lines) and not (tmp_path / "store").exists()


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_keep_to_a_core_each_only_if_there_is_one_for_every_core(tmp_path, workers):
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        pytest.skip("needs two cores")
    cores = sorted(allowed)[:2]
    os.sched_setaffinity(0, cores)
    try:
        server = ServerProcess(tmp_path, f"--workers={workers}")
    finally:
        os.sched_setaffinity(0, allowed)
    with server:
        server.wait_for("worker ready", workers)
        held = sorted(sorted(os.sched_getaffinity(entry["pid"])) for entry in server.events("worker ready"))
    assert held == ([cores] if workers == 1 else [[core] for core in cores])
