"""Writes, rebuilds and restarts in any order, against plain dicts."""

import tempfile
from collections import defaultdict

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import recsvc
from recsvc.engine import follower
from tests.oracles import exact_scores, meets

ITEMS = st.sampled_from("abcdefgh")
USERS = st.sampled_from("uvw")
VECTORS = st.none() | st.lists(st.integers(-2, 2), min_size=2, max_size=2)
ATTRIBUTES = st.fixed_dictionaries({}, optional={"size": st.integers(0, 2), "tags": st.lists(st.sampled_from("xy"))})
PURCHASES = st.tuples(
    USERS, ITEMS, st.none() | st.integers(0, 2), st.integers(-2, 3), st.sampled_from([None, "e", "f"])
)
FILTERS = [None, {"size": {"gte": 1}}, {"not": {"tags": "x"}}]


class Shop(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.db = recsvc.open(self.folder.name, "l2")
        # Reads seldom, and so applies many writes and rebuilds in one step.
        self.other = recsvc.open(self.folder.name)
        self.documents, self.purchases = {}, {}
        self.deleted, self.erased = set(), set()

    def teardown(self):
        self.folder.cleanup()

    @rule(rows=st.lists(st.tuples(ITEMS, VECTORS, ATTRIBUTES), min_size=1, max_size=6))
    def upsert(self, rows):
        self.db.upsert_documents(*zip(*rows, strict=True))
        self.documents |= {id: (vector, attributes) for id, vector, attributes in rows}

    @rule(id=ITEMS, attributes=ATTRIBUTES)
    def update(self, id, attributes):
        if id in self.documents:
            self.db.update_attributes([id], [attributes])
            self.documents[id] = (self.documents[id][0], self.documents[id][1] | attributes)

    @rule(ids=st.lists(ITEMS, max_size=3))
    def delete(self, ids):
        self.db.delete_documents(ids)
        self.deleted |= set(ids)
        self.documents = {id: document for id, document in self.documents.items() if id not in ids}

    @rule(rows=st.lists(PURCHASES, min_size=1, max_size=8))
    def buy(self, rows):
        self.db.record_purchases(*zip(*rows, strict=True))
        call = defaultdict(int)
        for user, item, time, weight, event in rows:
            if user not in self.erased:
                call[user, item, event or time, weight < 0] += weight
        self.purchases |= call

    @rule(user=st.just("w"))
    def erase(self, user):
        self.db.erase_user(user)
        self.erased.add(user)
        self.purchases = {key: weight for key, weight in self.purchases.items() if key[0] != user}

    @rule(only=st.sampled_from([None, "documents", "users"]), full=st.booleans())
    def rebuild(self, only, full):
        self.db.reindex(only, full=full)

    @rule()
    def restart(self):
        self.db.close()
        self.db = recsvc.open(self.folder.name)

    @rule()
    def another_process_agrees(self):
        self.check(self.other)
        assert self.other.similar([0, 1]) == self.db.similar([0, 1])
        assert self.other.recommend_batch(["u", "v"]) == self.db.recommend_batch(["u", "v"])
        assert len(self.other.export_purchases()) == len(self.purchases)
        assert sorted(self.other.export_documents()["id"].to_pylist()) == sorted(self.documents)

    @invariant()
    def agrees(self):
        self.check(self.db)

    def check(self, db):
        assert {one.id: (one.vector, one.attributes) for one in db.get_documents(list("abcdefgh"))} == self.documents
        histories = defaultdict(lambda: defaultdict(int))
        for (user, item, _, _), weight in self.purchases.items():
            histories[user][item] += weight
        assert db.user_ids() == sorted(histories)
        bought = {user: {item: net for item, net in nets.items() if net > 0} for user, nets in histories.items()}
        assert {user: {entry.item_id: entry.weight for entry in db.get_user(user)} for user in bought} == bought

        for spec in FILTERS:
            expected = {
                id: exact_scores([vector], [0, 1], "l2")[0]
                for id, (vector, attributes) in self.documents.items()
                if vector and meets(attributes, spec)
            }
            assert dict(db.similar([0, 1], filter=spec)) == pytest.approx(expected)
            for user in "uvw":
                ids = db.recommend(user, filter=spec).ids
                assert len(ids) == len(set(ids))
                for id in ids:
                    assert id not in bought.get(user, ())
                    assert id in self.documents or id not in self.deleted
                    assert meets(self.documents.get(id, (None, {}))[1], spec)


@pytest.fixture(autouse=True)
def many_layers(monkeypatch):
    monkeypatch.setattr(follower, "_SMALL_LAYER", 0)
    monkeypatch.setattr(follower, "_LAYER_RATIO", 1)


TestShop = Shop.TestCase
TestShop.settings = settings(max_examples=30, stateful_step_count=30)
