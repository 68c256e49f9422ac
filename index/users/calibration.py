"""Choosing rho: about the least that finds enough of a sample's exact neighbours."""

import math
from typing import Final, NamedTuple

import numpy as np

from index.users.join import EXACT, Effort, Join
from index.users.prefixes import Prefixes
from index.users.rows import ONE, Rows, columns_of, values_of

SAMPLE_SIZE: Final = 1000
# The scan rate varies little from row to row, and counting is slow.
SCAN_SAMPLE_SIZE: Final = 200
# Rho starts at the paper's value and grows by this factor, and the last step is then halved a few times.
FIRST_RHO: Final = 2.0
RHO_STEP: Final = 4.0
HALVINGS: Final = 3
# Of the rho * K candidates, this share is completed, besides K.
SHORTLIST_SHARE: Final = 0.12
# Completing a similarity costs about as much as reading this many list entries, and this many more per dimension.
COMPLETION_COST: Final = 4.0
DIMENSION_COST: Final = 0.5
# Similarities this close count as tied.
TIE: Final = ONE >> 20


class Plan(NamedTuple):
    """How to join. Without a rho, prefixes are whole and the graph is exact."""

    lists: Rows
    effort: Effort
    rho: float | None


class Calibration:
    def __init__(self, vectors: Rows, candidates: Rows, k: int) -> None:
        """`candidates` is `vectors`, with those rows emptied that may be nobody's neighbour."""
        self._vectors = vectors
        self._k = k
        self._prefixes = Prefixes(candidates)
        self._exact = Plan(self._prefixes.whole_lists, EXACT, None)
        filled = np.flatnonzero(vectors.lengths())
        self._population = len(filled)
        self._sample: list[int] = np.random.default_rng(0).permutation(filled)[:SAMPLE_SIZE].tolist()
        # For each sampled row, once needed: the number of its exact neighbours, and the least of their similarities.
        self._truth: list[tuple[int, int]] = []

    def choose(self, target_recall: float, rho: float | None) -> Plan:
        if not len(self._exact.lists.entries):
            return self._exact
        if rho is not None:
            return self._plan(rho)
        if target_recall == 1:
            return self._exact
        exact_cost = self._cost(self._exact)
        enough = FIRST_RHO
        plan = self._plan(enough)
        while self._cost(plan) < exact_cost and not self._meets(plan, target_recall):
            enough *= RHO_STEP
            plan = self._plan(enough)
        too_few = enough / RHO_STEP
        for _ in range(HALVINGS if enough > FIRST_RHO else 0):
            rho = round(math.sqrt(too_few * enough), 1)
            middle = self._plan(rho)
            if self._cost(middle) >= exact_cost or self._meets(middle, target_recall):
                enough, plan = rho, middle
            else:
                too_few = rho
        return plan if self._cost(plan) < exact_cost else self._exact

    def recall(self, plan: Plan) -> tuple[float, float]:
        """On the sample, with ties counted as hits, and its standard error."""
        if plan.rho is None:
            return 1.0, 0.0
        if not self._truth:
            self._find_truth()
        join = Join(self._vectors, plan.lists)
        hits = np.zeros(len(self._sample))
        for slot, row in enumerate(self._sample):
            found = join.nearest(self._vectors.row(row), self._k, plan.effort, row, None)
            hits[slot] = np.count_nonzero(found >= (self._truth[slot][1] - TIE) << 32)
        counts = np.array([count for count, _ in self._truth])
        edges = float(counts.sum())
        if not edges:
            return 1.0, 0.0
        recall = float(hits.sum()) / edges
        return recall, float(np.linalg.norm(hits - recall * counts)) / edges

    def scan_rate(self, plan: Plan) -> float:
        """The share of all pairs for which any part of a similarity is computed."""
        join = Join(self._vectors, plan.lists)
        rows = self._sample[:SCAN_SAMPLE_SIZE]
        met = 0
        for row in rows:
            join.nearest(self._vectors.row(row), self._k, plan.effort, row, None)
            met += join.rows_met()
        return met / max(len(rows) * self._population, 1)

    def _plan(self, rho: float) -> Plan:
        # No prefix can give more candidates than there are entries, however large a fixed rho is.
        candidates = math.ceil(min(rho * self._k, len(self._vectors.entries) + self._k))
        shortlist = min(self._k + math.ceil(SHORTLIST_SHARE * candidates), self._vectors.count)
        return Plan(self._prefixes.lists(candidates), Effort(candidates, shortlist), rho)

    def _meets(self, plan: Plan, target_recall: float) -> bool:
        recall, error = self.recall(plan)
        return recall - 2 * error >= target_recall

    def _cost(self, plan: Plan) -> float:
        """Of joining the sample, in list entries read."""
        entries = np.concatenate([self._vectors.row(row) for row in self._sample])
        depths = plan.lists.lengths()[columns_of(entries)]
        if plan.rho is None:
            return float(depths.sum())
        reading = float(np.minimum(depths, values_of(entries) * plan.effort.reach + 1).sum())
        return reading + plan.effort.shortlist * (COMPLETION_COST * len(self._sample) + DIMENSION_COST * len(entries))

    def _find_truth(self) -> None:
        join = Join(self._vectors, self._exact.lists)
        for row in self._sample:
            found = join.nearest(self._vectors.row(row), self._k, EXACT, row, None)
            self._truth.append((len(found), found.item(-1) >> 32 if len(found) else 0))
