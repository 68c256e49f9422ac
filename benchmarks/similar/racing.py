"""Finding the ef at which a search reaches a recall, and timing several searches in turn."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.similar.data import recall

ROUNDS = 5
WIDEST = 4096


class Runner:
    """One index at one setting. `search(ef)` answers all the queries, on one thread; CPU time is what counts."""

    def __init__(self, library: str, search: Callable[[int], Any], truth: Any, widest: int = WIDEST) -> None:
        self.library = library
        self._search, self._truth = search, truth
        k = truth.shape[1]
        self._efs = sorted({round(k * 1.12**step) for step in range(int(math.log(max(widest / k, 1), 1.12)) + 1)})
        self.recalls: dict[int, float] = {}
        self.seconds: dict[int, float] = {}

    def run(self, ef: int) -> None:
        began = time.process_time()
        found = self._search(ef)
        self.seconds[ef] = min(time.process_time() - began, self.seconds.get(ef, math.inf))
        if ef not in self.recalls:
            self.recalls[ef] = recall(found, self._truth)

    def bracket(self, target: float) -> list[int]:
        """The efs on either side of the target; one if the least is enough; none if the target is out of reach."""
        low, high = -1, 0
        while not self._reaches(high, target):
            if high == len(self._efs) - 1:
                return []
            low, high = high, min(high + 6, len(self._efs) - 1)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._reaches(middle, target) else (middle, high)
        return self._efs[max(low, 0) : high + 1]

    def rate(self, target: float) -> float:
        """Queries per second at the target, interpolated; 0 if it is out of reach."""
        efs = self.bracket(target)
        rates = [math.log(len(self._truth) / self.seconds[ef]) for ef in efs]
        return math.exp(np.interp(target, [self.recalls[ef] for ef in efs], rates)) if efs else 0.0

    def curve(self) -> tuple[list[float], list[float]]:
        efs = sorted(self.recalls)
        return [self.recalls[ef] for ef in efs], [len(self._truth) / self.seconds[ef] for ef in efs]

    def _reaches(self, step: int, target: float) -> bool:
        if self._efs[step] not in self.recalls:
            self.run(self._efs[step])
        return self.recalls[self._efs[step]] >= target


def race(runners: list[Runner], target: float) -> dict[str, Runner]:
    """Each library's fastest setting at the target. Those in contention are timed in turn, and the best time stands."""
    libraries = [each.library for each in runners]
    for round_number in range(ROUNDS):
        best = _fastest(runners, target)
        runners = [each for each in runners if each.rate(target) >= 0.75 * best[each.library].rate(target)]
        for runner in runners:
            for ef in runner.bracket(target):
                # Runs of over half a second vary little.
                if round_number == 0 or runner.seconds[ef] < 0.5:
                    runner.run(ef)
    best = _fastest(runners, target)
    # Tables take their columns from this order.
    return {library: best[library] for library in libraries}


def _fastest(runners: list[Runner], target: float) -> dict[str, Runner]:
    best: dict[str, Runner] = {}
    for runner in runners:
        if runner.library not in best or runner.rate(target) > best[runner.library].rate(target):
            best[runner.library] = runner
    return best
