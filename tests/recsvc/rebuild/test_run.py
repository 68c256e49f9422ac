import numpy as np
import pytest

import recsvc
from recsvc.rebuild.run import rebuild


@pytest.fixture
def db(tmp_path):
    with recsvc.open(tmp_path) as db:
        db.upsert_documents(range(300), np.random.default_rng(0).normal(size=(300, 8)))
        db.record_purchases(["u", "u", "v"], [1, 2, 1])
        yield db


def test_only_halves_with_something_new_are_rebuilt(db):
    assert rebuild(db.path) == ["documents", "users"]
    assert rebuild(db.path) == []
    db.delete_documents([1])
    assert rebuild(db.path) == ["documents"]
    assert rebuild(db.path, "users", full=True) == ["users"]


def test_the_store_keeps_changed_settings(db):
    rebuild(db.path)
    assert rebuild(db.path, settings={"documents": {"alpha": 3.0}}) == ["documents"]
    rebuild(db.path, full=True, settings={"users": {"neighbors": 7}})
    status = recsvc.open(db.path).status()
    assert (status.documents.settings["alpha"], status.users.settings["neighbors"]) == (3, 7)


@pytest.mark.parametrize(("settings", "cause"), [({"alpha": 0.5}, "alpha"), ({"beta": 1}, "no setting 'beta'")])
def test_wrong_settings_are_refused_before_any_work(db, settings, cause):
    with pytest.raises(recsvc.InvalidArgument, match=cause):
        rebuild(db.path, settings={"documents": settings})
    assert db.status().documents.generation == 0


def test_writes_that_arrive_meanwhile_are_kept(db):
    def progress(stage, done, total):
        if (stage, done) == ("reading documents", 0):
            db.upsert_documents(["late"], np.ones((1, 8)))

    rebuild(db.path, progress=progress)
    status = db.status().documents
    assert (status.count, status.generation, status.pending_rows) == (301, 1, 1)
    assert db.similar(np.ones(8), k=1).ids == ["late"]


def test_a_failure_leaves_the_old_generation_serving_and_shows_until_a_success(db):
    def progress(stage, done, total):
        if stage == "writing documents":
            raise RuntimeError("a secret path")

    db.reindex()
    db.delete_documents([1])
    before = db.similar(np.ones(8))
    with pytest.raises(RuntimeError):
        rebuild(db.path, progress=progress)
    status = db.status()
    assert (status.documents.generation, status.rebuild_error) == (1, "internal error (RuntimeError)")
    assert db.similar(np.ones(8)) == before
    db.reindex("users")
    assert db.status().rebuild_error == status.rebuild_error
    db.reindex()
    assert (db.status().documents.count, db.status().rebuild_error) == (299, None)
