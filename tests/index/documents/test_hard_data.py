import numpy as np
import pytest

from tests.index.documents.oracle import METRICS, Indexed, embeddings


def finds_itself(indexed):
    nodes, _ = indexed.index.search(indexed.vectors, 1)
    return (indexed.vectors[nodes[:, 0]] == indexed.vectors).all()


@pytest.mark.parametrize("metric", METRICS)
def test_copies_of_one_vector_harm_no_other_and_all_come_up(metric):
    others = embeddings(5000)
    indexed = Indexed(np.concatenate([others, np.repeat(others[:1], 500, axis=0)]), metric)
    assert indexed.facts["search"] != "exact"
    assert indexed.recall(embeddings(600, seed=1)) >= 0.95
    # By the dot product, 141 longer vectors come before the copies.
    assert indexed.recall(others[:1], k=700) >= 0.95
    assert indexed.recall(others[:1] + embeddings(20, seed=2) / 10, mask=indexed.built.order % 2 == 1) >= 0.95


@pytest.mark.parametrize("distinct", [1, 3, 700])
def test_nothing_but_copies(distinct):
    indexed = Indexed(embeddings(distinct)[np.arange(2100) % distinct])
    assert indexed.recall(embeddings(100, seed=1)) >= 0.95


@pytest.mark.parametrize("others", [0, 3000])
def test_a_tight_cluster_and_a_far_point_are_all_found(others):
    vectors = np.concatenate(
        [1 + embeddings(100) / 10_000, np.full((1, 32), 1000, np.float32), embeddings(others, seed=1)]
    )
    assert finds_itself(Indexed(vectors))


@pytest.mark.parametrize("metric", ["l2", "cosine"])
@pytest.mark.parametrize("gap", [10, 1000])
def test_separate_clusters_in_sequence_are_all_found(metric, gap):
    random = np.random.default_rng(0)
    centres = np.repeat(gap * random.standard_normal((50, 32)), 100, axis=0)
    indexed = Indexed((centres + random.standard_normal(centres.shape)).astype(np.float32), metric)
    assert finds_itself(indexed)
    assert indexed.recall((centres + random.standard_normal(centres.shape))[::20].astype(np.float32)) >= 0.95


def test_dot_with_lengths_that_vary_a_hundredfold():
    vectors = embeddings(5000) * np.geomspace(1, 100, 5000, dtype=np.float32)[:, None]
    indexed, queries = Indexed(vectors, "dot"), embeddings(200, seed=1)
    assert indexed.recall(queries) >= 0.95
    assert indexed.recall(queries, mask=indexed.built.order < 2500) >= 0.95
    assert (indexed.index.search(queries, 10)[0] == indexed.index.search(2 * queries, 10)[0]).all()
    assert not indexed.index.search(0 * queries[:1], 10)[1].any()


def with_outliers(rows):
    rows[::700] *= 1e6
    return rows


DISTORTIONS = {
    "offset": lambda rows: rows + 1000,
    "one wide coordinate": lambda rows: rows * np.array([100] + [1] * 31, np.float32),
    "outliers": with_outliers,
    "huge": lambda rows: rows * np.float32(1e14),
    "tiny": lambda rows: rows * np.float32(1e-15),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", DISTORTIONS)
def test_distorted_data_meets_the_target_with_exact_scores(metric, name):
    distort = DISTORTIONS[name]
    assert Indexed(distort(embeddings(2500)), metric).recall(distort(embeddings(200, seed=1))) >= 0.95


def test_queries_far_outside_the_documents_are_not_clipped():
    assert Indexed(embeddings(2500)).recall(100 * embeddings(100, seed=1), ef=200) >= 0.95


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("count", "dimension"), [(1, 1), (1, 8), (2, 3), (9, 2), (130, 5), (1500, 1), (40, 4096)])
def test_the_smallest_and_widest(metric, count, dimension):
    indexed, queries = Indexed(embeddings(count, dimension), metric), embeddings(20, dimension, seed=1)
    assert indexed.recall(queries) >= 0.95
    assert indexed.recall(queries, k=1, ef=50) >= 0.9


def test_wide_vectors_are_reduced():
    indexed = Indexed(embeddings(1200, 4096))
    assert indexed.facts["reduction"] <= 256
    assert indexed.recall(embeddings(30, 4096, seed=1)) >= 0.95


def test_factors_of_very_uneven_length_are_searched_on_the_graph():
    lengths = np.random.default_rng(0).lognormal(sigma=0.7, size=(8000, 1)).astype(np.float32)
    indexed = Indexed(embeddings(8000, latent=24) * lengths, "dot")
    assert indexed.facts["search"] != "exact" and indexed.facts["ef"] < 100
    assert indexed.recall(embeddings(300, seed=1, latent=24)) >= 0.95


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("kept", [1.0, 0.9])
def test_queries_far_from_every_document_get_the_target_recall(metric, kept):
    random = np.random.default_rng(0)
    centres = random.standard_normal((300, 48))
    vectors = (centres[random.integers(300, size=8000)] + 0.7 * embeddings(8000, 48)).astype(np.float32)
    indexed, queries = Indexed(vectors, metric), 1.5 * random.standard_normal((300, 48), np.float32)
    mask = None if kept == 1 else random.random(8000) < kept
    assert indexed.recall(queries, mask=mask, ef=indexed.facts["ef"]) < 0.95 <= indexed.recall(queries, mask=mask)
