from collections import Counter

import numpy as np
import pytest

import recsvc
from tests.oracles import exact_scores, meets, recall

COUNT = 3000
RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(COUNT, 16)).astype(np.float32)
QUERIES = RNG.normal(size=(60, 16)).astype(np.float32)
IDS = [f"d{row}" for row in range(COUNT)]
ATTRIBUTES = [{"row": row, "brand": f"b{row % 7}", "far": bool(VECTORS[row, 0] < -1.5)} for row in range(COUNT)]


@pytest.fixture
def shop(db, settle):
    db.upsert_documents(IDS, VECTORS, ATTRIBUTES, [f"text {id}" for id in IDS])
    settle(db)
    return db


def ranking(query, rows=range(COUNT)):
    rows = list(rows)
    return [IDS[rows[at]] for at in np.argsort(-exact_scores(VECTORS[rows], query, "cosine"))]


@pytest.mark.parametrize("metric", ["cosine", "l2", "dot"])
def test_old_changed_and_new_documents_are_found_at_target_recall(open_face, metric):
    db = open_face(metric)
    db.upsert_documents([*IDS[:2500], "gone"], np.vstack([-VECTORS[:100], VECTORS[100:2500], QUERIES[:1]]))
    db.reindex()
    db.upsert_documents(IDS[2400:], VECTORS[2400:])
    db.similar(QUERIES[0])
    db.upsert_documents(IDS[:100], VECTORS[:100])
    db.delete_documents(["gone"])
    for _ in range(2):
        lists = db.similar_batch(QUERIES)
        assert recall(lists, IDS, VECTORS, QUERIES, metric) >= 0.95
        assert [db.similar(query).ids for query in QUERIES[:5]] == [hits.ids for hits in lists[:5]]
        assert recall(db.similar_batch(QUERIES, exact=True), IDS, VECTORS, QUERIES, metric) == 1
        db.reindex()


def test_a_filter_of_any_selectivity_gives_its_matches_at_target_recall(shop):
    queries = QUERIES + np.eye(16, dtype=np.float32)[0] * 3
    specs = [{"row": {"lt": limit}} for limit in (0, 3, 300, 2700)]
    for spec in [*specs, {"far": True}, {"brand": ["b1", "b2"], "not": {"row": {"gte": 1000}}}]:
        rows = [row for row in range(COUNT) if meets(ATTRIBUTES[row], spec)]
        lists = shop.similar_batch(queries, filter=spec)
        assert recall(lists, [IDS[row] for row in rows], VECTORS[rows], queries, "cosine") >= 0.95, spec


def test_short_stores_give_short_lists(db, settle):
    assert db.similar([1.0]).ids == []
    assert db.similar_batch(np.empty((0, 1))) == []
    db.upsert_documents(["only", "no vector"], [[2.0], None])
    settle(db)
    hits = db.similar([1.0], k=10_000)
    assert (hits.ids, hits.scores, hits.next_page_token) == (["only"], [1.0], "")
    assert db.similar(ids="only").ids == []


def test_several_ids_are_searched_one_by_one_and_left_out(shop):
    hits = shop.similar(ids=["d1", "unknown", "d2", "d1"], exact=True)
    best = np.maximum(*(exact_scores(VECTORS, VECTORS[row], "cosine") for row in (1, 2)))
    best[[1, 2]] = -1
    assert hits.ids == [IDS[row] for row in np.argsort(-best)[:10]]
    assert list(hits.missing_ids) == ["unknown"]

    each = shop.similar_batch(ids=["d1", "unknown", "d2"], exact=True)
    assert [hits.ids for hits in each] == [ranking(VECTORS[1])[1:11], [], ranking(VECTORS[2])[1:11]]
    assert [list(hits.missing_ids) for hits in each] == [[], ["unknown"], []]


def test_exclusions_a_minimum_score_and_details(shop):
    order = ranking(QUERIES[0])
    for count in (3, 2000):
        assert shop.similar(QUERIES[0], exclude=order[:count], exact=True).ids == order[count : count + 10]
        assert not set(shop.similar_batch(QUERIES[:1], exclude=order[:count])[0].ids) & set(order[:count])
    hits = shop.similar(QUERIES[0], exact=True, with_attributes=True, with_text=True)
    assert hits.attributes == [ATTRIBUTES[IDS.index(id)] for id in order[:10]]
    assert hits.texts == [f"text {id}" for id in order[:10]]
    cut = shop.similar(QUERIES[0], exact=True, min_score=hits.scores[3])
    assert (cut.ids, cut.next_page_token, cut.attributes) == (order[:4], "", None)


def test_a_cap_holds_over_all_pages(shop):
    shown = Counter()
    expected = []
    for id in ranking(QUERIES[0]):
        shown[brand := ATTRIBUTES[int(id[1:])]["brand"]] += 1
        expected += [id] if shown[brand] <= 2 else []
    first = shop.similar(QUERIES[0], exact=True, max_per={"brand": 2})
    second = shop.similar(QUERIES[0], exact=True, max_per={"brand": 2}, page_token=first.next_page_token)
    assert first.ids + second.ids == expected
    assert second.next_page_token == ""
    assert shop.similar_batch(QUERIES[:2], exact=True, max_per={"brand": 2})[0].ids == first.ids


def test_pages_neither_repeat_nor_skip_among_ties_even_across_a_rebuild(db, settle):
    ids = [f"twin{number}" for number in range(95)]
    db.upsert_documents(ids, np.ones((95, 4)))
    settle(db)
    seen, token = [], None
    while token != "":
        hits = db.similar(np.ones(4), page_token=token)
        seen, token = seen + hits.ids, hits.next_page_token
        if len(seen) == 30:
            db.reindex(full=True)
    assert sorted(seen) == sorted(ids)


@pytest.mark.parametrize(
    ("query", "error", "cause"),
    [
        ({"vector": [1, 2, 3]}, recsvc.InvalidArgument, "dimension 3, but the store's dimension is 2"),
        ({"vector": [np.nan, 1]}, recsvc.InvalidArgument, "NaN"),
        ({"vector": [0, 0]}, recsvc.InvalidArgument, "zero vector"),
        ({}, recsvc.InvalidArgument, "exactly one"),
        ({"vector": [1, 1], "ids": ["a"]}, recsvc.InvalidArgument, "exactly one"),
        ({"ids": [""]}, recsvc.InvalidArgument, "empty"),
        ({"ids": ["b"]}, recsvc.NotFound, "'b'"),
        ({"ids": ["bare"]}, recsvc.FailedPrecondition, "no vector"),
        ({"text": "shoes"}, recsvc.FailedPrecondition, "no text model"),
        ({"ids": ["a"], "k": -1}, recsvc.InvalidArgument, "k must be between"),
        ({"ids": ["a"], "k": 10_001}, recsvc.InvalidArgument, "10,000"),
        ({"ids": ["a"], "ef": 10**6}, recsvc.InvalidArgument, "ef must be between"),
        ({"ids": ["a"], "page_token": "abcd"}, recsvc.InvalidArgument, "page_token"),
        ({"ids": ["a"], "filter": {"price": {"below": 3}}}, recsvc.InvalidArgument, "lt, lte, gt, gte"),
        ({"ids": ["a"], "filter": {"price": {"lt": "3"}}}, recsvc.InvalidArgument, "needs numbers"),
        ({"ids": ["a"], "filter": {"or": [{"a": 1}] * 1001}}, recsvc.InvalidArgument, "conditions"),
        ({"ids": ["a"], "max_per": {"brand": 0}}, recsvc.InvalidArgument, "max_per"),
    ],
)
def test_a_bad_query_names_its_cause(db, query, error, cause):
    db.upsert_documents(["a", "bare"], [[1, 0], None])
    with pytest.raises(error, match=cause):
        db.similar(**query)
