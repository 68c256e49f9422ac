import numpy as np
import pytest

import recsvc
from recsvc.evaluation.run import evaluate
from recsvc.model.batches import purchase_batch
from tests.index.users.shops import random_baskets


@pytest.fixture
def db(tmp_path):
    with recsvc.open(tmp_path / "store") as db:
        yield db


def record(db, purchases):
    """Each user's items, in the order bought."""
    rows = [(user, item, time) for user, items in purchases.items() for time, item in enumerate(items)]
    db.record_purchases(*map(list, zip(*rows, strict=True)))


def test_held_out_purchases_do_not_reach_the_training_data(db):
    # Ann bought her last item once before, and nobody else has it.
    record(db, {"ann": ["rare", "a", "b", "rare"], "bob": ["a", "c", "b"], "cat": ["a", "b", "c"]})
    found = evaluate(db.path, k=1)
    assert (found.users, found.held_out, found.training_purchases, found.training_items) == (3, 3, 6, 3)
    assert found.recommender.recall == found.recommender.hit_rate == pytest.approx(2 / 3)
    assert found.recommender.coverage == pytest.approx(2 / 3)
    ann = next(example for example in found.examples if example.user_id == "ann")
    assert (ann.history, ann.held_out, ann.hits.ids) == (["b", "a"], ["rare"], ["c"])
    assert ann.hits.reasons == [recsvc.Reason(1, ["a"])]
    assert db.status().users.generation == 0 and len(db.get_user("ann")) == 3


def test_with_repeats_only_the_last_purchase_of_an_item_is_held_out(db):
    record(db, {"ann": ["milk", "a", "milk"], "bob": ["a", "first time"]})
    found = evaluate(db.path, k=5, allow_repeats=True)
    assert (found.training_purchases, found.recommender.recall) == (3, 0.5)
    assert {example.user_id: example.history for example in found.examples} == {"ann": ["a", "milk"], "bob": ["a"]}


def test_a_test_table_is_judged_on_what_the_store_would_answer(db):
    baskets = {f"u{user}": [f"i{item}" for item in basket] for user, basket in enumerate(random_baskets(600, 300))}
    record(db, {user: items[1:] for user, items in baskets.items()})
    db.delete_documents(["i7"])
    test = {user: items[0] for user, items in baskets.items()}
    found = evaluate(db.path, purchase_batch(list(test), list(test.values())), k=10)
    db.reindex()
    answers = db.recommend_batch(list(test), 10)
    assert found.recommender.recall == np.mean([a in b.ids for a, b in zip(test.values(), answers, strict=True)])
    assert found.recommender.recall > 1.5 * found.popularity.recall > 0
    assert found.recommender.coverage > 5 * found.popularity.coverage
    groups = found.by_history_length
    assert sum(group.users * group.recommender.ndcg for group in groups) / 600 == pytest.approx(found.recommender.ndcg)
    assert evaluate(db.path, max_users=50).users == 50


def test_new_users_and_items_count_and_returns_and_repeats_do_not(db):
    record(db, {"ann": ["a", "b"], "bob": ["a"]})
    test = purchase_batch(["new", "bob", "ann", "ann"], ["a", "unheard of", "a", "z"], weights=[1, 1, 1, -1])
    found = evaluate(db.path, test, k=1)
    assert (found.users, found.recommender.recall, found.popularity.recall) == (2, 0.5, 0.5)
    assert found.sources == {"neighbors": 0.5, "popular": 0.5}
    assert [(group.shortest, group.users) for group in found.by_history_length] == [(0, 1), (1, 1)]
    assert evaluate(db.path, test, k=1, allow_repeats=True).recommender.recall == pytest.approx(2 / 3)


def test_having_nothing_to_judge_is_explained(db):
    with pytest.raises(recsvc.FailedPrecondition, match="no purchases"):
        evaluate(db.path)
    record(db, {"ann": ["a"]})
    with pytest.raises(recsvc.FailedPrecondition, match="no user has bought two"):
        evaluate(db.path)
    with pytest.raises(recsvc.FailedPrecondition, match="no purchase that the store lacks"):
        evaluate(db.path, purchase_batch(["ann"], ["a"]))
    with pytest.raises(recsvc.InvalidArgument, match="holdout"):
        evaluate(db.path, holdout=20)
    with pytest.raises(recsvc.NotFound):
        evaluate(db.path / "missing")
