"""What a user graph is built with."""

import math
from dataclasses import dataclass
from typing import Final

from mypy_extensions import mypyc_attr

MAX_NEIGHBORS: Final = 2000


# mypyc's incremental build fails on a native class whose floats another module reads.
@mypyc_attr(native_class=False)
@dataclass(frozen=True)
class UserSettings:
    # K: the neighbours kept for each user.
    neighbors: int = 300
    # The share of true neighbours to find. The build picks rho to meet it, unless rho is given.
    target_recall: float = 0.9
    # A user's prefix grows until it gives rho * K candidates.
    rho: float | None = None
    # A purchase this old counts half.
    half_life_days: float | None = None
    # In the cosine, an item counts buyers ** -item_damping.
    item_damping: float = 0.25
    # In choosing whom to listen to, a purchase counts (1 + the user's later purchases) ** -recency.
    recency: float = 0.5
    # A neighbour's vote for an item counts similarity ** similarity_power,
    similarity_power: float = 1.0
    # times their history's length ** -length_damping,
    length_damping: float = 0.075
    # times the item's buyers ** -popularity_damping,
    popularity_damping: float = 0.075
    # times its exposure (the squared votes that it draws from other users, per buyer) ** -exposure_damping.
    exposure_damping: float = 0.35
    # An item's score is multiplied by 1 + companion_boost * its largest cosine with one of the user's own items.
    companion_boost: float = 5.0

    def __post_init__(self) -> None:
        _check_range("neighbors", self.neighbors, 1, MAX_NEIGHBORS)
        check_target_recall(self.target_recall)
        _check_positive("rho", self.rho)
        _check_positive("half_life_days", self.half_life_days)
        _check_range("item_damping", self.item_damping, 0, 1)
        _check_range("recency", self.recency, 0, 2)
        _check_range("similarity_power", self.similarity_power, 0, 8)
        _check_range("length_damping", self.length_damping, 0, 1)
        _check_range("popularity_damping", self.popularity_damping, 0, 1)
        _check_range("exposure_damping", self.exposure_damping, 0, 1)
        _check_range("companion_boost", self.companion_boost, 0, 20)


def check_target_recall(target_recall: float) -> None:
    if not 0 < target_recall <= 1:
        raise ValueError(f"target_recall must be above 0 and at most 1, not {target_recall:g}")


def _check_range(name: str, value: float, low: int, high: int) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} must be between {low} and {high}, not {value:g}")


def _check_positive(name: str, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive number, not {value:g}")
