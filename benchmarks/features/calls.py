"""The calls to time. Each takes a database and a turn number, and is repeated with rising turns."""

from collections.abc import Callable

import numpy as np

from benchmarks.features.shop import Shop
from recsvc import Database

Calls = dict[str, Callable[[Database, int], object]]
BATCH = 200


def queries(shop: Shop) -> Calls:
    def query(turn: int) -> np.ndarray:
        return shop.queries[turn % len(shop.queries)]

    def items(turn: int, count: int) -> list[str]:
        return shop.ids[turn % 1000 : turn % 1000 + count]

    def user(turn: int) -> str:
        return shop.users[1 + turn % 1000]

    def second_page(db: Database, turn: int) -> object:
        return db.similar(query(turn), page_token=db.similar(query(turn)).next_page_token)

    cheap = {"price": {"lt": 100}}
    return {
        "similar": lambda db, turn: db.similar(query(turn)),
        "similar, k 100": lambda db, turn: db.similar(query(turn), k=100),
        "similar, exact": lambda db, turn: db.similar(query(turn), exact=True),
        "similar to an id": lambda db, turn: db.similar(ids=items(turn, 1)),
        "similar to 10 ids": lambda db, turn: db.similar(ids=items(turn, 10)),
        "similar, filter of 10%": lambda db, turn: db.similar(query(turn), filter=cheap),
        "similar, a new filter each time": lambda db, turn: db.similar(
            query(turn), filter={"price": {"gte": turn % 900, "lt": turn % 900 + 100}}
        ),
        "similar, 20 excluded": lambda db, turn: db.similar(query(turn), exclude=items(turn, 20)),
        "similar, 1,000 excluded": lambda db, turn: db.similar(query(turn), exclude=items(turn, 1000)),
        "similar, one per brand": lambda db, turn: db.similar(query(turn), max_per={"brand": 1}),
        "similar, two pages": second_page,
        "similar, with attributes": lambda db, turn: db.similar(query(turn), with_attributes=True),
        f"similar, batch of {BATCH}": lambda db, turn: db.similar_batch(shop.queries[:BATCH]),
        "recommend": lambda db, turn: db.recommend(user(turn)),
        "recommend, heavy buyer": lambda db, turn: db.recommend(shop.users[0]),
        "recommend, unknown user": lambda db, turn: db.recommend("stranger"),
        "recommend, basket of 3": lambda db, turn: db.recommend(basket=items(turn, 3)),
        "recommend, user and basket": lambda db, turn: db.recommend(user(turn), items(turn, 3)),
        "recommend, filter of 10%": lambda db, turn: db.recommend(user(turn), filter=cheap),
        "recommend, one per brand": lambda db, turn: db.recommend(user(turn), max_per={"brand": 1}),
        "recommend, with reasons": lambda db, turn: db.recommend(user(turn), explain=True),
        f"recommend, batch of {BATCH}": lambda db, turn: db.recommend_batch(shop.users[1 : BATCH + 1]),
        "neighbors": lambda db, turn: db.neighbors(user(turn)),
        "get 10 documents": lambda db, turn: db.get_documents(items(turn, 10)),
        "get a user": lambda db, turn: db.get_user(user(turn)),
        "status": lambda db, turn: db.status(),
    }


def writes(shop: Shop) -> Calls:
    """Each is followed by the read that has to apply it."""

    def upsert(db: Database, turn: int, count: int) -> object:
        rows = slice(turn * count % 1000, turn * count % 1000 + count)
        db.upsert_documents([id + "/new" for id in shop.ids[rows]], -shop.vectors[rows], shop.attributes[rows])
        return db.similar(shop.queries[0])

    def update(db: Database, turn: int) -> object:
        db.update_attributes([shop.ids[turn % 1000]], [{"price": turn}])
        return db.similar(shop.queries[0])

    def delete(db: Database, turn: int) -> object:
        db.delete_documents([shop.ids[-1 - turn % 100]])
        return db.similar(shop.queries[0])

    def purchase(db: Database, turn: int) -> object:
        db.record_purchases([shop.users[turn % 1000]], [shop.ids[turn % 1000]])
        return db.recommend(shop.users[turn % 1000])

    return {
        "upsert one, then similar": lambda db, turn: upsert(db, turn, 1),
        "upsert 100, then similar": lambda db, turn: upsert(db, turn, 100),
        "update an attribute, then similar": update,
        "delete one, then similar": delete,
        "record a purchase, then recommend": purchase,
    }


def queries_over_a_journal(shop: Shop) -> Calls:
    calls = queries(shop)
    names = ("similar", "similar, filter of 10%", f"similar, batch of {BATCH}", "recommend", "recommend, heavy buyer")
    return {f"{name}, long journal": calls[name] for name in names}
