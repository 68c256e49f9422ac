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
# Rho starts at the paper's value and grows by this factor. The last step is then narrowed a few times.
FIRST_RHO: Final = 2.0
RHO_STEP: Final = 4.0
NARROWINGS: Final = 3
# A recall this little above the target is near enough.
NEAR: Final = 0.004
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
    # On the sample, with ties counted as hits.
    recall: float = 1.0
    # The recall less two standard errors.
    sure_recall: float = 1.0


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
        self._sample_entries = np.concatenate([vectors.entries[:0], *[vectors.row(row) for row in self._sample]])
        # For each sampled row, once needed: the number of its exact neighbours, and the least of their similarities.
        self._truth: list[tuple[int, int]] = []

    def choose(self, target_recall: float, rho: float | None) -> Plan:
        if not len(self._exact.lists.entries):
            return self._exact
        if rho is not None:
            return self._measured(self._plan(rho))
        if target_recall == 1:
            return self._exact
        exact_cost = self._cost(self._exact)
        plan = self._plan(FIRST_RHO)
        if self._cost(plan) >= exact_cost:
            return self._exact
        rho, too_low, plan = FIRST_RHO, None, self._measured(plan)
        while plan.sure_recall < target_recall:
            if self._cost(plan) >= exact_cost:
                return self._exact
            rho *= RHO_STEP
            too_low, plan = plan, self._measured(self._plan(rho))
        if too_low is not None:
            plan = self._narrowed(too_low, plan, target_recall)
        return plan if self._cost(plan) < exact_cost else self._exact

    def scan_rate(self, plan: Plan) -> float:
        """The share of all pairs for which any part of a similarity is computed."""
        join = Join(self._vectors, plan.lists)
        rows = self._sample[:SCAN_SAMPLE_SIZE]
        met = 0
        for row in rows:
            join.nearest(self._vectors.row(row), self._k, plan.effort, row, None)
            met += join.rows_met()
        return met / max(len(rows) * self._population, 1)

    def _narrowed(self, too_low: Plan, enough: Plan, target_recall: float) -> Plan:
        """Between two plans, recall is taken to be linear in the logarithm of rho."""
        for _ in range(NARROWINGS):
            if enough.sure_recall <= target_recall + NEAR or too_low.rho is None or enough.rho is None:
                break
            way = (target_recall + NEAR / 2 - too_low.sure_recall) / (enough.sure_recall - too_low.sure_recall)
            plan = self._measured(self._plan(round(too_low.rho * (enough.rho / too_low.rho) ** way, 1)))
            if plan.sure_recall < target_recall:
                too_low = plan
            else:
                enough = plan
        return enough

    def _measured(self, plan: Plan) -> Plan:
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
            return plan
        recall = float(hits.sum()) / edges
        error = float(np.linalg.norm(hits - recall * counts)) / edges
        return plan._replace(recall=recall, sure_recall=recall - 2 * error)

    def _plan(self, rho: float) -> Plan:
        # No prefix can give more candidates than there are entries, however large a fixed rho is.
        candidates = math.ceil(min(rho * self._k, len(self._vectors.entries) + self._k))
        shortlist = min(self._k + math.ceil(SHORTLIST_SHARE * candidates), self._vectors.count)
        return Plan(self._prefixes.lists(candidates), Effort(candidates, shortlist), rho)

    def _cost(self, plan: Plan) -> float:
        """Of joining the sample, in list entries read."""
        entries = self._sample_entries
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
