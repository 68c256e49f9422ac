import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import recsvc
from recsvc.engine.maintenance import backup, restore, verify
from storage.replication.standing import Following
from tests.oracles import recall

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(2000, 12)).astype(np.float32)
IDS = [f"d{row}" for row in range(len(VECTORS))]
USERS = [f"u{number}" for number in range(100)]


def answers(db):
    return db.similar_batch(VECTORS[:50]), db.recommend_batch(USERS)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


@pytest.fixture
def db(tmp_path):
    """Both halves indexed, with writes waiting over them."""
    rng = np.random.default_rng(1)
    with recsvc.open(tmp_path / "store", "l2") as db:
        for rows in (slice(0, 1800), slice(1800, None)):
            db.reindex()
            db.upsert_documents(IDS[rows], VECTORS[rows])
            db.record_purchases(rng.choice(USERS, len(IDS[rows])), rng.choice(IDS[:200], len(IDS[rows])))
        yield db


def test_a_restart_gives_the_same_answers_without_a_rebuild(db):
    with recsvc.open(db.path) as again:
        assert answers(again) == answers(db)
        assert again.status() == db.status()
        assert again.status().documents.generation == 1


def test_the_metric_is_fixed_once_it_is_named_or_used(tmp_path):
    recsvc.open(tmp_path).record_purchases(["u"], ["a"])
    assert recsvc.open(tmp_path, "dot").status().metric == "dot"
    with pytest.raises(recsvc.FailedPrecondition, match="metric is dot, not l2"):
        recsvc.open(tmp_path, "l2")
    with pytest.raises(recsvc.InvalidArgument, match="cosine, l2, dot"):
        recsvc.open(tmp_path, "euclid")


def test_a_closed_store_says_so(db):
    db.close()
    with pytest.raises(recsvc.FailedPrecondition, match="closed"):
        db.status()


def test_eight_threads_get_the_answers_of_one(db):
    expected = [db.similar(vector) for vector in VECTORS[:500]]
    with ThreadPoolExecutor(8) as threads:
        for found in threads.map(lambda _: [db.similar(vector) for vector in VECTORS[:500]], range(200)):
            assert found == expected


def test_writers_read_their_own_writes_while_rebuilds_switch(db):
    def write_and_read(number):
        with recsvc.open(db.path) as own:
            for step in range(10):
                id, vector = f"new{number}-{step}", np.full(12, 10 + 10 * number + step)
                own.upsert_documents([id], [vector])
                own.record_purchases([f"buyer{number}"], [id])
                assert db.get_documents(id)[0].vector == vector.tolist()
                assert len(db.get_user(f"buyer{number}")) == step + 1

    with ThreadPoolExecutor(4) as threads:
        writers = [threads.submit(write_and_read, number) for number in range(4)]
        while not all(writer.done() for writer in writers):
            db.reindex()
    for writer in writers:
        writer.result()
    assert recsvc.open(db.path).status().documents.count == 2040


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_use_the_store(db):
    answers(db)
    child = multiprocessing.get_context("fork").Process(target=lambda: recsvc.open(db.path).delete_documents(["d0"]))
    child.start()
    child.join()
    assert (child.exitcode, db.get_documents("d0")) == (0, [])


def test_deleting_most_documents_keeps_the_recall(db):
    db.delete_documents(IDS[200:])
    for _ in range(2):
        assert recall(db.similar_batch(VECTORS[-100:]), IDS[:200], VECTORS[:200], VECTORS[-100:], "l2") >= 0.95
        db.reindex()


def test_adding_and_deleting_over_and_over_does_not_grow_the_store(tmp_path):
    sizes = []
    with recsvc.open(tmp_path) as db:
        for turn in range(20):
            vectors = np.roll(VECTORS, 100 * turn, axis=0)[:500]
            db.upsert_documents(IDS[:500], vectors)
            if turn % 2:
                db.reindex()
            assert recall(db.similar_batch(VECTORS[:20]), IDS[:500], vectors, VECTORS[:20], "cosine") >= 0.95
            db.delete_documents(IDS[:500])
            assert db.similar(VECTORS[0]).ids == []
            db.reindex()
            sizes.append(size_of(tmp_path))
    assert max(sizes) - sizes[0] < 100


def test_a_replaced_generation_is_unmapped(db):
    answers(db)
    db.reindex()
    maps = Path("/proc/self/maps").read_text().splitlines()
    assert not [line for line in maps if str(db.path) in line and "(deleted)" in line]


def test_after_a_rebuild_an_erased_user_is_in_no_file(db, tmp_path):
    secrets = [b"erased-person", b"only-they-bought", b"their-order", b"their-later-order"]
    db.record_purchases(["erased-person"] * 2, ["only-they-bought", "d1"], [1, 2], event_ids=["their-order"] * 2)
    db.reindex()
    db.record_purchases(["erased-person"], ["d2"], [3], event_ids=["their-later-order"])

    def found():
        content = b"".join(path.read_bytes() for path in db.path.rglob("*") if path.is_file())
        return [secret for secret in secrets if secret in content]

    assert found() == secrets
    db.erase_user("erased-person")
    db.reindex("users")
    assert db.record_purchases(["erased-person", "u1"], ["only-they-bought", "d1"], [1, 1]) == 1
    assert found() == []


def test_a_backup_is_the_store_at_that_moment_and_overwrites_nothing(db, tmp_path):
    before = answers(db)
    backup(db.path, tmp_path / "backup")
    db.delete_documents(IDS)
    db.reindex()
    restore(tmp_path / "backup", tmp_path / "restored")
    assert verify(tmp_path / "restored").documents.count == 2000
    with recsvc.open(tmp_path / "restored") as restored:
        assert answers(restored) == before
        restored.delete_documents(["d0"])
        restored.reindex()
    with pytest.raises(recsvc.FailedPrecondition, match="already holds a store"):
        restore(tmp_path / "backup", db.path)
    with pytest.raises(recsvc.NotFound, match="no store"):
        restore(tmp_path / "nothing", tmp_path / "other")


def test_a_large_k_over_few_documents_takes_little_memory(tmp_path):
    with recsvc.open(tmp_path) as db:
        db.upsert_documents(IDS[:3], VECTORS[:3])
        db.similar(VECTORS[0])
        tracemalloc.start()
        lists = db.similar_batch(VECTORS[:100], k=10_000)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert {len(hits) for hits in lists} == {3}
    assert peak < 1_000_000


def test_a_replica_opens_with_the_metric_that_it_has(tmp_path):
    recsvc.open(tmp_path, "l2").close()
    Following(source="elsewhere").write(tmp_path)
    with recsvc.open(tmp_path, "l2") as db:
        assert db.status().metric == "l2"


def test_a_refresh_leaves_a_bulk_load_to_the_first_read_or_the_rebuild(db):
    db.refresh()
    db.upsert_documents(range(10_000), np.tile(VECTORS, (5, 1)))
    db.refresh()
    assert db._open.documents.is_far_behind()
    assert db.status().documents.count == 12_000
    assert not db._open.documents.is_far_behind()
