import numpy as np
import pytest

from index.users.histories import NO_TIME
from recsvc.evaluation.holdout import latest, sample_users
from recsvc.evaluation.metrics import mark
from tests.index.users.shops import histories_of


def test_recall_and_ndcg_of_a_worked_example():
    held_out = histories_of([[9], [], [1, 2], [0, 3, 4, 5, 9]])
    lists = np.array([[9, 1, 2], [7, 2, -1], [0, 3, 4]])
    marks = mark(lists, np.array([0, 2, 3], np.int32), held_out)
    second = 1 / np.log2(3)
    assert marks.recall.tolist() == [1, 0.5, 0.6]
    assert marks.ndcg == pytest.approx([1, second / (1 + second), 1])


def test_padding_is_not_the_last_item_of_the_user_before():
    marks = mark(np.array([[-1, -1]]), np.array([1], np.int32), histories_of([[9], [0]]))
    assert not marks.hits.any()


def test_the_latest_items_are_held_out_but_never_all():
    def bought_at(*times):
        return {item: (1, time) for item, time in enumerate(times)}

    histories = histories_of([bought_at(5), [], bought_at(2, 1), bought_at(3, 9, NO_TIME, 8, 1, 2, 4, 5, 6, 7)])
    held_out = histories.select(latest(histories, 0.2))
    assert (held_out.offsets.tolist(), held_out.items.tolist()) == ([0, 0, 0, 1, 3], [0, 1, 3])
    assert np.diff(histories.select(latest(histories, 0.99)).offsets).tolist() == [0, 0, 1, 9]
    assert sample_users(held_out, None).tolist() == [2, 3]


def test_equal_times_favour_no_item():
    histories = histories_of([range(5)] * 1000)
    counts = np.bincount(histories.items[latest(histories, 0.2)])
    assert counts.sum() == 1000 and counts.min() > 150
