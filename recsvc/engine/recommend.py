"""Recommendations: what neighbours bought, then documents like the shopper's own items, then popular items."""

import math
from itertools import islice
from typing import Any, Final

import numpy as np

from recsvc.engine.assortment import Assortment, Offer
from recsvc.engine.document_search import DocumentSearch, Effort
from recsvc.engine.listing import Listing
from recsvc.engine.ranking import FEW_EXCLUDED, NOTHING, Wanted, as_lists, ask_around_excluded, without
from recsvc.engine.shopper import Shopper
from recsvc.engine.user_view import UserView
from recsvc.errors import InvalidArgument
from recsvc.model.arguments import as_basket, as_id, as_ids
from recsvc.model.results import Hits, Reason, Source

# Similar documents are sought for this many of the shopper's latest items.
SEEDS: Final = 10


class RecommendRequest:
    def __init__(
        self,
        users: UserView,
        assortment: Assortment,
        search: DocumentSearch,
        k: object,
        filter: object,
        exclude: object,
        allow_repeats: bool = False,
        fallback: bool = True,
        explain: bool = False,
        **options: Any,
    ) -> None:
        self._users = users
        self._assortment = assortment
        self._search = search
        self._listing = Listing(k, filter, exclude, **options)
        self._repeats = bool(allow_repeats)
        self._fallback = fallback
        self._explain = explain
        self._narrowed: tuple[Wanted, Offer] | None = None

    def answer(self, user_id: object, basket: object) -> Hits:
        items = [] if type(basket) is tuple and not basket else as_basket(basket)
        if user_id is None and not items:
            raise InvalidArgument("the user id is empty and there is no basket; give one or both")
        shopper = Shopper(self._users, None if user_id is None else as_id(user_id, "the user id"), items)
        return self._listing.as_page(self._lists([shopper])[0], self._search.view)

    def answer_batch(self, user_ids: object) -> list[Hits]:
        ids = as_ids(user_ids, "user_ids")
        self._listing.check_batch(len(ids))
        return self._listing.describe(self._lists([Shopper(self._users, id, []) for id in ids]), self._search.view)

    def _lists(self, shoppers: list[Shopper]) -> list[Hits]:
        if self._listing.caps:
            lists = [self._capped(shopper) for shopper in shoppers]
        else:
            lists = self._fetch(shoppers, self._listing.wanted)
        if self._explain:
            for shopper, hits in zip(shoppers, lists, strict=True):
                hits.reasons = self._reasons(shopper, hits)
        return lists

    def _capped(self, shopper: Shopper) -> Hits:
        return self._listing.pick(lambda wanted: self._fetch([shopper], wanted)[0], self._search.view)

    def _fetch(self, shoppers: list[Shopper], wanted: Wanted) -> list[Hits]:
        if wanted.excluded:
            lists = ask_around_excluded(
                lambda places, one: self._from_neighbors([shoppers[at] for at in places], one), len(shoppers), wanted
            )
        else:
            lists = self._from_neighbors(shoppers, wanted)
        for shopper, hits in zip(shoppers, lists, strict=True):
            hits.sources = ["neighbors"] * len(hits.ids)
            if len(hits.ids) < wanted.k and self._fallback:
                self._fill(hits, shopper, wanted)
        return lists

    def _offer(self, wanted: Wanted) -> Offer:
        """Exclusions are looked up once for a whole batch."""
        offer = self._assortment.offer(wanted.filter)
        if not wanted.excluded:
            return offer
        last = self._narrowed
        if last is None or last[0].filter is not wanted.filter or last[0].excluded is not wanted.excluded:
            last = self._narrowed = wanted, self._assortment.without(offer, wanted.excluded)
        return last[1]

    def _from_neighbors(self, shoppers: list[Shopper], wanted: Wanted) -> list[Hits]:
        graph, absent, items = self._users.graph, self._users.absent, self._users.table.items
        if graph is None:
            return [Hits([], []) for _ in shoppers]
        allowed = self._offer(wanted).allowed
        count = min(wanted.k, max(graph.item_count, 1))

        lists = []
        if stored := [shopper.row for shopper in shoppers if shopper.is_stored]:
            numbers, scores = graph.recommend(np.array(stored, np.int32), count, allowed, absent, self._repeats)
            lists = as_lists(items.take(numbers.flatten()), scores)
        if len(stored) < len(shoppers):
            ready, lists = iter(lists), []
            for shopper in shoppers:
                if isinstance(profile := shopper.in_graph, int):
                    lists.append(next(ready))
                else:
                    numbers, scores = graph.recommend_for(profile, count, allowed, absent, self._repeats)
                    lists.append(Hits(items.take(numbers.flatten()), scores.tolist()))
        return lists

    def _fill(self, hits: Hits, shopper: Shopper, wanted: Wanted) -> None:
        own = {*shopper.basket, *(() if self._repeats else shopper.history.items)}
        source: Source
        for source, find in (("similar", self._from_similar), ("popular", self._from_popular)):
            if missing := wanted.k - len(hits.ids):
                more = find(shopper, wanted._replace(k=missing), own.union(hits.ids))
                hits.ids += more.ids
                hits.scores += more.scores
                hits.sources = [*(hits.sources or ()), *[source] * len(more)]

    def _seeds(self, shopper: Shopper) -> dict[str, Any]:
        view = self._search.view
        if view.manifest.dimension is None:
            return {}
        vectors = ((id, view.vector(id)) for id in (*reversed(shopper.basket), *shopper.history.items))
        return dict(islice(((id, vector) for id, vector in vectors if vector is not None), SEEDS))

    def _from_similar(self, shopper: Shopper, wanted: Wanted, own: set[str]) -> Hits:
        if not (seeds := self._seeds(shopper)):
            return Hits([], [])
        wanted = wanted._replace(excluded=wanted.excluded | own)
        hits = self._search.nearest_to_any(np.array(list(seeds.values())), wanted, Effort())
        # Into (-1, 0), keeping the order: below every neighbour's vote, and above every popular item.
        return Hits(hits.ids, [math.atan(score) / math.pi - 0.5 for score in hits.scores])

    def _from_popular(self, shopper: Shopper, wanted: Wanted, own: set[str]) -> Hits:
        if (graph := self._users.graph) is None:
            return Hits([], [])
        if len(wanted.excluded) <= FEW_EXCLUDED:
            # Marking them would take a pass over all items.
            wanted, own = wanted._replace(excluded=NOTHING), own | wanted.excluded
        numbers = self._offer(wanted).popular[: wanted.k + len(own)].copy()
        scores = graph.buyers[numbers] / (graph.user_count + 1) - 2
        return without(Hits(self._users.table.items.take(numbers), scores.tolist()), own, wanted.k)

    def _reasons(self, shopper: Shopper, hits: Hits) -> list[Reason]:
        graph, items, sources = self._users.graph, self._users.table.items, hits.sources or []
        reasons = []
        if graph and (voted := hits.ids[: sources.count("neighbors")]):
            for count, links in graph.explain(shopper.in_graph, items.find_all(voted), self._users.absent):
                reasons.append(Reason(count, items.take(np.array(links, np.int32))))
        if similar := hits.ids[len(reasons) : len(reasons) + sources.count("similar")]:
            reasons += [Reason(0, [seed]) for seed in self._search.nearest_among(similar, self._seeds(shopper))]
        return reasons + [Reason(0, []) for _ in range(len(hits) - len(reasons))]
