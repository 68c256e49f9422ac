"""Picking K and the weights: a hill climb, judged on each user's latest purchases."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from index.building import Progress, Workers, no_progress
from index.users.build import Builder
from index.users.histories import Histories
from index.users.rows import Rows, owners_of
from index.users.settings import UserSettings
from index.users.voting import Electorate
from recsvc.evaluation.holdout import latest, sample_users
from recsvc.evaluation.metrics import mark

LIST_LENGTH = 20
VALIDATION_SHARE = 0.15
# Larger stores are tuned on a sample of their users with about this many purchases, and judged on this many users.
MAX_PURCHASES = 2_000_000
MAX_JUDGED_USERS = 40_000
# K is not raised past this many edges in all, at 8 bytes each.
MAX_EDGES = 400_000_000
MAX_ROUNDS = 3

# Each is tried forwards and backwards. `neighbors` is multiplied and the others are added to.
STEPS: list[dict[str, float]] = [
    # More neighbours are less alike, and so go with a steeper vote.
    {"neighbors": 1.5, "similarity_power": 0.05},
    {"recency": 0.25},
    {"similarity_power": 0.15},
    {"item_damping": 0.1},
    {"length_damping": 0.075},
    {"companion_boost": 2.5},
    {"exposure_damping": 0.06},
    {"popularity_damping": 0.04},
]


def tune(
    histories: Histories, settings: UserSettings, workers: Workers, progress: Progress = no_progress
) -> UserSettings:
    """Settings at least as good as the given ones on a validation split. With too little data, they stay as given."""
    most_neighbors = max(settings.neighbors, min(MAX_EDGES // max(histories.user_count, 1), histories.user_count))
    trials = Trials(_affordable(histories), workers)
    if not len(trials.users):
        return settings
    steps = [step for step in STEPS if "recency" not in step or (histories.times != histories.times[0]).any()]
    for round_number in range(MAX_ROUNDS):
        before = settings
        for step_number, step in enumerate(steps):
            progress("tuning", round_number * len(steps) + step_number, MAX_ROUNDS * len(steps))
            settings = _climb(trials, settings, step, most_neighbors)
        if settings == before:
            break
    progress("tuning", MAX_ROUNDS * len(steps), MAX_ROUNDS * len(steps))
    return settings


class Trials:
    """Builds on the training part of some histories, repeating only the stages that a changed setting affects."""

    def __init__(self, histories: Histories, workers: Workers) -> None:
        held = latest(histories, VALIDATION_SHARE)
        self._held_out = histories.select(held)
        self.users = sample_users(self._held_out, MAX_JUDGED_USERS)
        self._builder = Builder(histories.select(~held), workers, no_progress)
        self.marks = lru_cache(None)(self._marks)
        # Enough for the best settings so far and one step each way.
        self._cached_graph = lru_cache(3)(self._graph)
        self._cached_exposures = lru_cache(3)(self._exposures)

    def beats(self, trial: UserSettings, best: UserSettings) -> bool:
        """By more than the standard error, so that noise moves nothing."""
        gains = self.marks(trial) - self.marks(best)
        return bool(gains.sum() > np.linalg.norm(gains))

    def _marks(self, settings: UserSettings) -> NDArray[np.float64]:
        electorate, exposures = self._cached_exposures(replace(settings, popularity_damping=0, exposure_damping=0))
        items, _ = self._builder.best_items(electorate, self._builder.votes(settings, exposures), LIST_LENGTH)
        marks = mark(items[self.users], self.users, self._held_out)
        return marks.recall + marks.ndcg

    def _exposures(self, settings: UserSettings) -> tuple[Electorate, NDArray[np.int64]]:
        unweighted = replace(settings, recency=0, similarity_power=0, length_damping=0, companion_boost=0)
        vectors, neighbors = self._cached_graph(unweighted)
        electorate = self._builder.electorate(settings, vectors, neighbors)
        exposures = self._builder.exposures(settings, electorate)
        if neighbors.count > MAX_JUDGED_USERS:
            judged = np.isin(np.arange(neighbors.count), self.users)
            electorate = electorate._replace(neighbors=neighbors.only(judged))
        return electorate, exposures

    def _graph(self, settings: UserSettings) -> tuple[Rows, Rows]:
        vectors = self._builder.vectors(settings)
        return vectors, self._builder.graph(settings, vectors).neighbors


def _affordable(histories: Histories) -> Histories:
    share = MAX_PURCHASES / max(len(histories.items), 1)
    if share >= 1:
        return histories
    kept = np.random.default_rng(0).random(histories.user_count) < share
    sample = histories.select(kept[owners_of(histories.offsets)])
    return replace(sample, offsets=np.unique(sample.offsets))


def _climb(trials: Trials, best: UserSettings, step: dict[str, float], most_neighbors: int) -> UserSettings:
    start = best
    for direction in 1, -1:
        while (trial := _stepped(best, step, direction)) and trial.neighbors <= most_neighbors:
            if not trials.beats(trial, best):
                break
            best = trial
        if best != start:
            break
    return best


def _stepped(settings: UserSettings, step: dict[str, float], direction: int) -> UserSettings | None:
    """None where the step leaves a setting's range."""
    changes: dict[str, Any] = {
        name: round(settings.neighbors * size**direction)
        if name == "neighbors"
        else round(getattr(settings, name) + size * direction, 3)
        for name, size in step.items()
    }
    try:
        return replace(settings, **changes)
    except ValueError:
        return None
