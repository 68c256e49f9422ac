"""Nearest documents among those that are live, meet a filter and are not excluded, over all parts of a view."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
from index.documents.allowed import Allowed
from index.documents.exact import ExactIndex
from index.documents.searcher import DocumentIndex
from numpy.typing import NDArray

from recsvc.engine.document_view import DocumentView
from recsvc.engine.listing import FEW_EXCLUDED, Wanted, without
from recsvc.engine.recent import Recent
from recsvc.model.filters import Filter
from recsvc.model.results import Hits
from recsvc.tables.strings import Ids


class Effort(NamedTuple):
    ef: int | None = None
    exact: bool = False


class _Target(NamedTuple):
    """An index to ask, the ids of its nodes, and which of them may be returned."""

    searcher: DocumentIndex | ExactIndex
    ids: Ids
    allowed: Allowed | None


class DocumentSearch:
    def __init__(self, view: DocumentView) -> None:
        self.view = view
        self._targets: Recent[Filter | None, list[_Target]] = Recent()

    def nearest(self, queries: NDArray[np.float32], wanted: Wanted, effort: Effort) -> list[Hits]:
        """One list per query."""
        k, condition, excluded = wanted
        if len(excluded) > FEW_EXCLUDED:
            return _search(self._select(condition, excluded), queries, k, effort)
        lists = _search(self._targets.get(condition, self._select), queries, k + len(excluded), effort)
        return [without(hits, excluded, k) for hits in lists] if excluded else lists

    def nearest_to_any(self, queries: NDArray[np.float32], wanted: Wanted, effort: Effort) -> Hits:
        """One list, scored by the nearest query. Averaging the queries instead would blur unrelated topics."""
        lists = self.nearest(queries, wanted, effort)
        if len(lists) == 1:
            return lists[0]
        best: dict[str, float] = {}
        for id, score in sorted((hit for hits in lists for hit in hits), key=lambda hit: -hit[1]):
            best.setdefault(id, score)
        return Hits(list(best)[: wanted.k], list(best.values())[: wanted.k])

    def nearest_among(self, ids: list[str], candidates: dict[str, NDArray[np.float32]]) -> list[str]:
        """For each of some documents with a vector, the candidate that it is nearest to."""
        index = ExactIndex(np.array(list(candidates.values())), self.view.metric)
        nodes, _ = index.search(np.array([self.view.vector(id) for id in ids]), 1)
        names = list(candidates)
        return [names[node] for node in nodes[:, 0]]

    def _select(self, condition: Filter | None, excluded: Set[str] = frozenset()) -> list[_Target]:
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
            if index and nodes.any():
                targets.append(_Target(index, part.table.ids, None if nodes.all() else index.restrict(nodes)))
        return targets


def _search(targets: list[_Target], queries: NDArray[np.float32], k: int, effort: Effort) -> list[Hits]:
    if not targets:
        return [Hits([], []) for _ in queries]
    if len(targets) == 1:
        searcher, ids, allowed = targets[0]
        nodes, scores = searcher.search(queries, k, allowed, *effort)
        return as_lists(ids.take(nodes.ravel()), scores)

    found = [target.searcher.search(queries, k, target.allowed, *effort) for target in targets]
    nodes, scores = (np.concatenate(columns, axis=1) for columns in zip(*found, strict=True))
    # A stable sort leaves ties in the order of the parts.
    columns = np.where(nodes < 0, np.inf, -scores).argsort(axis=1, kind="stable")[:, :k]
    best = np.arange(len(queries))[:, None], columns
    nodes, owners = nodes[best].ravel(), columns.ravel() // k
    names = np.empty(len(nodes), object)
    for number, target in enumerate(targets):
        owned = owners == number
        names[owned] = target.ids.take(nodes[owned])
    return as_lists(names.tolist(), scores[best])


def as_lists(ids: list[str], scores: NDArray[np.float32]) -> list[Hits]:
    """From a matrix of scores and its ids in one flat list, where short rows end in empty ids."""
    rows = scores.tolist()
    width = scores.shape[1]
    lists = [Hits(ids[start : start + width], row) for start, row in zip(range(0, len(ids), width), rows, strict=True)]
    if not all(ids[width - 1 :: width]):
        for hits in lists:
            count = width - hits.ids.count("")
            del hits.ids[count:], hits.scores[count:]
    return lists
