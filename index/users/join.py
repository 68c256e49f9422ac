"""The second half of greedy filtering: a vector's nearest neighbours among those in its dimensions' lists.

The paper computes the similarity of every pair in a list. Here the lists hold values, so reading them already sums
the part of each similarity that lies in the candidate's prefix. Only the best of those sums are completed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.kernels.sparse import multiply_rows
from index.users.rows import Entries, Rows
from index.users.tally import WHOLE, Tally


class Effort(NamedTuple):
    # A dimension of value x reads the first x * reach entries of its list.
    reach: int
    # The candidates whose similarity is completed; 0 if lists are read whole, so that their sums are complete.
    shortlist: int


EXACT = Effort(WHOLE, 0)


class Join:
    def __init__(self, vectors: Rows, lists: Rows) -> None:
        self._vectors = vectors
        self._tally = Tally(lists)
        self._dense = np.zeros(vectors.width, np.int32)

    def nearest(self, vector: Entries, k: int, effort: Effort, own: int, absent: NDArray[np.bool_] | None) -> Entries:
        """Up to k rows other than `own`, with their exact cosines, best first."""
        self._tally.add(vector, effort.reach, absent, False)
        if own >= 0:
            self._tally.strike(own)
        if not effort.shortlist:
            return self._tally.take_best(k).copy()
        shortlist = self._tally.take_unordered(effort.shortlist)
        multiply_rows(self._vectors.offsets, self._vectors.entries, vector, self._dense, shortlist)
        return self._tally.best_of_revalued(shortlist, k).copy()

    def rows_met(self) -> int:
        """Those that the last search computed any part of a similarity with."""
        return self._tally.distinct_columns()
