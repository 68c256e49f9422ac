import numpy as np
import pytest

from index.documents.exact import ExactIndex
from tests.index.documents.oracle import METRICS, Indexed, embeddings, true_scores


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dimension", [1, 15, 16, 37])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1000), (1e14, 0), (1e-30, 0)])
def test_a_batch_and_single_queries_both_match_brute_force(metric, dimension, scale, offset):
    vectors, queries = (embeddings(count, dimension, count) * np.float32(scale) + offset for count in (700, 16))
    index = ExactIndex(vectors, metric)
    nodes, scores = index.search(queries, 7)
    truth = np.sort(true_scores(queries, vectors, metric), axis=1)[:, :-8:-1]
    np.testing.assert_allclose(scores, truth.astype(np.float32), rtol=1e-6)
    for row, query in enumerate(queries):
        one_nodes, one_scores = index.search(query[None], 7)
        assert (one_nodes == nodes[row]).all()
        assert (one_scores == scores[row]).all()


def test_ties_go_to_the_lower_node_and_short_rows_are_padded():
    index = ExactIndex(np.array([[2], [1], [2], [1]], np.float32), "l2")
    assert index.search(np.ones((1, 1), np.float32), 6)[0].tolist() == [[1, 3, 0, 2, -1, -1]]
    allowed = index.restrict(np.array([True, False, True, True]))
    assert index.search(np.ones((1, 1), np.float32), 2, allowed)[0].tolist() == [[3, 0]]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.float16, np.float32])
def test_vectors_are_kept_bit_for_bit_in_the_smallest_type_and_score_the_same(metric, dtype):
    values = embeddings(300, 21) * 25
    if dtype == np.float16:
        values[0, :3] = 6e-8, -65504, -0.0
    vectors = (np.abs(values) if dtype == np.uint8 else values).astype(dtype).astype(np.float32)
    indexed, queries = Indexed(vectors, metric), embeddings(5, 21, seed=1)
    assert indexed.built.arrays["vectors"].dtype == dtype
    assert indexed.index.vectors().tobytes() == indexed.vectors.tobytes()
    expected = ExactIndex(indexed.vectors, metric).search(queries, 300)
    np.testing.assert_array_equal(indexed.index.search(queries, 300), expected)


def test_a_callers_mistake_never_reaches_a_kernel():
    index = ExactIndex(embeddings(10, 4), "l2")
    with pytest.raises(ValueError, match="dimension is 4"):
        index.search(embeddings(1, 5), 1)
    with pytest.raises(ValueError, match="at least 1"):
        index.search(embeddings(1, 4), 0)
    with pytest.raises(ValueError, match="10 nodes"):
        index.restrict(np.ones(9, bool))
    with pytest.raises(ValueError, match="another index"):
        index.search(embeddings(1, 4), 1, ExactIndex(embeddings(3, 4), "l2").restrict(np.ones(3, bool)))
