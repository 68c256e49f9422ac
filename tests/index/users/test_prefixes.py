import numpy as np
import pytest
import scipy.sparse

from index.users.prefixes import Prefixes
from index.users.rows import Rows, columns_of, pack

# The five vectors of the paper's Table 1, as dimension: value.
TABLE_1 = [
    {1: 0.5, 3: 0.37, 8: 0.33, 4: 0.31, 9: 0.23},
    {1: 0.73, 2: 0.55, 5: 0.37, 3: 0.1, 8: 0.05},
    {2: 0.4, 7: 0.29, 6: 0.27, 1: 0.25, 10: 0.1},
    {5: 0.8, 4: 0.35, 3: 0.3, 2: 0.27, 1: 0.25},
    {3: 0.48, 5: 0.37, 7: 0.34, 4: 0.32, 10: 0.2},
]


def prefixes_of(vectors, width):
    offsets = np.cumsum([0, *map(len, vectors)])
    columns = np.array([column for vector in vectors for column in vector], np.int64)
    values = np.array([value for vector in vectors for value in vector.values()])
    return Prefixes(Rows(offsets, pack(columns, values), width))


def listed(lists):
    return {
        dimension: found for dimension in range(lists.count) if (found := columns_of(lists.row(dimension)).tolist())
    }


def plain_sizes(vectors, candidates):
    ordered = [sorted(vector, key=lambda dimension: (-vector[dimension], dimension)) for vector in vectors]
    prefixes = [dimensions[:1] for dimensions in ordered]
    while True:
        list_sizes = np.bincount([dimension for prefix in prefixes for dimension in prefix])
        grown = [
            dimensions[: len(prefix) + (list_sizes[prefix].sum() < candidates)]
            for dimensions, prefix in zip(ordered, prefixes, strict=True)
        ]
        if grown == prefixes:
            return [len(prefix) for prefix in prefixes]
        prefixes = grown


def test_prefixes_of_the_papers_example():
    # With rho = K = 2, SC is 2, 2, 1, 1, 1 after the first round. After the second it is 4, 4, 3, 3, 4, so only the
    # third and fourth vectors take another dimension.
    prefixes = prefixes_of(TABLE_1, 11)
    assert prefixes.sizes(4).tolist() == [2, 2, 3, 3, 2]
    assert listed(prefixes.lists(4)) == {1: [1, 0], 2: [1, 2], 3: [4, 0, 3], 4: [3], 5: [3, 4], 6: [2], 7: [2]}


def test_a_large_rho_covers_whole_vectors():
    prefixes = prefixes_of(TABLE_1, 11)
    assert listed(prefixes.lists(1000)) == listed(prefixes.whole_lists)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("candidates", [1, 8, 30])
def test_prefixes_match_the_algorithm_written_plainly(seed, candidates):
    matrix = scipy.sparse.random_array((80, 50), density=0.08, rng=seed).toarray().round(1)
    vectors = [{column: row[column] for column in np.flatnonzero(row).tolist()} for row in matrix]
    assert prefixes_of(vectors, 50).sizes(candidates).tolist() == plain_sizes(vectors, candidates)


def test_a_list_keeps_only_its_largest_values():
    vectors = [{0: value} for value in np.linspace(0.1, 1, 100)]
    assert listed(prefixes_of(vectors, 1).lists(4)) == {0: [99, 98, 97, 96, 95]}
