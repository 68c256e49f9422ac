import numpy as np
import pytest

import recsvc
from recsvc import Document


def test_a_document_comes_back_as_it_was_written(db, settle):
    attributes = {"brand": "Müller", "price": 9.5, "stock": 2**60 + 1, "sale": True, "tags": ["a", "b"], "none": []}
    db.upsert_documents(["full", "bare"], [[0.1, 3], None], [attributes, None], ["line\nbreak", None])
    settle(db)
    assert db.get_documents(["bare", "unknown", "full"]) == [
        Document("bare", None, None, {}),
        Document("full", np.float32([0.1, 3]).tolist(), "line\nbreak", attributes),
    ]
    assert db.get_documents("full", with_vectors=False)[0].vector is None


def test_ids_are_opaque_text(db, settle):
    ids = ["007", "7", "1e5", "NA", "null", "1234567890123456789", "Müller", "東京", "a", "A", " a", "x\ny", "é" * 512]
    db.upsert_documents(ids, np.eye(len(ids)))
    settle(db)
    assert [hits.ids[0] for hits in db.similar_batch(np.eye(len(ids)))] == ids
    assert db.document_ids() == sorted(ids)
    assert db.document_ids(after="7", limit=2) == ["A", "Müller"]
    assert db.get_documents([7])[0].id == "7"


def test_the_last_write_of_an_id_wins(db, settle):
    db.upsert_documents(["a", "b"], [[1, 0], [0, 1]], [{"old": 1}, None])
    settle(db)
    db.delete_documents(["b", "never there"])
    db.upsert_documents(["a", "a"], [[1, 1], [-1, 0]])
    for _ in range(2):
        assert list(db.similar([-1, 0])) == [("a", pytest.approx(1))]
        assert db.get_documents("a")[0].attributes == {}
        assert db.status().documents.count == 1
        db.reindex()


def test_updating_attributes_keeps_the_rest_of_a_document(db, settle):
    db.upsert_documents(["a", "b"], [[1, 0], [0, 1]], [{"price": 5, "brand": "x", "sale": True}, None], ["text", None])
    settle(db)
    db.update_attributes(["a", "a"], [{"price": 7}, {"sale": None}])
    for _ in range(2):
        assert db.get_documents("a") == [Document("a", [1, 0], "text", {"price": 7, "brand": "x"})]
        assert db.similar([0, 1], filter={"price": 7}).ids == ["a"]
        assert db.similar([0, 1], filter={"price": 5}).ids == []
        assert db.similar([0, 1]).ids == ["b", "a"]
        db.reindex()
    with pytest.raises(recsvc.NotFound, match="'c'"):
        db.update_attributes(["a", "c"], [{"price": 1}, {"price": 1}])
    assert db.get_documents("a")[0].attributes["price"] == 7


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        ({"vectors": [[1, 1], [np.nan, 1]]}, "'bad' contains NaN"),
        ({"vectors": [[1, 1], [np.inf, 1]]}, "'bad' contains NaN or infinity"),
        ({"vectors": [[1, 1], [1e30, 1]]}, "'bad' has a value beyond"),
        ({"vectors": [[1, 1], [1, 2, 3]]}, "'bad' has dimension 3"),
        ({"vectors": np.ones((2, 3))}, "has dimension 3, but the store's dimension is 2"),
        ({"vectors": [[1, 1], [0, 0]]}, "'bad' is a zero vector"),
        ({"vectors": [[1, 1], ["1", "2"]]}, "must hold numbers"),
        ({"vectors": [[1, 1]]}, "2 values of id but 1 of vector"),
        ({"ids": ["good", ""]}, "id is empty"),
        ({"ids": ["good", None]}, "must be text"),
        ({"ids": ["good", 1.5]}, "must be text"),
        ({"ids": ["good", "a\0b"]}, "NUL"),
        ({"ids": ["good", "\ud800"]}, "not valid Unicode"),
        ({"ids": ["good", "x" * 1025]}, "the limit is 1,024"),
        ({"attributes": [None, {"price": float("nan")}]}, "'price' is NaN"),
        ({"attributes": [None, {"size": {"eu": 40}}]}, "'size' must be text, a number or a boolean"),
        ({"attributes": [None, {"sizes": [40]}]}, "may hold only text"),
        ({"texts": [None, "x" * 1_000_001]}, "over the limit"),
    ],
)
def test_a_bad_batch_is_refused_whole_and_names_its_cause(db, batch, cause):
    db.upsert_documents(["first"], [[1, 0]])
    with pytest.raises(recsvc.InvalidArgument, match=cause):
        db.upsert_documents(**{"ids": ["good", "bad"]} | batch)
    assert db.document_ids() == ["first"]


def test_a_refused_first_batch_does_not_fix_the_dimension(db):
    with pytest.raises(recsvc.InvalidArgument):
        db.upsert_documents(["a"], [[np.nan, 1, 1]])
    db.upsert_documents([], [])
    assert db.status().dimension is None


def test_status_counts_what_waits_for_a_rebuild(db):
    db.upsert_documents(["a", "b"], [[1, 0], [0, 1]])
    db.record_purchases(["u", "u", "v"], ["a", "b", "a"])
    status = db.status()
    assert (status.metric, status.dimension, status.rebuilding) == ("cosine", 2, False)
    assert (status.documents.count, status.documents.pending_rows, status.documents.generation) == (2, 2, 0)
    assert (status.users.count, status.users.pending_writes, status.users.built_at) == (2, 1, None)
    db.reindex("users")
    status = db.status()
    assert (status.documents.generation, status.users.generation, status.users.pending_rows) == (0, 1, 0)
    assert (status.purchases, status.items, status.users.recall) == (3, 2, 1)
