"""Ranked lists: making, merging and thinning them."""

from collections.abc import Callable, Iterable, Sequence, Set
from operator import itemgetter
from typing import Final, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from recsvc.model.filters import Filter
from recsvc.model.results import Hits

NOTHING: Final[Set[str]] = frozenset()

# Most excluded ids are nowhere near the answer, so a first try asks for only this many more results than needed.
_SPARE: Final = 3
# For up to this many, asking for that many more is cheaper than marking them in a mask.
FEW_EXCLUDED: Final = 64


class Wanted(NamedTuple):
    """The best `k` that meet the filter and are not excluded."""

    k: int
    filter: Filter | None
    excluded: Set[str]


# Gives a list for each of the queries at the given places in a batch.
Ask: TypeAlias = Callable[[Sequence[int], Wanted], list[Hits]]


def as_lists(ids: list[str], scores: NDArray[np.float32]) -> list[Hits]:
    """From a matrix of scores and its ids in one flat list, where short rows end in empty ids."""
    rows = scores.tolist()
    width = len(rows[0])
    if len(rows) == 1 and ids[-1]:
        return [Hits(ids, rows[0])]
    lists = [Hits(ids[start : start + width], row) for start, row in zip(range(0, len(ids), width), rows, strict=True)]
    if not all(ids[width - 1 :: width]):
        for hits in lists:
            count = width - hits.ids.count("")
            del hits.ids[count:], hits.scores[count:]
    return lists


def merged(lists: Iterable[Hits], k: int) -> Hits:
    """Each id with its best score. Ties stay in the order of the lists."""
    best: dict[str, float] = {}
    for id, score in sorted((hit for hits in lists for hit in hits), key=itemgetter(1), reverse=True):
        best.setdefault(id, score)
        if len(best) == k:
            break
    return Hits(list(best), list(best.values()))


def without(hits: Hits, excluded: Set[str], k: int) -> Hits:
    kept = [at for at, id in enumerate(hits.ids) if id not in excluded][:k]
    return Hits([hits.ids[at] for at in kept], [hits.scores[at] for at in kept])


def ask_around_excluded(ask: Ask, count: int, wanted: Wanted) -> list[Hits]:
    """Lists for `count` queries. `ask` has to apply exclusions itself, which is slow, only where nothing else helps."""
    k, condition, excluded = wanted
    tries = [Wanted(k + min(len(excluded), _SPARE), condition, NOTHING)]
    if len(excluded) > _SPARE:
        tries.append(Wanted(k + len(excluded), condition, NOTHING) if len(excluded) <= FEW_EXCLUDED else wanted)
    lists: dict[int, Hits] = {}
    open_places: Sequence[int] = range(count)
    for attempt in tries:
        found = dict(zip(open_places, ask(open_places, attempt), strict=True))
        lists |= {place: without(hits, excluded, k) for place, hits in found.items()}
        open_places = [place for place, hits in found.items() if len(hits) == attempt.k and len(lists[place]) < k]
        if not open_places:
            break
    return list(lists.values())
