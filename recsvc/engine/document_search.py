"""Nearest documents among those that are live, meet a filter and are not excluded, over all parts of a view."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from index.documents.allowed import Allowed
from index.documents.exact import ExactIndex
from index.documents.searcher import DocumentIndex
from recsvc.engine.document_view import DocumentView
from recsvc.engine.ranking import NOTHING, Wanted, as_lists, ask_around_excluded, merged
from recsvc.engine.recent import Recent
from recsvc.model.filters import Filter
from recsvc.model.results import Hits
from recsvc.tables.strings import Ids


class Effort(NamedTuple):
    ef: int | None = None
    exact: bool = False


class _Target(NamedTuple):
    """An index to ask, the ids of its nodes, and which and how many of them may be returned."""

    searcher: DocumentIndex | ExactIndex
    ids: Ids
    allowed: Allowed | None
    matches: int


class DocumentSearch:
    def __init__(self, view: DocumentView) -> None:
        self.view = view
        self._targets: Recent[Filter | None, list[_Target]] = Recent()

    def nearest(self, queries: NDArray[np.float32], wanted: Wanted, effort: Effort) -> list[Hits]:
        """One list per query."""
        if not wanted.excluded:
            return self._ask(queries, wanted, effort)
        return ask_around_excluded(lambda places, one: self._ask(queries[places], one, effort), len(queries), wanted)

    def nearest_to_any(self, queries: NDArray[np.float32], wanted: Wanted, effort: Effort) -> Hits:
        """One list, scored by the nearest query. Averaging the queries instead would blur unrelated topics."""
        lists = self.nearest(queries, wanted, effort)
        return lists[0] if len(lists) == 1 else merged(lists, wanted.k)

    def nearest_among(self, ids: list[str], candidates: dict[str, NDArray[np.float32]]) -> list[str]:
        """For each of some documents with a vector, the candidate that it is nearest to."""
        index = ExactIndex(np.array(list(candidates.values())), self.view.metric)
        nodes, _ = index.search(np.array([self.view.vector(id) for id in ids]), 1)
        names = list(candidates)
        return [names[node] for node in nodes[:, 0]]

    def _ask(self, queries: NDArray[np.float32], wanted: Wanted, effort: Effort) -> list[Hits]:
        k, condition, excluded = wanted
        lists: list[Hits] = []
        targets = self._select(condition, excluded) if excluded else self._targets.get(condition, self._select)
        for searcher, ids, allowed, matches in targets:
            # Rows are padded to the length asked for, which a large k over few documents would make most of the work.
            nodes, scores = searcher.search(queries, min(k, matches), allowed, effort.ef, effort.exact)
            if not lists:
                lists = as_lists(ids.take(nodes.ravel()), scores)
                continue
            # A later part is small, and seldom has anything better.
            bests = scores[:, 0].tolist()
            if better := [at for at, hits in enumerate(lists) if len(hits.ids) < k or bests[at] > hits.scores[-1]]:
                for at, more in zip(better, as_lists(ids.take(nodes[better].ravel()), scores[better]), strict=True):
                    lists[at] = merged((lists[at], more), k)
        return lists or [Hits([], []) for _ in queries]

    def _select(self, condition: Filter | None, excluded: Set[str] = NOTHING) -> list[_Target]:
        marks: list[NDArray[np.bool_]] = []
        for part in self.view.parts:
            marked = part.live & part.table.filters.matches(condition)[:-1] if condition else part.live.copy()
            rows = part.table.ids.find_all(list(excluded))
            marked[rows[rows >= 0]] = False
            if part.borrowed is not None:
                marks[0][part.borrowed[marked & (part.borrowed >= 0)]] = True
            marks.append(marked)
        targets = []
        for part, marked in zip(self.view.parts, marks, strict=True):
            index, nodes = part.table.index, marked[: part.table.nodes]
            if index and (matches := int(np.count_nonzero(nodes))):
                allowed = None if matches == len(nodes) else index.restrict(nodes)
                targets.append(_Target(index, part.table.ids, allowed, matches))
        return targets
