"""Each item's companions: the items most often bought with it, by the cosine of their sets of buyers."""

from typing import Final

import numpy as np

from index.building import Progress, Workers
from index.users.calibration import Plan
from index.users.join import EXACT
from index.users.knn import join_all
from index.users.rows import Rows, columns_of, pack

COMPANIONS: Final = 200


def find_companions(bought: Rows, workers: Workers, progress: Progress) -> Rows:
    """The join is exact. Its lists are histories, which are short once bots are left out of `bought`."""
    items = columns_of(bought.entries)
    lists = Rows(bought.offsets, pack(items, np.bincount(items)[items] ** -0.5), bought.width)
    return join_all(lists.transposed(), Plan(lists, EXACT, None), COMPANIONS, workers, "pairing items", progress)
