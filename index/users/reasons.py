"""Why an item was recommended, in terms that reveal no other user."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

from index.users.rows import COLUMN, Entries, Rows, owners_of

# How many neighbours bought the item, and the person's own items that those neighbours bought too.
Reason = tuple[int, list[int]]

LINKS_SHOWN: Final = 3


def reasons(vectors: Rows, neighbors: NDArray[np.int32], focus: Entries, items: list[int]) -> list[Reason]:
    """An entry of `focus` is as strong a link as what it adds to the similarity of those who bought the item."""
    own_entries: list[int] = focus.tolist()
    own = {entry & COLUMN: float(entry >> 32) for entry in own_entries}
    counts = dict.fromkeys(items, 0)
    strengths: dict[int, dict[int, float]] = {item: {} for item in items}
    theirs = vectors.reordered(neighbors)
    owners = owners_of(theirs.offsets)
    shared: dict[int, list[tuple[int, float]]] = {}
    for neighbor, entry in _among(theirs, owners, list(own)):
        shared.setdefault(neighbor, []).append((entry & COLUMN, own[entry & COLUMN] * (entry >> 32)))
    for neighbor, entry in _among(theirs, owners, items):
        item = entry & COLUMN
        counts[item] += 1
        links = strengths[item]
        for link, strength in shared.get(neighbor, []):
            if link != item:
                links[link] = links.get(link, 0.0) + strength
    return [(counts[item], _strongest(strengths[item])) for item in items]


def _strongest(strengths: dict[int, float]) -> list[int]:
    return sorted(strengths, key=lambda item: (-strengths[item], item))[:LINKS_SHOWN]


def _among(rows: Rows, owners: NDArray[np.int32], columns: list[int]) -> list[tuple[int, int]]:
    """The row and the entry of each that has one of the columns."""
    marked = np.zeros(rows.width, np.bool_)
    marked[columns] = True
    places = np.flatnonzero(marked[rows.entries & COLUMN])
    return list(zip(owners[places].tolist(), rows.entries[places].tolist(), strict=True))
