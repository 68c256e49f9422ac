"""From purchases to the vectors that are compared and the votes that are cast. UserSettings names the exponents."""

import math
from typing import Final

import numpy as np
from numpy.typing import NDArray

from index.users.histories import NO_TIME, Histories, Profile
from index.users.rows import Entries, Rows, owners_of, pack, read_only, unit_rows
from index.users.settings import UserSettings

Floats = NDArray[np.float64]

MICROSECONDS_PER_DAY: Final = 86_400e6
# Beyond this many half-lives a purchase fades no further, so that an old history still has a direction.
MAX_HALVINGS: Final = 10
# A history of this length says too little about its owner: their votes count half.
SHORT_HISTORY: Final = 3
# Recency weighs on a neighbour's votes too, with this share of its exponent.
VOTE_RECENCY: Final = 0.4
# This share of the mean exposure is added to each, so that an item which nobody was offered isn't raised without end.
EXPOSURE_PRIOR: Final = 0.1


def present_time(times: NDArray[np.int64]) -> int:
    """When the data ends. A few rows dated far ahead must not age all the others."""
    known = times[times != NO_TIME]
    return int(np.quantile(known, 0.99, method="lower")) if len(known) else 0


def recency_ranks(histories: Histories) -> NDArray[np.int32]:
    """For each entry, 1 + the number of items that its user bought later."""
    ranks = np.empty(len(histories.times), np.int32)
    offsets: list[int] = histories.offsets.tolist()
    for user in range(histories.user_count):
        start, stop = offsets[user], offsets[user + 1]
        ranks[start:stop] = _ranks(histories.times[start:stop])
    return ranks


class Weights:
    def __init__(self, settings: UserSettings, buyers: NDArray[np.int32], present: int) -> None:
        self._settings = settings
        self._buyers = buyers
        self._present = present

    def vectors(self, histories: Histories) -> Rows:
        return unit_rows(histories.offsets, histories.items, self._values(histories), histories.item_count)

    def freshness(self, histories: Histories, ranks: NDArray[np.int32]) -> Rows:
        """1 for each user's latest purchases, and less for earlier ones."""
        return Rows(histories.offsets, pack(histories.items, ranks**-self._settings.recency), histories.item_count)

    def votes(self, histories: Histories, ranks: NDArray[np.int32], exposures: NDArray[np.int64] | None) -> Rows:
        """What each user, as a neighbour, gives to each of their items. Without exposures, all items are alike."""
        lengths = np.maximum(np.diff(histories.offsets), 1)
        trust = lengths / (lengths + SHORT_HISTORY) * lengths**-self._settings.length_damping
        values = self._strengths(histories)
        values *= trust[owners_of(histories.offsets)]
        values *= ranks ** -(VOTE_RECENCY * self._settings.recency)
        if exposures is not None and len(values):
            factors = self._item_factors(exposures)[histories.items]
            values *= factors / factors.max()
        return Rows(histories.offsets, pack(histories.items, values), histories.item_count)

    def history(self, profile: Profile) -> tuple[Entries, Entries]:
        """The vector of a profile's history, and its freshness."""
        freshness = pack(profile.items, _ranks(profile.times) ** -self._settings.recency)
        return _unit(profile.items, self._values(profile)), read_only(freshness)

    def basket(self, profile: Profile) -> tuple[Entries, Entries]:
        items = np.unique(profile.basket)
        return _unit(items, self._rarities(items)), read_only(pack(items, np.ones(len(items))))

    def _values(self, purchases: Histories | Profile) -> Floats:
        return self._strengths(purchases) * self._rarities(purchases.items)

    def _strengths(self, purchases: Histories | Profile) -> Floats:
        """Between 0 and 1. One unit counts a half, so no quantity counts more than twice that."""
        strengths: Floats = 1 / (1 + 1 / purchases.quantities.astype(np.float64))
        if self._settings.half_life_days is not None:
            times = purchases.times
            ages = np.where(times == NO_TIME, 0, float(self._present) - times) / MICROSECONDS_PER_DAY
            strengths *= 0.5 ** np.clip(ages / self._settings.half_life_days, 0, MAX_HALVINGS)
        return strengths

    def _rarities(self, items: NDArray[np.int32]) -> Floats:
        rarities: Floats = np.maximum(self._buyers[items], 1) ** -self._settings.item_damping
        return rarities

    def _item_factors(self, exposures: NDArray[np.int64]) -> Floats:
        buyers = np.maximum(self._buyers, 1)
        per_buyer = exposures / buyers
        per_buyer += EXPOSURE_PRIOR * per_buyer[self._buyers > 0].mean() + 1
        factors: Floats = buyers**-self._settings.popularity_damping * per_buyer**-self._settings.exposure_damping
        return factors


def _ranks(times: NDArray[np.int64]) -> NDArray[np.int64]:
    ordered = times.copy()
    ordered.sort()
    return len(times) + 1 - ordered.searchsorted(times, "right")


def _unit(items: NDArray[np.int32], values: Floats) -> Entries:
    return read_only(pack(items, values / math.sqrt(values @ values)))
