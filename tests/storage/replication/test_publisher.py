import shutil
import threading

import pytest

from storage.backup import copy_store
from storage.errors import Damaged, Refused, Unreachable
from storage.replication.mirror import restore_published


def unchecked(_):
    pass


def test_a_blank_writer_cannot_overwrite(writer, writer_in, replica):
    writer.write("kept")
    writer.publish()
    with pytest.raises(Refused, match="holds another store"):
        writer_in("blank").publish()
    replica.pull()
    assert replica.read() == ["kept"]


def test_an_older_copy_cannot_overwrite_however_much_it_then_writes(writer, writer_in, tmp_path):
    writer.write("a")
    writer.publish()
    copy_store(writer.store, tmp_path / "older", unchecked)
    writer.write("b")
    writer.publish()
    older = writer_in("older")
    for word in "vwxyz":
        older.write(word)
        older.rebuild()
    with pytest.raises(Refused, match="newer than this copy"):
        older.publish()


@pytest.mark.parametrize("way", ["backup", "publication"])
def test_a_current_copy_takes_over_and_shuts_the_old_writer_out(writer, writer_in, replica, tmp_path, way):
    writer.write("a")
    writer.publish()
    replica.pull()
    if way == "backup":
        copy_store(writer.store, tmp_path / "heir", unchecked)
    else:
        restore_published(writer.remote, tmp_path / "heir", unchecked)
    heir = writer_in("heir")
    heir.write("b")
    heir.publish()
    writer.write("lost")
    with pytest.raises(Refused, match="newer than this copy"):
        writer.publish()
    replica.pull()
    assert replica.read() == ["a", "b"]


@pytest.mark.parametrize("arrives", [False, True])
def test_it_goes_on_after_an_announcement_whose_fate_it_never_learnt(writer, replica, monkeypatch, arrives):
    writer.publish()
    announce = writer.remote.announce

    def timing_out(publication):
        if arrives:
            announce(publication)
        raise Unreachable("timed out")

    with monkeypatch.context() as patch:
        patch.setattr(writer.remote, "announce", timing_out)
        for word in "ab":
            writer.write(word)
            with pytest.raises(Unreachable):
                writer.publish()
    assert writer.publish()
    replica.pull()
    assert replica.read() == ["a", "b"]


def test_nothing_is_announced_when_nothing_has_changed(writer):
    writer.write("a")
    writer.publish()
    first = writer.remote.publication()
    writer.publish()
    assert writer.remote.publication() == first


def test_a_long_journal_has_few_parts_and_other_files_are_left_alone(writer, replica, place):
    writer.publish()
    (place / "files" / "notes.txt").write_text("mine")
    words = [f"{number:5000}" for number in range(120)]
    for word in words:
        writer.write(word)
        writer.publish()
    assert len(writer.remote.sizes()) <= 8
    assert (place / "files" / "notes.txt").exists()
    replica.pull()
    assert replica.read() == words


def test_files_that_went_missing_are_sent_again(writer, replica, place):
    writer.write("a")
    writer.rebuild()
    writer.write("b")
    writer.publish()
    shutil.rmtree(place / "files")
    writer.publish()
    replica.pull()
    assert replica.read() == ["a", "b"]


def test_a_damaged_generation_never_replaces_a_sound_one(writer, replica):
    writer.write("a")
    writer.rebuild()
    writer.publish()
    writer.rebuild()
    path = writer.store.path / writer.store.manifest().documents.generation.name
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    with pytest.raises(Damaged, match="checksum"):
        writer.publish()
    replica.pull()
    assert replica.read() == ["a"]


def test_writes_are_published_while_a_generation_uploads(writer, replica, monkeypatch):
    writer.write("a")
    writer.publish()
    writer.rebuild()
    release, upload = threading.Event(), writer.remote.upload

    def slow(name, blocks):
        assert name.endswith(".part") or release.wait(60)
        upload(name, blocks)

    monkeypatch.setattr(writer.remote, "upload", slow)
    for word in "bc":
        writer.write(word)
        assert not writer.publish(patience=0)
    replica.pull()
    assert replica.read() == ["a", "b", "c"]
    release.set()
    assert writer.publish()
    replica.pull()
    assert replica.read() == ["a", "b", "c"]
    assert replica.store.manifest().names() == writer.store.manifest().names()


def test_a_published_folder_is_private(writer, place):
    writer.write("a")
    writer.publish()
    assert {path.stat().st_mode & 0o077 for path in (place, *place.rglob("*"))} == {0}
