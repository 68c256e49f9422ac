"""A store of every format ever released opens whole. The archives in formats/ were made by `fill`, and never change."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import recsvc
from storage.manifest import FORMAT
from tests.oracles import recall

# Enough for a graph and codes. No random numbers: their streams may change with NumPy.
COUNT = 1500
VECTORS = np.round(np.sin(np.outer(np.arange(1, COUNT + 1), np.sqrt([2, 3, 5, 7, 11, 13, 17, 19]))), 3).astype("f4")
IDS = [f"item-{row}" for row in range(COUNT)]
INDEXED = COUNT - 10


def fill(path):
    """Both halves get a generation, and every kind of write both in it and in the journal."""
    with recsvc.open(path, "cosine", text_model="none") as db:
        for turn, rows in enumerate((range(INDEXED), range(INDEXED, COUNT))):
            db.reindex()
            attributes = [{"row": row, "tags": [f"t{row % 3}"], "even": row % 2 == 0} for row in rows]
            db.upsert_documents([IDS[row] for row in rows], VECTORS[rows], attributes, [f"Größe {row}" for row in rows])
            for user in range(20 * turn, 20 * turn + 20):
                items = [IDS[10 * (user % 2) + step] for step in range(5) if step != user % 5] + [f"deleted-{turn}"]
                db.record_purchases([f"user-{user}"] * 5, items, [100] * 5, [2] * 5, [f"order-{user}"] * 5)
            db.delete_documents([f"deleted-{turn}"])
            db.record_purchases([f"erased-{turn}"], [IDS[0]], [100])
            db.erase_user(f"erased-{turn}")


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_format_opens_whole_and_can_be_rebuilt(tmp_path, number):
    shutil.unpack_archive(Path(__file__).with_name("formats") / f"{number}.zip", tmp_path)
    with recsvc.open(tmp_path) as db:
        status = db.status()
        assert (status.documents.pending_rows, status.pending_erasures, status.users.generation) == (11, 1, 1)
        for _ in range(2):
            documents = db.get_documents(IDS)
            np.testing.assert_array_equal([document.vector for document in documents], VECTORS)
            assert [(one.attributes["row"], one.text) for one in documents] == [(n, f"Größe {n}") for n in range(COUNT)]
            assert recall(db.similar_batch(-VECTORS[:100]), IDS, VECTORS, -VECTORS[:100], "cosine") >= 0.95
            matching = db.similar(VECTORS[0], filter={"tags": "t0", "even": True, "row": {"gte": 1480}})
            assert sorted(matching.ids) == ["item-1482", "item-1488", "item-1494"]

            assert len(db.export_purchases()) == 200
            for user in range(40):
                assert [entry.weight for entry in db.get_user(f"user-{user}")] == [2] * 5
                assert db.recommend(f"user-{user}", k=1).ids == [IDS[10 * (user % 2) + user % 5]]
            assert not {"deleted-0", "deleted-1"} & set(db.recommend("stranger", k=100).ids)
            assert db.record_purchases(["erased-0", "erased-1"], IDS[:2], [100, 100]) == 0
            db.reindex()
