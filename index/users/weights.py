"""From purchases to the vectors that are compared and the votes that are cast."""

from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from index.users.histories import NO_TIME, Histories, Profile
from index.users.rows import Entries, Rows, owners_of, pack, read_only, unit_rows
from index.users.settings import UserSettings

MICROSECONDS_PER_DAY: Final = 86_400e6
# Beyond this many half-lives a purchase fades no further, so that an old history still has a direction.
MAX_HALVINGS: Final = 10
# Beside a history, a basket has this weight and the history the rest, however long it is.
BASKET_SHARE: Final = 0.7


def present_time(times: NDArray[np.int64]) -> int:
    """When the data ends. A few rows dated far ahead must not age all the others."""
    known = times[times != NO_TIME]
    return int(np.quantile(known, 0.99, method="lower")) if len(known) else 0


class Weights:
    def __init__(self, settings: UserSettings, buyers: NDArray[np.int32], present: int) -> None:
        self._settings = settings
        self._buyers = buyers
        self._present = present

    def vectors(self, histories: Histories) -> Rows:
        values = self._strengths(histories.quantities, histories.times) * self._rarities(histories.items)
        return unit_rows(histories.offsets, histories.items, values, histories.item_count)

    def votes(self, histories: Histories) -> Rows:
        """What each user, as a neighbour, gives to each of their items."""
        lengths = np.maximum(np.diff(histories.offsets), 1)
        values = self._strengths(histories.quantities, histories.times)
        values *= (lengths**-self._settings.length_damping)[owners_of(histories.offsets)]
        values *= (np.maximum(self._buyers, 1) ** -self._settings.popularity_damping)[histories.items]
        return Rows(histories.offsets, pack(histories.items, values), histories.item_count)

    def profile_vector(self, profile: Profile) -> Entries:
        history = _unit(self._strengths(profile.quantities, profile.times) * self._rarities(profile.items))
        basket = np.unique(profile.basket)
        items, places = np.unique(np.concatenate((profile.items, basket)), return_inverse=True)
        parts = np.concatenate(((1 - BASKET_SHARE) * history, BASKET_SHARE * _unit(self._rarities(basket))))
        return read_only(pack(items, _unit(np.bincount(places, parts))))

    def _strengths(self, quantities: NDArray[np.float32], times: NDArray[np.int64]) -> NDArray[np.float64]:
        """Between 0 and 1. One unit counts a half, and no quantity more than twice that."""
        strengths = quantities.astype(np.float64)
        strengths /= strengths + 1
        if self._settings.half_life_days is not None:
            ages = np.where(times == NO_TIME, 0, float(self._present) - times) / MICROSECONDS_PER_DAY
            strengths *= 0.5 ** np.clip(ages / self._settings.half_life_days, 0, MAX_HALVINGS)
        return strengths

    def _rarities(self, items: NDArray[np.int32]) -> NDArray[np.float64]:
        rarities: NDArray[np.float64] = np.maximum(self._buyers[items], 1) ** -self._settings.item_damping
        return rarities


def _unit(values: NDArray[Any]) -> NDArray[np.float64]:
    unit: NDArray[np.float64] = values / np.sqrt(values @ values)
    return unit
