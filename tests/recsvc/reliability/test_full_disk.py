import resource
from contextlib import contextmanager

import numpy as np
import pytest

import recsvc
from storage import segment

VECTORS = np.random.default_rng(0).normal(size=(3000, 32))


@contextmanager
def files_limited_to(size):
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


@pytest.mark.parametrize("room", [100, 5000, 200_000])
@pytest.mark.parametrize("indexed", [False, True])
def test_a_full_disk_refuses_writes_serves_reads_and_recovers(tmp_path, monkeypatch, room, indexed):
    # So that some pieces of the refused write do reach the disk.
    monkeypatch.setattr(segment, "PIECE_BYTES", 50_000)
    with recsvc.open(tmp_path) as db:
        db.upsert_documents(range(100), VECTORS[:100])
        if indexed:
            db.reindex()
        before = db.similar(VECTORS[0])
        with files_limited_to(room):
            with pytest.raises(recsvc.ResourceExhausted, match="disk is full"):
                db.upsert_documents(range(3000), -VECTORS)
            assert db.similar(VECTORS[0]) == recsvc.open(tmp_path).similar(VECTORS[0]) == before
        db.upsert_documents(range(100, 3000), VECTORS[100:])
        db.reindex()

        db.delete_documents([1])
        with files_limited_to(room), pytest.raises(recsvc.ResourceExhausted, match="disk is full"):
            db.reindex()
        assert "disk is full" in db.status().rebuild_error
        assert len(list(tmp_path.glob("*.generation"))) == 1
        db.reindex()
        assert (db.status().documents.count, db.similar(VECTORS[0], k=1).ids) == (2999, ["0"])
