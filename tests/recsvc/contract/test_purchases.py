from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

import recsvc


def weights(db, user):
    return {entry.item_id: entry.weight for entry in db.get_user(user)}


def test_rows_of_one_user_and_item_make_one_entry(db, settle):
    db.record_purchases(["u"] * 4, ["a", "a", "a", "b"], [10, 10, 30, 20], [1, 2, 4, 1])
    settle(db)
    assert db.get_user("u") == [
        recsvc.HistoryEntry("a", 7, datetime.fromtimestamp(30, UTC)),
        recsvc.HistoryEntry("b", 1, datetime.fromtimestamp(20, UTC)),
    ]


def test_a_retry_or_an_overlapping_export_counts_nothing_twice(db, settle):
    monday = (["u"] * 4, ["a", "a", "b", "c"], [1, 1, 2, None])
    db.record_purchases(*monday)
    settle(db)
    db.record_purchases(*monday)
    db.record_purchases(["u", "u"], ["b", "b"], [2, 3])
    for _ in range(2):
        assert weights(db, "u") == {"a": 2, "b": 2, "c": 1}
        db.reindex()


def test_an_event_id_takes_the_place_of_the_time_in_the_key(db, settle):
    db.record_purchases(["u"] * 5, list("abcde"), event_ids=["order 1"] * 5)
    settle(db)
    db.record_purchases(["u", "u"], ["a", "b"], weights=[3, 1], event_ids=["order 1", "order 2"])
    assert weights(db, "u") == {"a": 3, "b": 2, "c": 1, "d": 1, "e": 1}


def test_returns_and_zero_quantities_are_not_purchases(db, settle):
    db.record_purchases(["u"] * 5, ["kept", "back", "zero", "part", "part"], [1, 1, 1, 1, 2], [3, 2, 0, 0.1, 0.2])
    settle(db)
    db.record_purchases(["u"] * 3, ["kept", "back", "part"], [1, 1, 1], [-1, -2, -0.3])
    for _ in range(2):
        assert weights(db, "u") == {"kept": 2}
        db.reindex()


def test_times_in_any_form_are_the_same_instant(db):
    noon = datetime(2026, 12, 31, 12, tzinfo=UTC)
    forms = [noon, noon.replace(tzinfo=None), noon.astimezone(timezone(timedelta(hours=9))), noon.timestamp()]
    for times in [*([form] for form in forms), np.array(["2026-12-31T12:00"], "datetime64[ns]"), [int(forms[3])]]:
        db.record_purchases(["u"], ["a"], times)
    db.record_purchases(["v"] * 4, ["a"] * 4, forms)
    assert db.get_user("u") == [recsvc.HistoryEntry("a", 1, noon)]
    assert db.get_user("v") == [recsvc.HistoryEntry("a", 4, noon)]


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        ({"user_ids": ["u", ""]}, "row 1, user_id: the id is empty"),
        ({"item_ids": ["a"]}, "2 values of user_id but 1 of item_id"),
        ({"weights": [1, np.nan]}, "row 1, weight: is NaN"),
        ({"weights": [1, "2"]}, "row 1, weight: must be a number"),
        ({"timestamps": [1, 1_800_000_000_000]}, "row 1, timestamp: .* Unix seconds"),
        ({"timestamps": [1, "yesterday"]}, "row 1, timestamp: must be a datetime"),
    ],
)
def test_a_bad_batch_is_refused_whole(db, batch, cause):
    with pytest.raises(recsvc.InvalidArgument, match=cause):
        db.record_purchases(**{"user_ids": ["u", "v"], "item_ids": ["a", "b"]} | batch)
    assert db.status().users.count == 0


def test_an_erased_user_is_gone_at_once_and_only_later_purchases_come_back(db, settle):
    export = (["secret"] * 3 + ["other"], ["a", "b", "c", "a"], [1, None, 5, 1])
    db.record_purchases(*export)
    settle(db)
    db.erase_user("secret")
    assert db.status().pending_erasures == 1
    for _ in range(2):
        assert db.record_purchases(*export) == 1
        assert db.neighbors("other").ids == []
        assert db.recommend("other", fallback=False).ids == []
        assert set(db.recommend("stranger").ids) <= {"a"}
        assert db.status().users.count == 1
        for ask in (db.get_user, db.neighbors):
            with pytest.raises(recsvc.NotFound):
                ask("secret")
        db.reindex()
    assert db.status().pending_erasures == 0
    db.record_purchases(["secret"], ["new"])
    assert weights(db, "secret") == {"new": 1}
