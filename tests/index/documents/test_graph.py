import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, pdist

from index.documents import build as building
from index.documents.codes.jl import gaussian_codec, jl_dimension
from index.documents.graph.insertion import as_vec, linking_space
from index.documents.graph.layers import draw_levels
from index.documents.graph.pruning import prune
from index.documents.graph.selection import Selector
from index.documents.search.desk import Desk
from index.kernels.vectors.layout import COSINE, L2
from recsvc.rebuild.pool import ProcessPool
from tests.index.documents.oracle import METRICS, Indexed, embeddings


def test_levels_are_geometric():
    sizes = np.bincount(draw_levels(200_000))
    np.testing.assert_allclose(sizes[1:3] / sizes[:2], 1 / 16, rtol=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_selection_agrees_with_a_plain_version(seed):
    codes = np.clip(embeddings(60, seed=seed) * 30, -127, 127).astype(np.int8)
    costs = cdist(codes, codes, "sqeuclidean").astype(np.float32).view(np.int32)
    expected = []
    for candidate in np.argsort(costs[0], kind="stable")[1:]:
        if all(costs[link, candidate] >= costs[0, candidate] for link in expected):
            expected.append(candidate)
    selector, row = Selector(Desk(32), linking_space(codes, L2), 60), as_vec(np.zeros(8))
    for candidate in range(60):
        selector.offer(candidate)
    selector.select(0, row, 0, 8)
    assert list(row) == (expected + [0] * 8)[:8]


def path_lengths(distances, links):
    sources = np.repeat(np.arange(len(links)), links.shape[1])
    return shortest_path(csr_array((distances[sources, links.ravel()], (sources, links.ravel())), distances.shape))


@pytest.mark.parametrize("metric", [L2, COSINE])
@pytest.mark.parametrize("alpha", [1.25, 2, 5, 10])
@pytest.mark.parametrize("seed", range(3))
def test_pruning_stretches_no_path_past_the_bound(metric, alpha, seed):
    points = embeddings(150, 3, seed)
    points[:4] = points[4]
    measured = points / np.linalg.norm(points, axis=1, keepdims=True) if metric == COSINE else points
    distances = cdist(measured, measured) + 1e-12
    links = np.argsort(distances + 1e9 * np.eye(150), axis=1)[:, :12].astype(np.int32)
    before = path_lengths(distances, links)
    pruned = prune(points, metric, links, alpha)
    assert pruned == (links == np.arange(150)[:, None]).sum() > 0
    assert (path_lengths(distances, links) <= before * (alpha + 1) / (alpha - 1) + 1e-6).all()


@pytest.mark.parametrize("epsilon", [0.3, 0.6])
def test_a_jl_layer_keeps_distances_within_epsilon(epsilon):
    points = embeddings(200, 700, latent=100)
    codec = gaussian_codec(points, False, jl_dimension(4000, epsilon), 8)
    codes = codec.encode(points)[:, : jl_dimension(200, epsilon)]
    ratios = pdist(codes, "sqeuclidean") / pdist(points, "sqeuclidean")
    assert np.abs(ratios / ratios.mean() - 1).max() < epsilon


@pytest.mark.parametrize("bits", [8, 32])
def test_layers_are_projected_where_that_halves_the_dimension(bits):
    vectors, queries = embeddings(3000, 200), embeddings(100, 200, seed=1)
    for jl, expected in ("auto", [False, False, True]), ("on", [False, True, True]), ("off", [False] * 3):
        indexed = Indexed(vectors, bits=bits, jl=jl)
        assert [layer["jl"] for layer in indexed.facts["layers"]] == expected
        for layer in indexed.facts["layers"]:
            assert layer["dimension"] == (jl_dimension(layer["size"], 0.6) if layer["jl"] else 200)
        assert indexed.recall(queries) >= 0.95


@pytest.mark.parametrize("metric", METRICS)
def test_every_node_has_a_way_in(metric):
    links = Indexed(embeddings(2000), metric).built.arrays["links.0"]
    assert len(np.unique(links[links != np.arange(2000)[:, None]])) == 2000


def test_processes_build_the_same_index_as_one():
    vectors = embeddings(building.PARALLEL_BUILD, 8, latent=4)
    with ProcessPool(2) as pool:
        parallel = Indexed(vectors, workers=pool, ef_construction=16)
    alone = Indexed(vectors, ef_construction=16)
    assert parallel.facts == alone.facts
    np.testing.assert_equal(parallel.built.arrays, alone.built.arrays)


def changed(old, keep, added):
    nodes = np.concatenate([np.flatnonzero(keep), np.full(len(added), -1)]).astype(np.int32)
    return Indexed(np.concatenate([old.vectors[keep], added]), old.metric, previous=(old.index, nodes))


@pytest.mark.parametrize("metric", METRICS)
def test_a_graph_is_extended_with_documents_from_elsewhere(metric):
    def elsewhere(count, seed):
        return 5 + embeddings(count, seed=seed)[:, ::-1]

    new = changed(Indexed(embeddings(4000), metric), np.arange(4000) % 20 > 0, elsewhere(600, 2))
    assert new.facts["extended"]
    assert metric == "dot" or new.facts["search"] != "exact"
    assert new.recall(embeddings(200, seed=1)) >= 0.95
    assert new.recall(elsewhere(200, 3)) >= 0.95


def test_a_graph_is_linked_afresh_once_much_has_changed():
    indexed, extended = Indexed(embeddings(2000)), []
    for seed in range(1, 5):
        indexed = changed(indexed, np.arange(2000) >= 120, embeddings(120, seed=seed))
        extended.append(indexed.facts["extended"])
        assert indexed.recall(embeddings(100, seed=9)) >= 0.95
    assert extended == [True, True, False, True]
