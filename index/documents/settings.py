"""What can be set about the document index. The defaults need no tuning."""

import math
from dataclasses import dataclass, replace
from typing import Final

from mypy_extensions import mypyc_attr

JL_CHOICES: Final = ("auto", "on", "off")
BIT_CHOICES: Final = (0, 4, 8, 32)
FEWEST_CANDIDATES: Final = 128
MOST_CANDIDATES: Final = 192
CANDIDATES_IN_ALL: Final = 200_000 * FEWEST_CANDIDATES


@mypyc_attr(native_class=False)
@dataclass(frozen=True)
class DocumentSettings:
    # The share of the true k nearest that a search returns, on average. 1 makes every search exact.
    target_recall: float = 0.95
    # Pruning lengthens no path by more than (alpha + 1) / (alpha - 1).
    alpha: float = 5.0
    # The distortion that the JL layers allow.
    epsilon: float = 0.6
    # Which upper layers are projected: those whose dimension it at least halves (auto), lowers at all (on), or none.
    jl: str = "auto"
    # The most links that a node has in the bottom layer. Upper layers have half as many.
    degree: int = 32
    # How many candidates an insertion chooses its links from. With 0 it follows the number of documents.
    ef_construction: int = 0
    # Search unreduced codes of 4 or 8 bits, or the vectors themselves (32). With 0 the build chooses.
    bits: int = 0

    def __post_init__(self) -> None:
        _require(0 < self.target_recall <= 1, "target_recall", self.target_recall, "above 0 and at most 1")
        _require(1 < self.alpha < math.inf, "alpha", self.alpha, "a finite number above 1")
        _require(0.05 <= self.epsilon < 1, "epsilon", self.epsilon, "at least 0.05 and below 1")
        _require(self.jl in JL_CHOICES, "jl", self.jl, "auto, on or off")
        _require(8 <= self.degree <= 128, "degree", self.degree, "from 8 to 128")
        ef = self.ef_construction
        _require(ef == 0 or 8 <= ef <= 2000, "ef_construction", ef, "0 (chosen by the build), or from 8 to 2000")
        _require(self.bits in BIT_CHOICES, "bits", self.bits, "0 (chosen by the build), 4, 8 or 32")

    def for_count(self, count: int) -> "DocumentSettings":
        """A small index is built in seconds anyway, so it gets the better links of a wider search."""
        affordable = min(max(CANDIDATES_IN_ALL // count, FEWEST_CANDIDATES), MOST_CANDIDATES)
        return replace(self, ef_construction=self.ef_construction or affordable)


def _require(holds: bool, name: str, value: object, expected: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {expected}, not {value!r}")
