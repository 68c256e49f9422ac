"""Carrying the last build's bottom links over to the next, when little has changed."""

from typing import Any, Final

import numpy as np

from index.documents.graph.layers import Inherited
from index.documents.searcher import DocumentIndex
from index.documents.spaces import Ints, chunks, no_links

# A node that lost more than this share of its links chooses them again.
TOLERATED_LOSS: Final = 0.15


def inherit(old: DocumentIndex, old_nodes: Ints) -> Inherited:
    """`old_nodes[i]` is the old node of row i, or -1. Links to nodes that are gone are dropped."""
    old_links = old.graph.layers[0].links
    survivors = np.flatnonzero(old_nodes >= 0).astype(np.int32)
    row_of = np.full(old.count, -1, np.int32)
    row_of[old_nodes[survivors]] = survivors
    links = no_links(len(old_nodes), old_links.shape[1])
    stale = np.zeros(len(old_nodes), np.bool_)
    for part in chunks(len(survivors), old_links.shape[1]):
        rows = survivors[part]
        ends = old_links[old_nodes[rows]]
        real = ends != old_nodes[rows][:, None]
        mapped = row_of[ends]
        kept: Any = real & (mapped >= 0)
        stale[rows] = kept.sum(axis=1) < (1 - TOLERATED_LOSS) * real.sum(axis=1)
        kept_first = np.argsort(~kept, axis=1, kind="stable")
        links[rows] = np.take_along_axis(np.where(kept, mapped, rows[:, None]), kept_first, axis=1)
    return Inherited(links, stale)
