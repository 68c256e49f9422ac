import os

import numpy as np
import pytest

import recsvc
from recsvc.rebuild.pool import ProcessPool
from tests.recsvc.reliability.test_full_disk import files_limited_to


def test_tasks_write_to_shared_arrays_whose_files_go_with_their_handles(tmp_path):
    def double(shared, row):
        shared.array()[row] *= 2
        return row

    with ProcessPool(2, tmp_path) as pool:
        shared = pool.share(np.arange(40).reshape(2, 20).T)
        assert list(pool.map(double, [(shared, row) for row in range(20)])) == list(range(20))
        np.testing.assert_array_equal(shared.array(), 2 * np.arange(40).reshape(2, 20).T)
        pool.share(np.empty((0, 3)))
        assert len(list(tmp_path.rglob("*.npy"))) == 1
    assert not list(tmp_path.iterdir())


def test_a_killed_process_gives_a_clear_error():
    with ProcessPool(1) as pool, pytest.raises(recsvc.ResourceExhausted, match="killed"):
        list(pool.map(os._exit, [(9,)]))


def test_a_full_disk_is_told_by_its_errno():
    with ProcessPool(1) as pool, files_limited_to(5000), pytest.raises(OSError, match="File too large"):
        pool.share(np.ones(100_000))
