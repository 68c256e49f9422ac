import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from index.building import InProcess
from index.users.build import build
from index.users.graph import UserGraph
from index.users.settings import UserSettings
from tests.index.users.shops import DenseModel, graph_of, histories_of, profile_of, random_baskets, recommended

USERS, ITEMS = 250, 200
BASKETS = random_baskets(USERS, ITEMS)
EVERYONE = np.arange(USERS, dtype=np.int32)


@pytest.fixture(scope="module")
def graph():
    return graph_of(BASKETS, ITEMS)


@pytest.fixture(scope="module")
def model():
    return DenseModel(BASKETS, ITEMS)


def assert_best_of(numbers, scores, truth, k):
    numbers, scores = numbers[numbers >= 0], scores[numbers >= 0]
    np.testing.assert_allclose(scores, truth[numbers], atol=1e-6)
    np.testing.assert_allclose(scores, np.sort(truth[truth > 0])[::-1][:k], atol=1e-6)
    order = list(zip(-scores, numbers, strict=True))
    assert order == sorted(set(order))


@pytest.mark.parametrize("k", [1, 7, 300])
def test_neighbours_are_those_of_brute_force(model, k):
    graph = graph_of(BASKETS, ITEMS, neighbors=k, target_recall=1)
    for user in range(USERS):
        assert_best_of(*graph.neighbors(user), model.cosines[user], k)


@pytest.mark.parametrize("k", [1, 10, 64, 65, 20_000])
@pytest.mark.parametrize("share", [None, 0, 0.05, 0.7])
def test_recommendations_are_those_of_the_formulas(graph, model, k, share):
    allowed = None if share is None else np.random.default_rng(1).random(ITEMS) < share
    truth = model.scores() * (True if allowed is None else allowed)
    items, scores = graph.recommend(EVERYONE, k, allowed)
    assert items.shape == scores.shape == (USERS, k)
    for user in range(USERS):
        assert_best_of(items[user], scores[user], truth[user], k)


@pytest.mark.parametrize("settings", [{}, {"neighbors": 10, "rho": 2.0}, {"half_life_days": 20.0}])
def test_an_unchanged_profile_gets_the_stored_answers(settings):
    graph = graph_of(BASKETS, ITEMS, **settings)
    for user in range(0, USERS, 5):
        profile = profile_of(BASKETS[user], user=user)
        assert graph.neighbors(profile)[0].tolist() == graph.neighbors(user)[0].tolist()
        for repeats in False, True:
            found = graph.recommend_for(profile, 10, repeats=repeats)[0]
            assert found.tolist() == recommended(graph, user, repeats=repeats)


def test_bought_items_come_back_only_with_repeats_and_the_basket_never():
    graph = graph_of([[0, 1], [0, 1, 2], [0, 1, 2, 3]])
    assert graph.bought(0).tolist() == [0, 1]
    assert recommended(graph, 0) == [2, 3]
    assert set(recommended(graph, 0, repeats=True)) == {0, 1, 2, 3}
    assert set(graph.recommend_for(profile_of([0], basket=[1, 1]), 9, repeats=True)[0]) == {0, 2, 3}
    assert set(graph.recommend_for(profile_of([0], basket=[1]), 9)[0]) == {2, 3}


def test_a_long_history_does_not_drown_the_basket():
    books, tools = list(range(60)), list(range(60, 66))
    graph = graph_of([books] * 20 + [tools] * 20)
    items, _ = graph.recommend_for(profile_of(books[:55], basket=tools[:1]), 5)
    assert items.tolist() == tools[1:]


def test_absent_users_neither_vote_nor_count_nor_show():
    graph = graph_of([[0, 1], [0, 1, 2], [0, 3], [1, 3]])
    absent = np.array([False, True, False, True])
    for who in 0, profile_of([0, 1], user=0):
        assert graph.neighbors(who, absent)[0].tolist() == [2]
        assert graph.explain(who, np.array([2, 3], np.int32), absent) == [(0, []), (1, [0])]
    assert recommended(graph, 0, absent=absent) == [3]
    assert graph.recommend_for(profile_of(basket=[1]), 5, absent=absent)[0].tolist() == [0]


def test_a_reason_counts_buyers_and_names_the_strongest_links():
    graph = graph_of([[0, 1, 2, 3, 4], [3, 9], [3, 9], [3, 9], [1, 9], [1, 9], [0, 2, 9], [0, 8], [4, 8], [7, 9]])
    assert graph.explain(0, np.array([9, 8, 7], np.int32)) == [(6, [3, 1, 2]), (2, [4, 0]), (0, [])]


def test_popular_items_are_ordered_by_buyers_not_quantity():
    graph = graph_of([{0: (5000, 0), 2: (1, 0)}, [2, 3], [2, 3, 4]], item_count=6)
    assert graph.popular.tolist() == [2, 3, 0, 4]
    assert graph.buyers.tolist() == [1, 0, 3, 2, 1, 0]


@pytest.mark.parametrize("baskets", [[], [[]], [[], []], [[0]], [[], [1], []]])
@pytest.mark.parametrize("item_count", [None, 3])
@pytest.mark.parametrize("rho", [None, 2.0, 1e300])
def test_a_shop_with_no_shared_purchases_recommends_nothing(baskets, item_count, rho):
    graph = graph_of(baskets, item_count, rho=rho)
    for allowed in None, np.ones(graph.item_count, bool):
        assert (graph.recommend(EVERYONE[: len(baskets)], 3, allowed)[0] == -1).all()
        assert len(graph.recommend_for(profile_of(), 3, allowed)[0]) == 0


def test_threads_get_the_same_answers_as_one_caller(graph):
    def ask(user):
        return recommended(graph, user, 100), graph.recommend_for(profile_of(BASKETS[user]), 10)[0].tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, list(range(USERS)) * 8)) == [ask(user) for user in range(USERS)] * 8


def test_numbers_outside_the_graph_are_refused(graph):
    for user in -1, USERS:
        for k in 5, 500:
            with pytest.raises(IndexError):
                recommended(graph, user, k)
    with pytest.raises(ValueError, match="outside"):
        graph.recommend_for(profile_of(basket=[ITEMS]), 5)
    with pytest.raises(ValueError, match="allowed has 3 marks"):
        recommended(graph, 0, allowed=np.ones(3, bool))
    with pytest.raises(ValueError, match="absent has 3 marks"):
        recommended(graph, 0, absent=np.ones(3, bool))


def test_damaged_arrays_are_refused_before_a_kernel_reads_them():
    arrays, facts = build(histories_of(BASKETS, ITEMS), UserSettings(), InProcess())
    facts = json.loads(json.dumps(facts))
    UserGraph(arrays, facts)
    for name, array in arrays.items():
        damaged = [{key: other for key, other in arrays.items() if key != name}, arrays | {name: array.astype("f8")}]
        if name != "popular":
            damaged.append(arrays | {name: array[:-1]})
        if name not in ("buyers", "best_scores"):
            second = np.arange(len(array)) == 1
            damaged += [arrays | {name: np.where(second, wrong, array)} for wrong in (10**9, np.iinfo(array.dtype).min)]
        for attempt in damaged:
            with pytest.raises(ValueError, match="user graph"):
                UserGraph(attempt, facts)
