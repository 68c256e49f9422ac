import numpy as np
import pytest

from index.users.rows import Rows, columns_of, offsets_of, pack, read_only, values_of
from index.users.tally import WHOLE, Tally


def rows_of(matrix):
    owners, columns = matrix.nonzero()
    return Rows(offsets_of((matrix > 0).sum(1)), pack(columns, matrix[owners, columns]), matrix.shape[1])


def picks_of(weights):
    return read_only(pack(np.arange(len(weights)), np.array(weights)))


@pytest.mark.parametrize("width", [1, 7, 8, 9, 127, 128, 129, 3000])
def test_sums_are_those_of_a_matrix_product(width):
    rng = np.random.default_rng(width)
    matrix = rng.random((40, width)) * (rng.random((40, width)) < rng.random((40, 1)))
    tally = Tally(rows_of(matrix))
    for k in 1, 5, 5000:
        weights = rng.random(40) / 40
        tally.add(picks_of(weights), WHOLE, None, True)
        best = tally.take_best(k)
        truth = weights @ matrix
        np.testing.assert_allclose(values_of(best), truth[columns_of(best)], atol=2e-7)
        np.testing.assert_allclose(values_of(best), np.sort(truth)[::-1][:k], atol=2e-7)


def test_each_row_is_read_to_its_picks_share_of_the_reach():
    tally = Tally(rows_of(np.kron(np.eye(2), np.ones(20))))
    tally.add(picks_of([0.5, 0.25]), 8, None, True)
    assert columns_of(tally.take_best(99)).tolist() == [0, 1, 2, 3, 4, 20, 21, 22]


def test_an_interrupted_use_leaves_nothing_behind():
    tally = Tally(rows_of(np.eye(2)))
    tally.add(picks_of([0.5, 0.5]), WHOLE, None, True)
    tally.add(picks_of([0.25]), WHOLE, None, True)
    assert values_of(tally.take_best(2)).tolist() == [0.25]
