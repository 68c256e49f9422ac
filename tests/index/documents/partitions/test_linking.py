import numpy as np
import pytest

from index.building import InProcess
from index.documents.build import build
from index.documents.exact import ExactIndex
from index.documents.partitions.dividing import Points, divide
from index.documents.searcher import DocumentIndex
from index.documents.settings import DocumentSettings

COUNT, QUERIES, DIMENSION = 6000, 300, 16


def drawn(shape):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((COUNT + QUERIES, DIMENSION))
    if shape == "separate clusters":
        vectors += 100 * rng.standard_normal((50, DIMENSION))[rng.integers(50, size=len(vectors))]
    elif shape == "far from zero, with outliers":
        vectors[:COUNT:500] *= 1e6
        vectors += 1000
    elif shape == "copies":
        vectors[:500] = vectors[0]
    elif shape == "uneven lengths":
        vectors *= 100 ** rng.random((len(vectors), 1))
    return np.split(vectors.astype(np.float32), [COUNT])


class Recording:
    jobs = 1
    map = InProcess().map

    def __init__(self):
        self.shared_rows = []

    def share(self, array):
        self.shared_rows.append(len(array))
        return InProcess().share(array)


@pytest.mark.parametrize("shape", ["cloud", "separate clusters", "far from zero, with outliers", "copies"])
def test_partitions_are_bounded_and_hold_each_row_once_or_twice(shape):
    partitions = divide(Points(drawn(shape)[0], False), 800)
    assert max(map(len, partitions)) <= 800
    assert set(np.bincount(np.concatenate(partitions), minlength=COUNT)) <= {1, 2}


def test_rows_that_are_all_equal_are_divided_too():
    partitions = divide(Points(np.ones((3000, 4), np.float32), True), 800)
    assert max(map(len, partitions)) <= 800
    assert len(np.unique(np.concatenate(partitions))) == 3000


@pytest.mark.parametrize(
    ("shape", "metric"),
    [
        ("cloud", "cosine"),
        ("separate clusters", "l2"),
        ("far from zero, with outliers", "l2"),
        ("copies", "cosine"),
        ("uneven lengths", "dot"),
    ],
)
def test_a_partitioned_build_meets_the_target_and_no_task_sees_most_rows(shape, metric):
    vectors, queries = drawn(shape)
    cluster = Recording()
    built = build(vectors, metric, DocumentSettings(), InProcess(), cluster=cluster)
    assert built.facts["search"] != "exact"
    assert 0 < max(cluster.shared_rows) <= COUNT // 4
    index = DocumentIndex(built.arrays, built.facts)
    tenth = ExactIndex(vectors, metric).search(queries, 10)[1][:, -1:]
    assert (index.search(queries, 10)[1] >= tenth).mean() >= 0.95
    if metric != "dot":
        assert (index.vectors(index.search(vectors, 1)[0][:, 0]) == vectors).all()
