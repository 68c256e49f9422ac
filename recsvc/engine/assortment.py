"""Which purchased items may be recommended, going by their documents."""

from collections.abc import Set
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from recsvc.engine.document_view import DocumentView
from recsvc.engine.recent import Recent
from recsvc.model.filters import Filter
from recsvc.tables.purchases import PurchaseTable


class Offer:
    """The items that meet one filter."""

    def __init__(self, allowed: NDArray[np.bool_] | None, popular: NDArray[np.int32]) -> None:
        # None stands for all.
        self.allowed = allowed
        self._all_popular = popular

    @cached_property
    def popular(self) -> NDArray[np.int32]:
        return self._all_popular if self.allowed is None else self._all_popular[self.allowed[self._all_popular]]


class Assortment:
    def __init__(self, documents: DocumentView, purchases: PurchaseTable, popular: NDArray[np.int32]) -> None:
        self.documents = documents
        self._purchases = purchases
        self.popular = popular
        self._offers: Recent[Filter | None, Offer] = Recent()

    def offer(self, condition: Filter | None) -> Offer:
        return self._offers.get(condition, self._select)

    def without(self, offer: Offer, excluded: Set[str]) -> Offer:
        allowed = np.ones(len(self._purchases.items), bool) if offer.allowed is None else offer.allowed.copy()
        items = self._purchases.items.find_all(list(excluded))
        allowed[items[items >= 0]] = False
        return Offer(allowed, self.popular)

    def _select(self, condition: Filter | None) -> Offer:
        deleted = self.documents.deleted
        if not len(self._purchases.items) or (condition is None and not len(deleted)):
            return Offer(None, self.popular)
        parts = self.documents.parts
        matches = [
            part.table.filters.matches(condition) if condition else np.ones(len(part) + 1, bool) for part in parts
        ]
        # First every item is taken to have no document.
        allowed = np.full(len(self._purchases.items), matches[0][-1])
        if len(deleted):
            prints, items = self._purchases.item_fingerprints
            places = np.minimum(prints.searchsorted(deleted), len(prints) - 1)
            allowed[items[places[prints[places] == deleted]]] = False
        for part, marks in zip(parts, matches, strict=True):
            rows, items = part.table.rows_of_items(self._purchases.items)
            live = part.live[rows]
            allowed[items[live]] = marks[rows[live]]
        return Offer(None if allowed.all() else allowed, self.popular)
