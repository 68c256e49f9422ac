"""Why an item was recommended, in terms that reveal no other user."""

from typing import Final

from index.users.rows import COLUMN, Rows

# How many neighbours bought the item, and the person's own items that those neighbours bought too.
Reason = tuple[int, list[int]]

LINKS_SHOWN: Final = 3


def reasons(vectors: Rows, neighbors: list[int], focus: list[int], items: list[int]) -> list[Reason]:
    """An entry of `focus` is as strong a link as what it adds to the similarity of those who bought the item."""
    own = {entry & COLUMN: float(entry >> 32) for entry in focus}
    counts = dict.fromkeys(items, 0)
    strengths: dict[int, dict[int, float]] = {item: {} for item in items}
    for neighbor in neighbors:
        shared: list[tuple[int, float]] = []
        asked: list[int] = []
        theirs: list[int] = vectors.row(neighbor).tolist()
        for entry in theirs:
            item = entry & COLUMN
            if item in own:
                shared.append((item, own[item] * (entry >> 32)))
            if item in counts:
                asked.append(item)
        for item in asked:
            counts[item] += 1
            links = strengths[item]
            for link, strength in shared:
                if link != item:
                    links[link] = links.get(link, 0.0) + strength
    return [(counts[item], _strongest(strengths[item])) for item in items]


def _strongest(strengths: dict[int, float]) -> list[int]:
    return sorted(strengths, key=lambda item: (-strengths[item], item))[:LINKS_SHOWN]
