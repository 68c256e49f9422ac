import pytest

import recsvc

TEA = [f"tea{number}" for number in range(6)]
TOOLS = [f"tool{number}" for number in range(6)]


@pytest.fixture
def shop(db):
    """Two groups that share nothing. Member n of a group has bought all its items but number n."""
    rows = [
        (f"{group[0][:-1]}-fan{n}", item)
        for group in (TEA, TOOLS)
        for n in range(6)
        for item in group
        if item != group[n]
    ]
    rows += [(f"passer-by{n}", "bestseller") for n in range(10)] + [("loner", "teapot")]
    db.record_purchases(*zip(*rows, strict=True))
    documents = [*TEA, *TOOLS, "teapot", "unsold cup"]
    vectors = [[1, n / 10] for n in range(6)] + [[-1, n / 10] for n in range(6)] + [[0, -1], [0.01, -1]]
    db.upsert_documents(documents, vectors, [{"kind": id[:3], "odd": id[-1] in "135"} for id in documents])
    db.reindex()
    return db


def test_a_user_gets_what_their_neighbours_bought_and_they_did_not(shop):
    users = [f"{kind}-fan{n}" for kind in ("tea", "tool") for n in range(6)]
    lists = shop.recommend_batch(users, fallback=False)
    assert [hits.ids for hits in lists] == [[item] for item in TEA + TOOLS]
    assert [hits.sources for hits in lists] == [["neighbors"]] * 12
    assert set(shop.neighbors("tea-fan0").ids) == set(users[1:6])
    assert set(shop.recommend("tea-fan0", fallback=False, allow_repeats=True).ids) == set(TEA)


def test_a_purchase_counts_for_its_buyer_at_once(shop):
    shop.record_purchases(["tea-fan0", "newcomer", "newcomer"], ["tea0", "tool0", "never seen"])
    lists = shop.recommend_batch(["tea-fan0", "tea-fan1", "newcomer"], fallback=False)
    assert [set(hits.ids) for hits in lists] == [set(), {"tea1"}, set(TOOLS[1:])]
    assert set(shop.neighbors("newcomer").ids) == {f"tool-fan{n}" for n in range(1, 6)}
    shop.record_purchases(["tea-fan0"], ["tea3"], weights=[-1])
    assert shop.recommend("tea-fan0", fallback=False).ids == ["tea3"]


def test_a_basket_works_alone_and_beside_a_history(shop):
    assert set(shop.recommend(basket=["tool0", "unknown"], fallback=False).ids) == set(TOOLS[1:])
    assert set(shop.recommend("tea-fan0", basket="tool0", fallback=False).ids) == {"tea0", *TOOLS[1:]}


def test_a_short_list_is_filled_from_similar_then_popular_items(shop):
    hits = shop.recommend("loner", k=20, explain=True)
    assert hits.sources == ["similar"] * 13 + ["popular"]
    assert (hits.ids[0], hits.ids[-1]) == ("unsold cup", "bestseller")
    assert hits.scores == sorted(hits.scores, reverse=True)
    assert (hits.reasons[0], hits.reasons[-1]) == (recsvc.Reason(0, ["teapot"]), recsvc.Reason(0, []))
    assert shop.neighbors("loner").ids == []
    assert shop.recommend("loner", fallback=False).ids == []

    stranger = shop.recommend("stranger", k=3)
    assert (stranger.ids[0], stranger.sources) == ("bestseller", ["popular"] * 3)


def test_a_reason_counts_neighbours_and_names_only_the_users_own_items(shop):
    (reason,) = shop.recommend("tea-fan0", k=1, explain=True).reasons
    assert reason.neighbors == 5
    assert reason.because_of
    assert set(reason.because_of) <= set(TEA[1:])


def test_deleted_filtered_and_excluded_items_are_absent_from_every_source(shop, settle):
    shop.delete_documents(["bestseller", "tea0", "unsold cup"])
    settle(shop)
    offered = {*TEA[1:], *TOOLS, "teapot"}
    for user, bought in (("tea-fan0", TEA), ("loner", ["teapot"]), ("stranger", [])):
        assert set(shop.recommend(user, k=50).ids) == offered - set(bought)
        assert set(shop.recommend(user, k=50, filter={"kind": "too"}).ids) == set(TOOLS)
        for exclude in (TOOLS, TOOLS + [f"other{n}" for n in range(500)]):
            assert set(shop.recommend(user, k=50, exclude=exclude).ids) == offered - set(bought) - set(TOOLS)
    shop.upsert_documents(["bestseller"])
    settle(shop)
    assert shop.recommend("stranger", k=1).ids == ["bestseller"]


def test_an_item_without_a_document_has_no_attributes(shop):
    assert shop.recommend("stranger", k=1, filter={"not": {"kind": "tea"}}).ids == ["bestseller"]
    assert "bestseller" not in shop.recommend("stranger", k=50, filter={"odd": False}).ids


def test_pages_and_caps_are_those_of_similar_documents(shop):
    whole = shop.recommend(basket="tea0", k=50, with_attributes=True)
    first = shop.recommend(basket="tea0", k=7)
    second = shop.recommend(basket="tea0", k=50, page_token=first.next_page_token)
    assert first.ids + second.ids == whole.ids
    capped = shop.recommend(basket="tea0", k=50, max_per={"kind": 2}, with_attributes=True)
    assert [attributes.get("kind") for attributes in capped.attributes] == ["tea", "tea", "uns", "too", "too", None]
    assert capped.sources == ["neighbors"] * 2 + ["similar"] * 3 + ["popular"]


def test_an_empty_store_recommends_nothing(db):
    assert db.recommend("anyone").ids == []
    assert db.recommend_batch([]) == []
    with pytest.raises(recsvc.InvalidArgument, match="empty"):
        db.recommend("")
