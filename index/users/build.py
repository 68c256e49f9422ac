"""From histories to the arrays of a user graph."""

from dataclasses import asdict
from typing import Final

import numpy as np
from numpy.typing import NDArray

from index.building import Arrays, Facts, Progress, Workers, no_progress
from index.users.companions import find_companions
from index.users.histories import Histories
from index.users.knn import KnnGraph, build_knn
from index.users.ranges import share, workers_for
from index.users.rows import Ranked, Rows
from index.users.settings import UserSettings
from index.users.voting import Electorate, best_items, exposures
from index.users.weights import Weights, present_time, recency_ranks

# This many of each user's best items are stored, so that most requests count no votes.
RANKED_AHEAD: Final = 64
# Of the users who bought only one and the same item, this many may be neighbours.
LONE_BUYERS: Final = 5
# A bot's history is this many times the median, and holds half of the items or else LONG_HISTORY of them.
BOT_FACTOR: Final = 10
LONG_HISTORY: Final = 2000


class Builder:
    """The stages of a build, each for any settings, so that tuning can repeat only those that a setting affects."""

    def __init__(self, histories: Histories, workers: Workers, progress: Progress) -> None:
        self.buyers = np.bincount(histories.items, minlength=histories.item_count).astype(np.int32)
        self.present = present_time(histories.times)
        self._histories = histories
        self._ranks = recency_ranks(histories)
        self._workers = workers_for(len(histories.items), workers)
        self._progress = progress
        self._eligible = _may_be_neighbors(histories, self.buyers)
        bought = Rows(histories.offsets, histories.items.astype(np.int64), histories.item_count)
        self.companions = find_companions(bought.only(self._eligible), self._workers, progress)
        self._shared_companions = share(self.companions, self._workers)

    def vectors(self, settings: UserSettings) -> Rows:
        return self._weights(settings).vectors(self._histories)

    def graph(self, settings: UserSettings, vectors: Rows) -> KnnGraph:
        candidates = vectors.only(self._eligible)
        k, target = settings.neighbors, settings.target_recall
        return build_knn(vectors, candidates, k, target, settings.rho, self._workers, self._progress)

    def electorate(self, settings: UserSettings, vectors: Rows, neighbors: Rows) -> Electorate:
        freshness = self._weights(settings).freshness(self._histories, self._ranks)
        return Electorate(share(vectors, self._workers), self._shared_companions, 0, neighbors, freshness, settings)

    def exposures(self, settings: UserSettings, electorate: Electorate) -> NDArray[np.int64]:
        return exposures(electorate, self.votes(settings, None), self._workers, self._progress)

    def votes(self, settings: UserSettings, exposures: NDArray[np.int64] | None) -> Rows:
        return self._weights(settings).votes(self._histories, self._ranks, exposures)

    def best_items(self, electorate: Electorate, votes: Rows, k: int) -> Ranked:
        return best_items(electorate, votes, k, self._workers, self._progress)

    def _weights(self, settings: UserSettings) -> Weights:
        return Weights(settings, self.buyers, self.present)


def build(
    histories: Histories, settings: UserSettings, workers: Workers, progress: Progress = no_progress
) -> tuple[Arrays, Facts]:
    builder = Builder(histories, workers, progress)
    vectors = builder.vectors(settings)
    graph = builder.graph(settings, vectors)
    electorate = builder.electorate(settings, vectors, graph.neighbors)
    votes = builder.votes(settings, builder.exposures(settings, electorate))
    best_items, best_scores = builder.best_items(electorate, votes, RANKED_AHEAD)
    buyers = builder.buyers
    arrays = {
        "buyers": buyers,
        "popular": np.argsort(-buyers, kind="stable")[: np.count_nonzero(buyers)].astype(np.int32),
        "best_items": best_items.ravel(),
        "best_scores": best_scores.ravel(),
        **vectors.named("vector"),
        **electorate.freshness.named("freshness"),
        **votes.named("vote"),
        **builder.companions.named("companion"),
        **graph.plan.lists.named("list"),
        **graph.neighbors.named("neighbor"),
    }
    facts = {
        "users": histories.user_count,
        "items": histories.item_count,
        "edges": len(graph.neighbors.entries),
        "recall": graph.plan.recall,
        "scan_rate": graph.scan_rate,
        "rho": graph.plan.rho,
        "reach": graph.plan.effort.reach,
        "shortlist": graph.plan.effort.shortlist,
        "ranked_ahead": RANKED_AHEAD,
        "present": builder.present,
        "settings": asdict(settings),
    }
    return arrays, facts


def _may_be_neighbors(histories: Histories, buyers: NDArray[np.int32]) -> NDArray[np.bool_]:
    """All but bots, who would vote for everything, and crowds of one-item buyers, who have nothing to suggest."""
    lengths = np.diff(histories.offsets)
    several = lengths[lengths > 1]
    usual = float(np.median(several)) if len(several) else 1.0
    eligible: NDArray[np.bool_] = lengths <= max(BOT_FACTOR * usual, min(np.count_nonzero(buyers) / 2, LONG_HISTORY))
    lone = np.flatnonzero(lengths == 1)
    items = histories.items[histories.offsets[lone]]
    order = np.argsort(items, kind="stable")
    lone, items = lone[order], items[order]
    eligible[lone[LONE_BUYERS:][items[LONE_BUYERS:] == items[:-LONE_BUYERS]]] = False
    return eligible
