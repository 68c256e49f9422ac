"""Choosing rho: the least that finds enough of a sample's exact neighbours."""

import math
from typing import Final, NamedTuple

import numpy as np

from index.users.join import EXACT, Effort, Join
from index.users.prefixes import Prefixes
from index.users.rows import ONE, Rows, columns_of

SAMPLE_SIZE: Final = 1000
FIRST_RHO: Final = 2.0
RHO_STEP: Final = 1.5
# Completing one similarity costs about as much as reading this many list entries, per dimension.
COMPLETION_COST: Final = 1.0
# Similarities this close count as tied.
TIE: Final = ONE >> 20


class Plan(NamedTuple):
    """How to join, and what that gave on the sample. Without a rho, prefixes are whole and the graph is exact."""

    lists: Rows
    effort: Effort
    rho: float | None
    recall: float
    recall_error: float
    scan_rate: float


class Sample:
    """Some vectors, with what their exact neighbours are like."""

    def __init__(self, vectors: Rows, whole_lists: Rows, k: int) -> None:
        self._vectors = vectors
        self._k = k
        filled = np.flatnonzero(vectors.lengths())
        self._population = len(filled)
        chosen = np.random.default_rng(0).choice(filled, min(SAMPLE_SIZE, len(filled)), replace=False)
        self._rows: list[int] = np.sort(chosen).tolist()
        self._true_counts = np.zeros(len(chosen))
        self._least_similarities: list[int] = []
        join = Join(vectors, whole_lists)
        met = 0
        for slot, row in enumerate(self._rows):
            found = join.nearest(vectors.row(row), k, EXACT, row, None)
            met += max(join.candidates_met() - 1, 0)
            self._true_counts[slot] = len(found)
            self._least_similarities.append(found.item(-1) >> 32 if len(found) else 0)
        self.exact = Plan(whole_lists, EXACT, None, 1.0, 0.0, self._scan_rate(met))

    def measure(self, lists: Rows, effort: Effort, rho: float) -> Plan:
        join = Join(self._vectors, lists)
        hits = np.zeros(len(self._rows))
        met = 0
        for slot, row in enumerate(self._rows):
            found = join.nearest(self._vectors.row(row), self._k, effort, row, None)
            met += max(join.candidates_met() - 1, 0)
            hits[slot] = np.count_nonzero(found >> 32 >= self._least_similarities[slot] - TIE)
        edges = float(self._true_counts.sum())
        if not edges:
            return Plan(lists, effort, rho, 1.0, 0.0, 0.0)
        recall = float(hits.sum()) / edges
        error = float(np.linalg.norm(hits - recall * self._true_counts)) / edges
        return Plan(lists, effort, rho, recall, error, self._scan_rate(met))

    def _scan_rate(self, met: int) -> float:
        return met / max(len(self._rows) * (self._population - 1), 1)


def choose_plan(vectors: Rows, candidates: Rows, k: int, target_recall: float, rho: float | None) -> Plan:
    """`candidates` is `vectors` with the rows emptied that may be nobody's neighbour."""
    prefixes = Prefixes(candidates)
    sample = Sample(vectors, prefixes.whole_lists, k)
    if not len(candidates.entries):
        return sample.exact
    if rho is not None:
        return sample.measure(prefixes.lists(math.ceil(rho * k)), _effort(rho, k), rho)
    uses = np.bincount(columns_of(vectors.entries), minlength=vectors.width)
    exact_cost = float(uses @ prefixes.whole_lists.lengths())
    rho = FIRST_RHO
    while target_recall < 1:
        lists, effort = prefixes.lists(math.ceil(rho * k)), _effort(rho, k)
        reading = float(uses @ np.minimum(lists.lengths(), effort.depth))
        if reading + COMPLETION_COST * effort.shortlist * len(vectors.entries) >= exact_cost:
            break
        plan = sample.measure(lists, effort, rho)
        if plan.recall - 2 * plan.recall_error >= target_recall:
            return plan
        rho *= RHO_STEP
    return sample.exact


def _effort(rho: float, k: int) -> Effort:
    return Effort(math.ceil(rho * k) + 1, math.ceil(k * (1 + math.sqrt(rho) / 2)))
