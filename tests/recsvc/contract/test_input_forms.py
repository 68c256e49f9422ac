"""The same values in any container or type give the same result."""

from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum

import numpy as np
import pyarrow as pa
import pytest

import recsvc

MIDNIGHT = datetime(2026, 12, 31, tzinfo=UTC)


def objects(values):
    return np.fromiter(values, object)


def test_any_container_serves_as_a_column(db):
    for form in (tuple, iter, objects, pa.array, lambda values: pa.chunked_array([values])):
        db.upsert_documents(form(["a", "b", "c"]), form([[1, 0], [1, 1], [0, 1]]), form([{"size": 1}, None, None]))
        db.update_attributes(form(["b"]), [{"size": 2}])
        db.record_purchases(form(["u"]), form(["a"]), form([5]), form([2.0]), form(["order"]))

        assert [document.attributes for document in db.get_documents(form(["b", "c"]))] == [{"size": 2}, {}]
        assert [hits.ids for hits in db.similar_batch(form([[1, 0], [0, 1]]), k=1)] == [["a"], ["c"]]
        assert db.similar(form([1, 0]), filter={"size": form([2, 3])}).ids == ["b"]
        assert db.similar(ids=form(["a"]), exclude=form(["b"])).ids == ["c"]
        assert [hits.ids for hits in db.recommend_batch(form(["u"]))] == [["b", "c"]]


def test_none_stands_for_no_ids(db):
    db.upsert_documents(["a", "b"], [[1, 0], [1, 1]])
    db.record_purchases(["u"], ["a"])
    assert db.similar([1, 0], ids=None, exclude=None).ids == ["a", "b"]
    assert db.recommend("u", basket=None, exclude=None).ids == ["b"]


def test_an_enum_or_a_decimal_stands_for_its_value(db):
    red = Enum("Colour", {"RED": "red"}, type=str).RED
    db.upsert_documents([red], [[1, 0]], [{red: red, "price": Decimal("9.99")}])
    assert db.get_documents(red) == [recsvc.Document("red", [1, 0], None, {"red": "red", "price": 9.99})]
    assert db.similar([1, 0], filter={"red": red, "price": {"lte": Decimal("9.99")}}).ids == ["red"]


def test_times_of_several_types_are_the_same_instant(db):
    mixed = [MIDNIGHT, int(MIDNIGHT.timestamp()), date(2026, 12, 31), np.datetime64("2026-12-31")]
    for times in (mixed, objects(mixed[:2]), *(np.array(["2026-12-31"], f"datetime64[{unit}]") for unit in "Dhms")):
        db.record_purchases(["u"] * len(times), ["a"] * len(times), times)
        assert db.get_user("u") == [recsvc.HistoryEntry("a", len(times), MIDNIGHT)]


def test_what_pandas_marks_as_missing_counts_as_none(db):
    pd = pytest.importorskip("pandas")
    db.upsert_documents(
        pd.Series(["a", "b"], [7, 3], dtype="category"),
        pd.Series([[1, 0], np.nan]),
        pd.Series([np.nan, {"size": 1}]),
        pd.Series([np.nan, np.nan]),
    )
    assert db.get_documents(pd.Index(["a", "b"])) == [
        recsvc.Document("a", [1, 0], None, {}),
        recsvc.Document("b", None, None, {"size": 1}),
    ]
    times = pd.Series([MIDNIGHT, pd.NaT])
    for column in (times, times.astype(object), times.tolist()):
        db.record_purchases(
            ["u", "u"], ["a", "b"], column, pd.Series([2, np.nan]), pd.Series(["", pd.NA], dtype="string")
        )
        assert db.get_user("u") == [recsvc.HistoryEntry("a", 2, MIDNIGHT), recsvc.HistoryEntry("b", 1, None)]
    assert db.record_purchases("u", "c", [pd.NaT]) == 1


def test_a_data_frame_is_not_taken_for_the_names_of_its_columns(db):
    frame = pytest.importorskip("pandas").DataFrame({"id": ["a"]})
    for call in (db.delete_documents, db.upsert_documents, db.recommend_batch):
        with pytest.raises(recsvc.InvalidArgument, match="whole DataFrame"):
            call(frame)


def test_weights_of_several_types_keep_their_values(db):
    db.record_purchases(["u"] * 3, ["a", "b", "c"], [3, 2, 1], [np.float16(1.5), 2, Decimal("0.25")])
    assert [entry.weight for entry in db.get_user("u")] == [1.5, 2, 0.25]


def test_a_wrong_type_gets_an_error_of_ours(db):
    db.upsert_documents(["a"], [[1, 0]])
    for call in (
        lambda: db.upsert_documents(["a"], pa.array(["text"])),
        lambda: db.upsert_documents(np.array("a")),
        lambda: db.upsert_documents(["a"], attributes=[{"size": np.array(1)}]),
        lambda: db.update_attributes(["a"], 5),
        lambda: db.update_attributes(["a"], [{5: None}]),
        lambda: db.record_purchases(["u"], ["a"], event_ids=[np.array([1, 2])]),
        lambda: db.similar(ids=np.array("a")),
        lambda: db.similar([1, 0], filter={"size": np.array(1)}),
    ):
        with pytest.raises(recsvc.InvalidArgument):
            call()


def test_arguments_in_the_wrong_place_get_a_hint(db):
    with pytest.raises(recsvc.InvalidArgument, match="k=5"):
        db.recommend("anna", 5)
    with pytest.raises(recsvc.InvalidArgument, match="text="):
        db.similar("green tea")
