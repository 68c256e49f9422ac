"""From histories to the arrays of a user graph."""

from dataclasses import asdict
from typing import Final

import numpy as np
from numpy.typing import NDArray

from index.building import Arrays, Facts, Progress, Workers, no_progress
from index.users.calibration import choose_plan
from index.users.histories import Histories
from index.users.knn import join_all
from index.users.rows import owners_of
from index.users.settings import UserSettings
from index.users.weights import Weights, present_time

# Of the users who bought only one and the same item, this many may be neighbours.
LONE_BUYERS: Final = 5
# A bot's history is this many times the median, and holds half of the items or else LONG_HISTORY of them.
BOT_FACTOR: Final = 10
LONG_HISTORY: Final = 2000


def build(
    histories: Histories, settings: UserSettings, workers: Workers, progress: Progress = no_progress
) -> tuple[Arrays, Facts]:
    buyers = np.bincount(histories.items, minlength=histories.item_count).astype(np.int32)
    present = present_time(histories.times)
    weights = Weights(settings, buyers, present)
    vectors = weights.vectors(histories)
    candidates = vectors.select(_may_be_neighbors(histories, buyers)[owners_of(histories.offsets)])
    progress("Choosing rho", 0, 1)
    plan = choose_plan(vectors, candidates, settings.neighbors, settings.target_recall, settings.rho)
    progress("Choosing rho", 1, 1)
    graph = join_all(vectors, plan, settings.neighbors, workers, progress)
    arrays = {
        "buyers": buyers,
        "popular": np.argsort(-buyers, kind="stable")[: np.count_nonzero(buyers)].astype(np.int32),
        **vectors.named("vector"),
        **weights.votes(histories).named("vote"),
        **plan.lists.named("list"),
        **graph.named("neighbor"),
    }
    facts = {
        "users": histories.user_count,
        "items": histories.item_count,
        "edges": len(graph.entries),
        "recall": plan.recall,
        "scan_rate": plan.scan_rate,
        "rho": plan.rho,
        "depth": plan.effort.depth,
        "shortlist": plan.effort.shortlist,
        "present": present,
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
