from pathlib import Path

import pyarrow as pa
import pytest

from storage.generation import Generation, write_generation
from storage.manifest import HALVES, GenerationFile, new_file_name
from storage.replication.mirror import Mirror, open_replica
from storage.replication.publisher import Publisher
from storage.replication.remote import Remote
from storage.segment import Kind
from storage.store import Store


class Words:
    """A store whose halves are lists of words, with a stand-in for the rebuild."""

    def __init__(self, store):
        self.store = store

    def write(self, word, half="documents"):
        self.store.append(half, Kind.UPSERT, pa.table({"word": [word]}))

    def read(self, half="documents"):
        changes = self.store.changes(half, None, 0)
        described = changes.manifest.half(half).generation
        folded = self.store.generation(half, described).facts["words"] if described else []
        return folded + [write.table["word"][0].as_py() for write in changes.writes]

    def halves(self):
        return [self.read(half) for half in HALVES]

    def rebuild(self, half="documents", without=None):
        with self.store.rebuilding():
            last_write, name = self.store.seal(half), new_file_name(half, 1, "generation")
            words = [word for word in self.read(half) if word != without]
            size, checksum = write_generation(self.store.path / name, Generation({}, {"words": words}))
            facts = {"number": 1, "rows": len(words), "built_at": 0, "build_seconds": 0}
            described = GenerationFile(name=name, size=size, checksum=checksum, last_write=last_write, **facts)
            self.store.switch(half, described, {})


class Writer(Words):
    def __init__(self, folder, place):
        super().__init__(Store(folder, create=True))
        self.remote = Remote(str(place))
        self.publish = Publisher(self.store, self.remote).publish


class Replica(Words):
    def __init__(self, folder, place):
        self.remote = Remote(str(place))
        super().__init__(open_replica(folder, self.remote))
        self.pull = Mirror(self.store, self.remote).pull


@pytest.fixture
def place(tmp_path) -> Path:
    return tmp_path / "published"


@pytest.fixture
def writer_in(tmp_path, place):
    return lambda name: Writer(tmp_path / name, place)


@pytest.fixture
def replica_in(tmp_path, place):
    return lambda name: Replica(tmp_path / name, place)


@pytest.fixture
def writer(writer_in):
    return writer_in("writer")


@pytest.fixture
def replica(replica_in):
    return replica_in("replica")
