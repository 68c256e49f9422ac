import numpy as np
import pytest

from index.building import InProcess
from index.users.build import build
from index.users.graph import UserGraph
from index.users.settings import UserSettings
from recsvc.rebuild.pool import ProcessPool
from tests.index.users.shops import DAY, graph_of, histories_of, profile_of, random_baskets, recommended

USERS, ITEMS = 1000, 400
BASKETS = random_baskets(USERS, ITEMS)


def agreement(graph, other, ignored=()):
    """The share of the first users' top ten that two graphs have in common."""
    common = total = 0
    for user in range(USERS):
        ours = set(recommended(graph, user))
        common += len(ours & set([item for item in recommended(other, user, 11) if item not in ignored][:10]))
        total += len(ours)
    return common / total


@pytest.fixture(scope="module")
def plain():
    return graph_of(BASKETS, ITEMS)


def test_a_user_who_shares_nothing_has_no_neighbours():
    graph = graph_of([[0, 1], [0, 2], [3, 4]])
    assert graph.neighbors(2)[0].tolist() == []
    assert recommended(graph, 2) == []
    assert graph.neighbors(0)[0].tolist() == [1]


def test_a_bot_is_nobodys_neighbour_and_still_gets_answers(plain):
    graph = graph_of([*BASKETS, list(range(10, ITEMS))], ITEMS)
    assert all(USERS not in graph.neighbors(user)[0] for user in range(USERS))
    assert agreement(plain, graph) > 0.95
    assert len(recommended(graph, USERS)) > 0 and set(recommended(graph, USERS)) <= set(range(10))


def test_an_item_that_everyone_bought_changes_little(plain):
    graph = graph_of([basket | {ITEMS: (1, 0)} for basket in BASKETS])
    assert agreement(plain, graph) > 0.9


def test_a_crowd_who_bought_only_the_bestseller_changes_little_and_is_not_compared_in_pairs(plain):
    histories = histories_of([basket | {ITEMS: (1, 0)} for basket in BASKETS] + [[ITEMS]] * 100_000)
    arrays, facts = build(histories, UserSettings(), InProcess())
    graph = UserGraph(arrays, facts)
    assert facts["scan_rate"] < 0.011
    assert agreement(plain, graph) > 0.9
    assert len(recommended(graph, USERS + 99_999)) == 10
    assert len(graph.recommend_for(profile_of(basket=[ITEMS]), 10)[0]) == 10


def test_a_huge_quantity_does_not_dominate():
    graph = graph_of([[0, 1], {0: (1, 0), 1: (1, 0), 2: (5000, 0)}, [0, 1, 3], [0, 1, 3], [0, 1, 3]])
    assert recommended(graph, 0) == [3, 2]


@pytest.mark.parametrize("quantity", [1e-40, 3e38, np.inf])
def test_extreme_quantities_give_ordinary_scores(quantity):
    graph = graph_of([{0: (quantity, 0)}, {0: (quantity, 0), 1: (quantity, 0)}])
    assert graph.neighbors(0)[1] == pytest.approx([(1 + 2**0.5) ** -0.5])
    assert recommended(graph, 0) == [1]


def test_latest_purchases_count_most():
    baskets = [{0: (1, 0), 1: (1, DAY)}, [0, 2], [1, 3]]
    assert recommended(graph_of(baskets), 0) == [3, 2]
    assert recommended(graph_of(baskets, recency=0), 0) == [2, 3]


def test_a_half_life_ages_the_neighbours_purchases():
    def old(*items):
        return dict.fromkeys(items, (1, 0))

    baskets = [[0], old(0, 1), old(0, 1), {0: (1, 400 * DAY), 2: (1, 400 * DAY)}]
    assert recommended(graph_of(baskets), 0) == [1, 2]
    assert recommended(graph_of(baskets, half_life_days=30), 0) == [2, 1]


def test_the_graph_is_the_same_for_any_number_of_jobs():
    histories = histories_of(random_baskets(12_000, 3000, longest=50))
    settings = UserSettings(neighbors=10)
    arrays, facts = build(histories, settings, InProcess())
    with ProcessPool(2) as pool:
        pooled_arrays, pooled_facts = build(histories, settings, pool)
    assert facts["rho"] and facts["recall"] >= 0.9
    assert pooled_facts == facts
    np.testing.assert_equal(pooled_arrays, arrays)


def test_a_small_build_uses_no_workers():
    class Unusable:
        jobs = 8

    _, facts = build(histories_of(BASKETS), UserSettings(), Unusable())
    assert (facts["rho"], facts["recall"]) == (None, 1)


@pytest.mark.parametrize(
    "wrong",
    [{"neighbors": 0}, {"target_recall": 1.1}, {"rho": 0.0}, {"half_life_days": np.nan}, {"item_damping": -1.0}],
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        UserSettings(**wrong)
