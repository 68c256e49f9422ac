import numpy as np
import pytest
import scipy.sparse

from recsvc.errors import InvalidArgument
from recsvc.knn import knn_graph


def texts(count, seed=0, words=7):
    """Like TF-IDF rows: a few words each, some of them very common."""
    rng = np.random.default_rng(seed)
    columns = (count ** rng.random(count * words)).astype(int)
    values = np.log(count * words / np.bincount(columns)[columns])
    return scipy.sparse.csr_array((values, (np.repeat(np.arange(count), words), columns)))


def cosines(matrix, rows):
    matrix = scipy.sparse.csr_array(matrix, dtype=float)
    unit = scipy.sparse.diags_array(1 / np.maximum(np.sqrt((matrix * matrix).sum(1)), 1e-30)) @ matrix
    truth = (unit[rows] @ unit.T).toarray()
    truth[np.arange(len(rows)), rows] = 0
    return truth


def recall_of(matrix, indices, scores, rows):
    """Also checks that the scores are exact, and that no row lists itself or another twice."""
    truth = cosines(matrix, rows)
    indices, scores = indices[rows], scores[rows]
    np.testing.assert_allclose(scores, np.take_along_axis(truth, indices, 1) * (indices >= 0), atol=1e-6)
    assert (np.diff(scores) <= 0).all() and ((scores > 0) == (indices >= 0)).all()
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in indices)
    best = -np.sort(-truth)[:, : indices.shape[1]]
    return ((scores > 0) & (scores >= best[:, -1:] - 1e-6)).sum() / (best > 0).sum()


@pytest.mark.parametrize("target", [0.5, 0.9, 0.98, 1])
def test_the_target_recall_is_met_without_much_to_spare(target):
    matrix = texts(20_000)
    recall = recall_of(matrix, *knn_graph(matrix, 10, target, jobs=1), np.arange(0, 20_000, 40))
    assert target - 0.01 * (target < 1) <= recall <= max(target + 0.08, 0.85)


@pytest.mark.parametrize("seed", range(20))
def test_small_matrices_of_any_shape_and_format_get_their_neighbours(seed):
    rng = np.random.default_rng(seed)
    matrix = scipy.sparse.random_array(rng.integers(2, 60, 2), density=rng.uniform(0.2, 1), rng=rng)
    matrix = (matrix * 5).astype(rng.choice(["f4", "f8", "i4", "bool"])).asformat(rng.choice(["csr", "csc", "coo"]))
    k = int(rng.integers(1, 80))
    indices, scores = knn_graph(matrix, k, 1)
    assert indices.shape == scores.shape == (matrix.shape[0], k)
    assert recall_of(matrix, indices, scores, np.arange(matrix.shape[0])) == 1


def test_any_number_of_jobs_gives_the_same_graph():
    matrix = texts(30_000)
    np.testing.assert_equal(knn_graph(matrix, 60, jobs=2), knn_graph(matrix, 60, jobs=1))


def test_many_identical_rows_are_not_compared_in_pairs():
    indices, scores = knn_graph(scipy.sparse.csr_array(np.ones((200_000, 1))), 3, jobs=1)
    assert indices[[0, -1]].tolist() == [[1, 2, 3], [0, 1, 2]]
    assert (scores == 1).all()


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (3, 0), (3, 4)])
def test_an_empty_matrix_has_no_neighbours(shape):
    indices, scores = knn_graph(scipy.sparse.csr_matrix(shape), 2)
    assert indices.tolist() == [[-1, -1]] * shape[0]
    assert not scores.any()


def test_repeated_zero_extreme_and_far_entries_are_read_rightly_and_left_as_given():
    values, columns = [1e300, 1e300, 2e300, 1e-300, 1e-300, 0], [2**40, 2**40, 5, 5, 2**40, 5]
    matrix = scipy.sparse.csr_array((values, columns, [0, 3, 5, 6]), shape=(3, 2**41))
    indices, scores = knn_graph(matrix, 1)
    assert (indices.tolist(), scores.tolist()) == ([[1], [0], [-1]], [[1], [1], [0]])
    assert (matrix.data.tolist(), matrix.indices.tolist()) == (values, columns)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (np.eye(2), {}, "sparse matrix, not ndarray"),
        (scipy.sparse.csr_array([[1, 0], [0, -2]]), {}, "row 1 holds -2"),
        (scipy.sparse.csr_array([[np.nan]]), {}, "row 0 holds nan"),
        (scipy.sparse.csr_array([[1j]]), {}, "real numbers"),
        (scipy.sparse.eye_array(2), {"k": 0}, "k must be"),
        (scipy.sparse.eye_array(2), {"k": 2.5}, "k must be"),
        (scipy.sparse.eye_array(2), {"jobs": 0}, "jobs must be"),
        (scipy.sparse.eye_array(2), {"target_recall": 90}, "target_recall must be"),
    ],
)
def test_bad_input_is_named(matrix, options, message):
    with pytest.raises(InvalidArgument, match=message):
        knn_graph(matrix, **options)
