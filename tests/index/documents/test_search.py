import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from index.documents.searcher import DocumentIndex
from index.documents.settings import DocumentSettings
from tests.index.documents.oracle import METRICS, Indexed, embeddings

COUNT = 10_000
QUERIES = embeddings(400, seed=1)


@pytest.fixture(scope="module", params=METRICS)
def indexed(request):
    return Indexed(embeddings(COUNT), request.param)


@pytest.mark.parametrize("k", [1, 10, 40, 300])
def test_any_k_meets_the_target(indexed, k):
    assert "codes" in indexed.facts["search"]
    assert indexed.facts["recall"] >= 0.95
    assert indexed.recall(QUERIES, k) >= 0.95


def test_k_may_exceed_the_count(indexed):
    assert indexed.recall(QUERIES[:2], 20_000) == 1


def test_ef_trades_speed_for_recall_and_exact_search_misses_nothing(indexed):
    assert indexed.recall(QUERIES, ef=1) < 0.995 < indexed.recall(QUERIES, ef=500)
    assert indexed.recall(QUERIES, exact=True) == 1


@pytest.mark.parametrize("share", [0, 3 / COUNT, 0.001, 0.01, 0.1, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("far", [False, True])
def test_a_filter_meets_the_target_at_any_selectivity(indexed, share, far):
    queries = QUERIES[QUERIES[:, 0] > 0] if far else QUERIES
    ranks = indexed.vectors[:, 0] if far else np.random.default_rng(2).random(COUNT)
    assert indexed.recall(queries, mask=ranks.argsort().argsort() < round(share * COUNT)) >= 0.95


@pytest.mark.parametrize("filtered", [False, True])
def test_answers_are_the_same_alone_in_a_batch_from_threads_and_after_a_restart(indexed, filtered):
    index = DocumentIndex(indexed.built.arrays, json.loads(json.dumps(indexed.facts)))
    allowed = index.restrict(np.arange(COUNT) % 3 > 0) if filtered else None
    expected = indexed.index.search(QUERIES, 10, allowed)[0].tolist()

    def one_at_a_time(_):
        return [index.search(query[None], 10, allowed)[0][0].tolist() for query in QUERIES]

    with ThreadPoolExecutor(8) as threads:
        assert all(answers == expected for answers in threads.map(one_at_a_time, range(16)))


@pytest.mark.parametrize("bits", [4, 8, 32])
@pytest.mark.parametrize("metric", METRICS)
def test_each_kind_of_row_can_be_searched(bits, metric):
    indexed = Indexed(embeddings(1500, 150), metric, bits=bits)
    assert indexed.facts["search"] == ("vectors" if bits == 32 else f"{bits}-bit codes")
    assert indexed.recall(embeddings(100, 150, seed=1)) >= 0.95


@pytest.mark.parametrize("target", [0.995, 1])
def test_a_higher_target_is_met(target):
    assert Indexed(embeddings(2000), target_recall=target).recall(QUERIES) >= target


def test_a_damaged_index_is_refused(indexed):
    arrays, facts = indexed.built.arrays, indexed.facts
    for name, array in arrays.items():
        damaged = [{key: value for key, value in arrays.items() if key != name}]
        if array.size:
            damaged.append(arrays | {name: array[..., :-1].copy() if "matrix" in name else array[:-1]})
        if array.dtype == np.int32:
            damaged += [arrays | {name: np.full_like(array, node)} for node in (-1, COUNT)]
        for broken in damaged:
            with pytest.raises(ValueError, match=r"document index|projection"):
                DocumentIndex(broken, facts)


@pytest.mark.parametrize(
    "setting",
    [
        {"target_recall": 0},
        {"alpha": 1},
        {"alpha": np.nan},
        {"epsilon": 1},
        {"jl": "yes"},
        {"degree": 500},
        {"bits": 2},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        DocumentSettings(**setting)
