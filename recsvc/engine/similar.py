"""Similar documents: from the forms that a query can take to a finished list."""

import bisect
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsvc.engine.document_search import DocumentSearch, Effort
from recsvc.engine.embedding import embed_queries
from recsvc.engine.listing import Listing
from recsvc.engine.ranking import Wanted, without
from recsvc.errors import FailedPrecondition, InvalidArgument, InvalidRow, NotFound
from recsvc.model import limits
from recsvc.model.arguments import (
    as_count,
    as_floats,
    as_ids,
    as_list,
    as_min_score,
    as_text,
    check_batch_queries,
    find_bad_vector,
)
from recsvc.model.results import Hits

_DEFAULT_EFFORT = Effort()


class SimilarRequest:
    __slots__ = ("_effort", "_is_batch", "_listing", "_min_score", "_search")

    def __init__(
        self,
        search: DocumentSearch,
        k: object,
        filter: object,
        exclude: object,
        ef: object,
        exact: bool = False,
        min_score: float | None = None,
        **options: Any,
    ) -> None:
        self._search = search
        self._is_batch = False
        self._listing = Listing(k, filter, exclude, **options)
        self._effort = _DEFAULT_EFFORT
        if exact or ef is not None:
            self._effort = Effort(None if ef is None else as_count(ef, "ef", limits.EF), bool(exact))
        self._min_score = None if min_score is None else as_min_score(min_score)

    def answer(self, vector: object, ids: object, text: object) -> Hits:
        own = [] if type(ids) is tuple and not ids else as_ids(ids, "ids", limits.QUERY_IDS)
        if (vector is not None) + bool(own) + (text is not None) != 1:
            raise InvalidArgument("give exactly one of a vector, ids or a text")
        if own:
            hits = self._like_documents(list(dict.fromkeys(own)))
        else:
            queries = self._embedded([text]) if vector is None else self._checked(as_floats(vector, axes=1)[None])
            hits = self._lists(queries)[0]
        return self._listing.as_page(self._cut(hits), self._search.view)

    def answer_batch(self, vectors: object, ids: object, texts: object) -> list[Hits]:
        check_batch_queries(vectors, ids, texts)
        self._is_batch = True
        if ids is not None:
            lists = self._like_each_document(as_ids(ids, "ids"))
        else:
            queries = self._checked(as_floats(vectors, axes=2)) if texts is None else self._embedded(as_list(texts))
            self._listing.check_batch(len(queries))
            lists = self._lists(queries) if len(queries) else []
        if self._min_score is not None:
            lists = [self._cut(hits) for hits in lists]
        return self._listing.describe(lists, self._search.view)

    def _checked(self, queries: NDArray[np.float32]) -> NDArray[np.float32]:
        view = self._search.view
        if bad := find_bad_vector(queries, view.manifest.dimension, view.metric):
            row, cause = bad[0], f"the query {bad[1]}"
            raise InvalidRow(row, "vector", cause) if self._is_batch else InvalidArgument(cause)
        return queries

    def _embedded(self, texts: Sequence[object]) -> NDArray[np.float32]:
        return self._checked(embed_queries(self._search.view.manifest, [as_text(text) for text in texts]))

    def _lists(self, queries: NDArray[np.float32]) -> list[Hits]:
        if self._listing.caps:
            return [self._list(query[None], []) for query in queries]
        return self._search.nearest(queries, self._listing.wanted, self._effort)

    def _list(self, queries: NDArray[np.float32], own: list[str]) -> Hits:
        def fetch(wanted: Wanted) -> Hits:
            return self._search.nearest_to_any(
                queries, wanted._replace(excluded=wanted.excluded | {*own}), self._effort
            )

        return self._listing.pick(fetch, self._search.view)

    def _vectors_of(self, ids: list[str]) -> dict[str, NDArray[np.float32]]:
        return {id: vector for id in ids if (vector := self._search.view.vector(id)) is not None}

    def _like_documents(self, ids: list[str]) -> Hits:
        vectors = self._vectors_of(ids)
        if not vectors:
            if present := [id for id in ids if self._search.view.locate(id)]:
                raise FailedPrecondition(f"document {present[0]!r} has no vector")
            others = f", nor has any of the {len(ids) - 1} other ids" if len(ids) > 1 else ""
            raise NotFound(f"no document has the id {ids[0]!r}{others}")
        hits = self._list(np.array(list(vectors.values())), list(vectors))
        hits.missing_ids = tuple(id for id in ids if id not in vectors)
        return hits

    def _like_each_document(self, ids: list[str]) -> list[Hits]:
        self._listing.check_batch(len(ids))
        vectors = self._vectors_of(ids)
        known = [id for id in ids if id in vectors]
        if self._listing.caps or not known:
            found = (self._list(vectors[id][None], [id]) for id in known)
        else:
            wanted = self._listing.wanted
            queries = np.array([vectors[id] for id in known])
            longer = self._search.nearest(queries, wanted._replace(k=wanted.k + 1), self._effort)
            found = (without(hits, {id}, wanted.k) for id, hits in zip(known, longer, strict=True))
        return [next(found) if id in vectors else Hits([], [], missing_ids=(id,)) for id in ids]

    def _cut(self, hits: Hits) -> Hits:
        if self._min_score is not None:
            count = bisect.bisect_right(hits.scores, -self._min_score, key=lambda score: -score)
            del hits.ids[count:], hits.scores[count:]
        return hits
