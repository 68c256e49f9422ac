import random
import shutil
import threading
from contextlib import suppress

import pytest

from storage import segment
from storage.errors import DamagedPublication, Missing, Refused, Unreachable
from storage.manifest import HALVES
from storage.replication.standing import replica_lag


@pytest.mark.parametrize("seed", range(4))
def test_a_replica_holds_a_prefix_through_outages_and_restarts_and_then_all(writer, replica_in, monkeypatch, seed):
    chance, replica = random.Random(seed), replica_in("replica")
    writer.publish()

    def fail_at_times(remote, method):
        original = getattr(remote, method)

        def flaky(*arguments):
            if chance.random() < 0.2:
                raise Unreachable("down")
            return original(*arguments)

        monkeypatch.setattr(remote, method, flaky)

    for method in "upload", "announce", "remove_all_but":
        fail_at_times(writer.remote, method)
    for step in range(120):
        action = chance.choice(["write"] * 5 + ["publish", "pull"] * 3 + ["rebuild", "restart"])
        with suppress(Unreachable):
            if action == "write":
                writer.write(str(step), chance.choice(HALVES))
            elif action == "rebuild":
                writer.rebuild(chance.choice(HALVES))
            elif action == "publish":
                writer.publish()
            elif action == "pull":
                replica.pull()
            else:
                replica = replica_in("replica")
                fail_at_times(replica.remote, "download")
        for served, written in zip(replica.halves(), writer.halves(), strict=True):
            assert served == written[: len(served)]
    monkeypatch.undo()
    for half in HALVES:
        writer.rebuild(half)
    writer.write("last")
    assert writer.publish()
    replica.pull()
    assert replica.halves() == writer.halves()


def test_a_write_of_several_pieces_arrives(writer, replica, monkeypatch):
    monkeypatch.setattr(segment, "PIECE_BYTES", 1000)
    writer.write("long" * 1000)
    writer.publish()
    replica.pull()
    assert replica.read() == ["long" * 1000]


def test_what_a_rebuild_drops_leaves_the_place_and_the_replica(writer, replica, tmp_path):
    def holders():
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        return {path.relative_to(tmp_path).parts[0] for path in files if b"secret" in path.read_bytes()}

    writer.write("secret")
    writer.rebuild()
    writer.write("secret")
    writer.publish()
    replica.pull()
    assert holders() == {"writer", "published", "replica"}
    writer.rebuild(without="secret")
    writer.publish()
    replica.pull()
    assert holders() == set()


@pytest.mark.parametrize("kind", ["generation", "part"])
@pytest.mark.parametrize("harm", ["cut short", "flipped", "missing"])
def test_a_damaged_file_is_never_served(writer, replica, place, kind, harm):
    writer.write("a")
    writer.publish()
    replica.pull()
    writer.write("b")
    if kind == "generation":
        writer.rebuild()
    writer.publish()
    [path] = place.glob(f"files/*.{kind}")
    content = path.read_bytes()
    path.write_bytes(content[:-9] if harm == "cut short" else content[:-1] + bytes([content[-1] ^ 1]))
    if harm == "missing":
        path.unlink()
    with pytest.raises(DamagedPublication, match=path.name):
        replica.pull()
    assert replica.read() == ["a"]


def test_a_damaged_publication_is_named(writer, replica, place):
    writer.publish()
    (place / "publication").write_bytes((place / "publication").read_bytes()[:-30])
    with pytest.raises(DamagedPublication, match="publication is damaged"):
        replica.pull()


def test_a_file_replaced_in_mid_pull_is_no_failure(writer, replica, monkeypatch):
    writer.write("a")
    writer.publish()
    download = replica.remote.download

    def overtaken(name):
        monkeypatch.undo()
        writer.write("b")
        writer.publish()
        return download(name)

    monkeypatch.setattr(replica.remote, "download", overtaken)
    replica.pull()
    assert replica.read() == ["a", "b"]


def test_writes_are_served_while_a_generation_downloads(writer, replica, monkeypatch):
    writer.write("a")
    writer.publish()
    replica.pull()
    writer.rebuild()
    release, download = threading.Event(), replica.remote.download

    def slow(name):
        assert name.endswith(".part") or release.wait(60)
        return download(name)

    monkeypatch.setattr(replica.remote, "download", slow)
    for word in "bc":
        writer.write(word)
        writer.publish()
        replica.pull(patience=0)
    assert replica.read() == ["a", "b", "c"]
    release.set()
    replica.pull()
    assert replica.read() == ["a", "b", "c"]
    assert replica.store.manifest().names() == writer.store.manifest().names()


def test_it_keeps_its_data_if_the_place_is_emptied_rolled_back_or_reused(writer, writer_in, replica, place, tmp_path):
    writer.write("a")
    writer.publish()
    shutil.copytree(place, tmp_path / "earlier")
    writer.write("b")
    writer.publish()
    replica.pull()
    shutil.rmtree(place)
    with pytest.raises(Missing):
        replica.pull()
    writer_in("blank").publish()
    with pytest.raises(Refused, match="does not follow on"):
        replica.pull()
    shutil.copytree(tmp_path / "earlier", place, dirs_exist_ok=True)
    with pytest.raises(Refused, match="does not follow on"):
        replica.pull()
    assert replica.read() == ["a", "b"]


def test_a_writers_folder_is_never_followed_into(writer, replica_in):
    writer.write("a")
    with pytest.raises(Refused, match="not a replica"):
        replica_in("writer")
    assert writer.read() == ["a"]


def test_there_is_a_lag_only_once_the_replica_is_whole(writer, replica):
    writer.publish()
    assert replica_lag(replica.store.path) is None
    replica.pull()
    assert 0 <= replica_lag(replica.store.path) < 60
    assert replica_lag(writer.store.path) is None
