"""Who bought what, as the user graph is told it."""

from dataclasses import dataclass
from typing import Final

import numpy as np
from numpy.typing import NDArray

NO_TIME: Final = -(1 << 63)


@dataclass(frozen=True)
class Histories:
    """One entry per user and item. User u's are `offsets[u]:offsets[u + 1]`, by ascending item."""

    offsets: NDArray[np.int64]
    items: NDArray[np.int32]
    # Net of returns, and above zero.
    quantities: NDArray[np.float32]
    # The latest purchase in Unix microseconds, or NO_TIME.
    times: NDArray[np.int64]
    item_count: int

    @property
    def user_count(self) -> int:
        return len(self.offsets) - 1

    def select(self, kept: NDArray[np.bool_]) -> "Histories":
        """The same users and items, with only the entries marked in `kept`."""
        offsets = np.concatenate(([0], np.cumsum(kept)))[self.offsets]
        return Histories(offsets, self.items[kept], self.quantities[kept], self.times[kept], self.item_count)


@dataclass(frozen=True)
class Profile:
    """Someone's current history, basket or both, in a graph's item numbers."""

    items: NDArray[np.int32]
    quantities: NDArray[np.float32]
    times: NDArray[np.int64]
    basket: NDArray[np.int32]
    # Their own row in the graph, if any, which is never their neighbour.
    user: int = -1
