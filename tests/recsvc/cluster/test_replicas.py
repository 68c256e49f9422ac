"""Writers and replicas as real processes, with a folder between them, and with S3 if SeaweedFS is installed."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import numpy as np
import pytest

import recsvc
from recsvc.cluster.publishing import publish, remote_at
from recsvc.engine.maintenance import restore
from recsvc.server.roles.publishing_writer import PublishingWriter
from recsvc.server.roles.replica import Replica
from recsvc.server.roles.temporary import temporary_folder
from storage.errors import Taken
from storage.replication.mirror import Mirror, open_replica
from storage.replication.publisher import Publisher
from storage.replication.standing import Superseded
from storage.store import Store
from tests.recsvc.cluster.places import FolderPlace, S3Place
from tests.serving import ServerProcess, eventually, health

VECTORS = np.random.default_rng(0).standard_normal((300, 8), np.float32)


def cli(*arguments):
    return subprocess.run([sys.executable, "-m", "recsvc", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(params=[FolderPlace, S3Place])
def place(request, tmp_path):
    with request.param(tmp_path / "place") as started:
        yield started


@pytest.fixture
def shop(tmp_path):
    with recsvc.open(tmp_path / "writer", metric="l2") as db:
        db.upsert_documents([f"item{number}" for number in range(300)], VECTORS)
        db.record_purchases(["ann", "ann", "forget-me", "forget-me"], ["item1", "item2", "item1", "item3"])
    return tmp_path / "writer"


def keep_asking(address, stop):
    calls = 0
    with recsvc.connect(address) as db:
        while not stop.wait(0.005):
            assert db.similar(VECTORS[7], k=1).ids == ["item7"]
            calls += 1
    return calls


def test_a_replica_serves_through_rebuilds_an_outage_and_the_loss_of_the_writers_volume(place, shop, tmp_path):
    def published_bytes():
        remote = remote_at(place.url)
        return b"".join(block for name in remote.sizes() for block in remote.download(name))

    def generations(db):
        status = db.status()
        return status.documents.generation, status.users.generation

    flags = f"--publish={place.url}", "--advertise=writer.example:50051", "--rebuild-interval=0"
    with ExitStack() as stack:
        follower = ServerProcess(tmp_path / "replica", f"--follow={place.url}")
        stack.callback(follower.stop)
        leader = stack.enter_context(ServerProcess(shop, *flags))
        writer = stack.enter_context(recsvc.connect(leader.address))
        replica = stack.enter_context(recsvc.connect(follower.__enter__().address))
        stop = Event()
        asking = stack.enter_context(ThreadPoolExecutor()).submit(keep_asking, follower.address, stop)
        stack.callback(stop.set)

        for change in (lambda: replica.delete_documents(["item7"]), lambda: replica.erase_user("ann"), replica.reindex):
            with pytest.raises(recsvc.FailedPrecondition, match=r"read-only replica.*writer\.example:50051"):
                change()
        assert writer.status().replica_lag_seconds is None

        writer.delete_documents(["item9"])
        eventually(lambda: not replica.get_documents(["item9"]))
        assert b"forget-me" in published_bytes()
        writer.erase_user("forget-me")
        writer.reindex()
        eventually(lambda: generations(replica) == generations(writer))
        assert replica.recommend("ann") == writer.recommend("ann")
        eventually(lambda: len(remote_at(place.url).sizes()) == len(list(tmp_path.glob("replica/*-*-*"))) == 2)
        assert b"forget-me" not in published_bytes()
        assert not any(b"forget-me" in path.read_bytes() for path in tmp_path.glob("replica/*"))

        with place.down():
            writer.delete_documents(["item10"])
            eventually(lambda: replica.status().replica_lag_seconds > 1.5)
            eventually(lambda: leader.metric("recsvc_replication_lag_seconds", role="writer") > 1)
            assert follower.metric("recsvc_replication_lag_seconds", role="replica") > 1
        eventually(lambda: not replica.get_documents(["item10"]))

        writer.upsert_documents(["last"], [[9] * 8])
        assert leader.stop() == 0
        shutil.rmtree(shop)
        blank = ServerProcess(shop, *flags)
        assert blank.wait() == 1
        assert "recsvc restore" in "".join(blank.lines)
        assert "Restored" in cli("restore", place.url, "--store", shop).stdout
        with recsvc.open(shop) as restored:
            assert restored.similar([9] * 8, k=1).ids == ["last"]
            assert restored.record_purchases(["forget-me"], ["item1"], [1_600_000_000]) == 0
            restored.delete_documents(["item11"])
        assert "Published" in cli("publish", place.url, "--store", shop).stdout
        eventually(lambda: not replica.get_documents(["item11"]))
        stop.set()
        assert asking.result() > 0


@pytest.mark.parametrize("successor", ["a copy", "another store"])
def test_a_superseded_writer_refuses_writes_until_it_publishes_elsewhere(shop, tmp_path, successor):
    place, heir = str(tmp_path / "place"), tmp_path / "heir"
    writer = PublishingWriter(shop, place, "old:1")
    with writer.running(), recsvc.open(shop) as old:
        eventually(remote_at(place).publication)
        # The old writer is idle, and sees nothing until the other has published.
        with writer.store.lock("publish"):
            if successor == "a copy":
                restore(place, heir)
            else:
                shutil.rmtree(place)
            with recsvc.open(heir) as new:
                new.delete_documents(["item1"])
            Publisher(Store(heir), remote_at(place), "new:1").publish()
        eventually(lambda: Superseded.read(shop), seconds=20)
        for change in (lambda: old.delete_documents(["item7"]), lambda: old.record_purchases(["bob"], ["item1"])):
            with pytest.raises(recsvc.FailedPrecondition, match=r"taken over .*the writer at new:1"):
                change()
        assert old.similar(VECTORS[7], k=1).ids == ["item7"]

    with recsvc.open(shop) as old:
        with pytest.raises(recsvc.FailedPrecondition, match="taken over"):
            old.erase_user("ann")
        publish(shop, str(tmp_path / "elsewhere"))
        old.erase_user("ann")


def test_publishing_to_the_wrong_place_by_mistake_stops_no_writes(shop, tmp_path):
    recsvc.open(tmp_path / "other").close()
    place = publish(tmp_path / "other", str(tmp_path / "place"))
    with pytest.raises(recsvc.FailedPrecondition, match="holds another store"):
        publish(shop, place)
    with pytest.raises(Taken):
        PublishingWriter(shop, place, "writer:1")
    with recsvc.open(shop) as db:
        assert db.record_purchases(["bob"], ["item1"]) == 1


def test_a_killed_replicas_folder_is_removed_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with temporary_folder() as live:
        Store(live, create=True)
        abandoned = shutil.copytree(live, tmp_path / "recsvc-replica-killed")
        named_alike = Store(tmp_path / "recsvc-replica-mine", create=True).path
        with temporary_folder():
            assert live.exists() and named_alike.exists() and not abandoned.exists()


def test_a_replica_needs_no_folder_and_is_not_ready_before_there_is_something_to_serve(tmp_path):
    waiting = ServerProcess(None, f"--follow={tmp_path / 'empty'}", TMPDIR=str(tmp_path))
    assert "nothing is published" in waiting.wait_for("replication failed")["error"]
    assert health(waiting.wait_for("catching up")["probes"], "readiness") == "NOT_SERVING"
    assert list(tmp_path.glob("recsvc-replica-*"))
    assert waiting.stop() == 0
    assert not list(tmp_path.glob("recsvc-replica-*"))


@pytest.fixture
def replica_folder(shop, tmp_path):
    remote = remote_at(publish(shop, str(tmp_path / "place")))
    Mirror(open_replica(tmp_path / "replica", remote), remote).pull()
    return tmp_path / "replica"


def test_a_replica_that_has_been_whole_starts_while_the_place_is_down(replica_folder, tmp_path):
    shutil.rmtree(tmp_path / "place")
    replica = Replica(replica_folder, str(tmp_path / "place"))
    with replica.running():
        assert eventually(replica.can_serve)


def test_a_replicas_folder_can_be_read_but_not_changed(replica_folder, tmp_path):
    with recsvc.open(replica_folder) as db:
        assert db.similar(VECTORS[7], k=1).ids == ["item7"]
        for change in (
            lambda: db.upsert_documents(["new"], VECTORS[:1]),
            lambda: db.update_attributes(["item1"], [{"price": 1}]),
            lambda: db.record_purchases(["bob"], ["item1"]),
            lambda: publish(replica_folder, str(tmp_path / "elsewhere")),
            db.reindex,
        ):
            with pytest.raises(recsvc.FailedPrecondition, match="read-only replica"):
                change()


def test_restoring_if_lost_acts_only_on_a_missing_store_that_was_published(shop, tmp_path):
    place = str(tmp_path / "place")
    assert not restore(place, tmp_path / "new", if_lost=True)
    with pytest.raises(recsvc.NotFound, match="nothing is published"):
        restore(f"file://{place}", tmp_path / "new")
    publish(shop, place)
    assert not restore(place, shop, if_lost=True)
    with pytest.raises(recsvc.FailedPrecondition, match="already holds a store"):
        restore(place, shop)
    assert restore(place, tmp_path / "new", if_lost=True)
    with recsvc.open(tmp_path / "new") as db:
        assert db.status().documents.count == 300


@pytest.mark.parametrize("url", ["", "nonsense://bucket/shop"])
def test_a_wrong_url_is_refused(shop, url):
    with pytest.raises(recsvc.InvalidArgument, match="s3://bucket/shop"):
        publish(shop, url)


def test_without_the_extra_the_message_says_how_to_install_it(shop, tmp_path):
    script = "import sys; sys.modules['fsspec'] = None; from recsvc.cli import main; main()"
    command = [sys.executable, "-c", script, "publish", tmp_path / "place", "--store", shop]
    assert 'pip install ".[cluster]"' in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_generation_of_many_blocks_goes_through_s3_and_a_wrong_bucket_or_key_is_named(tmp_path, monkeypatch):
    with S3Place(tmp_path / "place") as place:
        remote, blocks = remote_at(place.url), [os.urandom(1 << 20) * 16 for _ in range(7)]
        remote.upload("users-1-0a.generation", blocks)
        assert list(remote.download("users-1-0a.generation")) == blocks
        assert not restore(place.url, tmp_path / "restored", if_lost=True)
        with pytest.raises(recsvc.Unavailable, match="bucket does not exist"):
            restore("s3://mistyped/shop", tmp_path / "restored", if_lost=True)
        with monkeypatch.context() as patch:
            patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
            with pytest.raises(recsvc.Unavailable, match="can't use s3://bucket/shop"):
                restore(place.url, tmp_path / "restored", if_lost=True)
