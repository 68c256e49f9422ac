import json
import stat
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import xxhash

from storage import segment
from storage.errors import Damaged, Missing, Refused
from storage.segment import Kind
from storage.store import Store


def append(store, *values):
    with store.lock("write"):
        store.append("users", Kind.PURCHASES, pa.table({"value": values}))


def values(store, after=0):
    return [write.table["value"].to_pylist() for write in store.changes("users", None, after).writes]


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store", create=True)


def test_writes_are_numbered_across_sealed_segments(store):
    append(store, 1, 2)
    assert store.seal("users") == 1
    assert store.seal("users") == 1
    append(store, 3)
    assert values(store) == [[1, 2], [3]]
    assert values(Store(store.path), after=1) == [[3]]
    backlog = store.backlog("users")
    assert (backlog.writes, backlog.rows, backlog.erasures) == (2, 3, 0)
    assert store.backlog("documents").oldest is None


def test_a_write_larger_than_a_piece_comes_back_whole(store, monkeypatch):
    monkeypatch.setattr(segment, "PIECE_BYTES", 1000)
    append(store, *range(5000))
    assert values(store) == [list(range(5000))]


def test_concurrent_writers_and_seals_lose_nothing(store):
    def work(number):
        own = Store(store.path)
        return own.seal("users") if number % 10 == 0 else append(own, number)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(100)))
    assert sorted(values(store)) == [[number] for number in range(100) if number % 10]


def test_the_stamp_changes_only_with_its_half_or_the_manifest(store):
    append(store, 1)
    documents, users = store.head.stamp("documents"), store.head.stamp("users")
    append(Store(store.path), 2)
    assert store.head.stamp("documents") == documents
    assert store.head.stamp("users") != users


def test_files_are_private(store):
    append(store, 1)
    for path in (store.path, *store.path.iterdir()):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_a_role_has_one_holder(store):
    with store.exclusive("server"), pytest.raises(Refused, match="another server"), store.exclusive("server"):
        pass


def test_a_missing_store_is_not_made_unasked(tmp_path):
    with pytest.raises(Missing):
        Store(tmp_path / "nothing")
    assert not list(tmp_path.iterdir())


def test_data_without_its_manifest_is_never_taken_for_a_new_store(store):
    append(store, 1)
    (store.path / "manifest").unlink()
    with pytest.raises(Damaged, match="manifest is damaged: it is missing"):
        Store(store.path, create=True)


def test_a_newer_format_is_told_apart_from_damage(store):
    body = json.dumps({"format": 2, "something": "new"}).encode()
    (store.path / "manifest").write_bytes(b"%s\n%s\n" % (body, xxhash.xxh3_64_hexdigest(body).encode()))
    with pytest.raises(Refused, match=r"format 2.*Upgrade"):
        Store(store.path)


def test_tidying_leaves_a_running_rebuild_alone(store):
    unnamed = store.path / "users-9-ab.generation"
    with store.rebuilding():
        unnamed.write_text("x")
        store.tidy()
        assert unnamed.exists()
    unnamed.write_text("x")
    store.tidy()
    assert not unnamed.exists()


def test_a_rebuild_sweeps_only_the_stores_own_leftovers(store):
    append(store, 1)
    for name in ("users-9-ab.generation", "notes.txt"):
        (store.path / name).write_text("x")
    with store.rebuilding():
        assert store.is_rebuilding()
    assert not store.is_rebuilding()
    assert not (store.path / "users-9-ab.generation").exists()
    assert (store.path / "notes.txt").exists()
    assert values(store) == [[1]]


def test_asking_whether_a_rebuild_runs_does_not_look_like_one(store):
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(lambda _: store.is_rebuilding(), range(1000)))
    with store.rebuilding():
        assert store.is_rebuilding()
