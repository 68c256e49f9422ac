"""The nodes that a filter lets through."""

import numpy as np

from index.documents.spaces import Ints, Mask, address_of


class Allowed:
    """A mask, with the lists that scans need made at first use, since most masks never meet a scan."""

    def __init__(self, mask: Mask, count: int, twins: Mask | None = None) -> None:
        if mask.shape != (count,):
            raise ValueError(f"the mask has shape {mask.shape}, but there are {count} nodes")
        self.mask: Mask = np.ascontiguousarray(mask, np.bool_)
        self.mask_address: object = address_of(self.mask)
        self.matches = int(np.count_nonzero(self.mask))
        self._twins = twins
        self._nodes: Ints | None = None
        self._leaders: Ints | None = None

    def nodes(self) -> Ints:
        if self._nodes is None:
            self._nodes = np.flatnonzero(self.mask).astype(np.int32)
        return self._nodes

    def leaders(self) -> Ints:
        """The nodes of the graph that stand for an allowed node: itself, or one of its twins."""
        if self._twins is None:
            return self.nodes()
        if self._leaders is None:
            leaders = np.flatnonzero(~self._twins)
            self._leaders = leaders[np.logical_or.reduceat(self.mask, leaders)].astype(np.int32)
        return self._leaders
