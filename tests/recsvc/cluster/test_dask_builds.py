"""Builds on a real Dask scheduler, with worker processes on loopback."""

import operator
import os
import shutil
import signal
import time

import dask
import distributed
import numpy as np
import pytest

import recsvc
from recsvc.cluster import dask_workers as module
from recsvc.cluster.dask_workers import dask_workers
from recsvc.rebuild.run import rebuild
from storage.store import Store
from tests.programs import free_ports
from tests.serving import eventually

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
VECTORS = np.random.default_rng(0).standard_normal((8000, 16), np.float32)


@pytest.fixture(scope="module")
def client():
    with (
        # Or a killed worker that is slow to come back would be given up.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        # Each call to a killed worker waits this long.
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as made,
    ):
        yield made


@pytest.fixture
def shop(tmp_path):
    """Just large enough for the user graph to be built in tasks."""
    rng = np.random.default_rng(0)
    users, items = rng.integers(20_000, size=210_000), rng.integers(8000, size=210_000)
    with recsvc.open(tmp_path / "shop") as db:
        db.upsert_documents(np.arange(len(VECTORS)).astype(str), VECTORS)
        db.record_purchases(users.astype(str), items.astype(str))
    return tmp_path / "shop"


def arrays_of(folder, half):
    store = Store(folder)
    return store.generation(half, store.manifest().half(half).generation).arrays


def kill_the_busiest(client):
    held, pids = client.has_what(), client.run(os.getpid)
    os.kill(pids[max(pids, key=lambda worker: len(held.get(worker, ())))], signal.SIGKILL)


def test_workers_killed_in_mid_build_change_nothing_and_the_user_graph_equals_the_local_one(client, shop, tmp_path):
    local = shutil.copytree(shop, tmp_path / "local")
    rebuild(local, only="users", jobs=1)
    stages_left = {"linking partitions", "finding neighbours"}

    def progress(stage, done, total):
        if stage in stages_left and 0 < done < total:
            stages_left.remove(stage)
            client.wait_for_workers(2)
            kill_the_busiest(client)

    assert rebuild(shop, jobs=1, scheduler=client.scheduler.address, progress=progress) == ["documents", "users"]
    assert not stages_left
    np.testing.assert_equal(arrays_of(shop, "users"), arrays_of(local, "users"))
    queries = np.random.default_rng(1).standard_normal((300, 16), np.float32)
    truth = np.argsort(-queries @ (VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)).T)[:, :10].astype(str)
    with recsvc.open(shop) as db:
        found = [np.isin(hits.ids, best) for hits, best in zip(db.similar_batch(queries), truth, strict=True)]
    assert np.mean(found) >= 0.95


def test_an_array_is_sent_again_when_the_only_worker_that_had_it_dies(client):
    client.wait_for_workers(2)
    with dask_workers(client.scheduler.address) as workers:
        shared = workers.share(np.arange(5))
        get = operator.methodcaller("array")
        assert [array.tolist() for array in workers.map(get, [(shared,)])] == [[0, 1, 2, 3, 4]]
        [holder] = client.who_has()[shared.future.key]
        os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
        assert [array.sum() for array in workers.map(get, [(shared,)] * 8)] == [10] * 8


def test_a_worker_with_another_version_is_named(client, monkeypatch):
    monkeypatch.setattr(module, "_version", lambda: "0.0.1")
    with pytest.raises(recsvc.FailedPrecondition, match=r"0\.0\.1"), dask_workers(client.scheduler.address):
        pass


def test_a_scheduler_that_is_not_there_is_named_and_the_store_stays_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_CONNECT_SECONDS", 0.2)
    recsvc.open(tmp_path).close()
    before = Store(tmp_path).manifest()
    with pytest.raises(recsvc.Unavailable, match="can't reach the Dask scheduler"):
        rebuild(tmp_path, full=True, scheduler=f"127.0.0.1:{free_ports(1)[0]}")
    with pytest.raises(recsvc.InvalidArgument, match="tcp://host:8786"):
        rebuild(tmp_path, full=True, scheduler="http://127.0.0.1:1")
    assert Store(tmp_path).manifest() == before


def test_losing_the_scheduler_ends_the_build_with_its_address(monkeypatch):
    monkeypatch.setattr(module, "_CONNECT_SECONDS", 2)
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        address = cluster.scheduler_address
        with pytest.raises(recsvc.Unavailable, match=address), dask_workers(address) as workers:
            for _ in workers.map(time.sleep, [(0.1,)] * 20):
                cluster.close()


def test_a_scheduler_that_is_lost_while_the_caller_works_alone_is_named_too(monkeypatch):
    monkeypatch.setattr(module, "_CONNECT_SECONDS", 2)
    with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        address = cluster.scheduler_address
        with dask_workers(address) as workers:
            cluster.close()
            eventually(lambda: workers._client.status == "closed")
            for use in (lambda: workers.jobs, lambda: list(workers.map(int, [()]))):
                with pytest.raises(recsvc.Unavailable, match=address):
                    use()
