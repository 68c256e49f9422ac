"""`recsvc.open`: the engine itself, which the server and the CLI call too."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from os import PathLike
from typing import Unpack, get_args

import numpy as np
import pyarrow as pa

from index.documents import searcher
from index.users import graph
from index.users.histories import NO_TIME
from recsvc.engine.assortment import Assortment
from recsvc.engine.document_search import DocumentSearch
from recsvc.engine.document_view import DocumentView
from recsvc.engine.embedding import NO_MODEL
from recsvc.engine.faults import storage_errors
from recsvc.engine.follower import Follower
from recsvc.engine.recommend import RecommendRequest
from recsvc.engine.shopper import Shopper
from recsvc.engine.similar import SimilarRequest
from recsvc.engine.status import status_of
from recsvc.engine.user_view import UserView
from recsvc.engine.writer import Writer
from recsvc.errors import FailedPrecondition, InvalidArgument, NotFound
from recsvc.model import limits
from recsvc.model.arguments import as_count, as_id, as_ids
from recsvc.model.batches import DOCUMENTS, TEXT, vector_column
from recsvc.model.database import Column, Database, FilterSpec, Id, Ids, RecommendOptions, SimilarOptions
from recsvc.model.results import Document, Half, HistoryEntry, Hits, Metric, Status
from recsvc.rebuild.run import rebuild
from recsvc.tables.strings import Ids as IdTable
from recsvc.tables.strings import fingerprints
from recsvc.text import embedder
from storage.store import Store

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Open:
    """An open store, its current views, and what has been worked out for them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.documents = Follower(store, "documents", DocumentView)
        self.users = Follower(store, "users", UserView)
        self.writer = Writer(store, self.documents, self.users)
        self._search: DocumentSearch | None = None
        self._assortment: Assortment | None = None

    def search(self) -> DocumentSearch:
        view, search = self.documents.current(), self._search
        if search is None or search.view is not view:
            search = self._search = DocumentSearch(view)
            self._assortment = None
        return search

    def shop(self) -> tuple[UserView, Assortment, DocumentSearch]:
        users, search, assortment = self.users.current(), self.search(), self._assortment
        if assortment is None or assortment.documents is not search.view or assortment.popular is not users.popular:
            assortment = self._assortment = Assortment(search.view, users.table, users.popular)
        return users, assortment, search


class Engine(Database):
    def __init__(
        self,
        path: str | PathLike[str],
        metric: Metric | None = None,
        text_model: str | None = None,
        create: bool = True,
    ) -> None:
        if metric not in (None, *get_args(Metric)):
            raise InvalidArgument(f"the metric must be one of {', '.join(get_args(Metric))}, not {metric!r}")
        if text_model not in (None, NO_MODEL):
            text_model = embedder.model_name(text_model)
            # A mistyped name would otherwise stay with the store.
            embedder.load(text_model)
        with storage_errors():
            opened = _Open(Store(path, create))
        opened.writer.fix(metric=metric, text_model=text_model)
        self.path = opened.store.path
        self._opened: _Open | None = opened

    @property
    def _open(self) -> _Open:
        if (opened := self._opened) is None:
            raise FailedPrecondition("the store is closed")
        return opened

    def close(self) -> None:
        """Calls under way finish; the maps close after the last of them."""
        self._opened = None

    def refresh(self) -> None:
        """Catch up now instead of at the next call, which also lets go of generations that were replaced."""
        # Applying a bulk load that nobody reads would only take time and memory from its rebuild.
        if not (self._open.documents.is_far_behind() or self._open.users.is_far_behind()):
            self._open.shop()

    def warm_up(self) -> None:
        """Do all that would slow the first call: map the store, compile the kernels and load the text model."""
        self.refresh()
        searcher.warm_up()
        graph.warm_up()
        IdTable.of(pa.array(["warm"], TEXT)).all()
        if (model := self._open.documents.current().manifest.text_model) not in (None, NO_MODEL):
            embedder.load(model)

    def upsert_documents(
        self, ids: Ids, vectors: Column = None, attributes: Column = None, texts: Column = None
    ) -> None:
        self._open.writer.upsert_documents(ids, vectors, attributes, texts)

    def update_attributes(self, ids: Ids, attributes: Column) -> None:
        self._open.writer.update_attributes(ids, attributes)

    def delete_documents(self, ids: Ids) -> None:
        self._open.writer.delete_documents(ids)

    def record_purchases(
        self, user_ids: Ids, item_ids: Ids, timestamps: Column = None, weights: Column = None, event_ids: Column = None
    ) -> int:
        return self._open.writer.record_purchases(user_ids, item_ids, timestamps, weights, event_ids)

    def erase_user(self, user_id: Id) -> None:
        self._open.writer.erase_user(user_id)

    def reindex(self, only: Half | None = None, *, full: bool = False, tune: bool = False) -> None:
        rebuild(self._open.store.path, only, full, tune)
        self.refresh()

    def similar(
        self,
        vector: Column = None,
        ids: Id | Ids = (),
        text: str | None = None,
        k: int = 10,
        filter: FilterSpec | None = None,
        exclude: Id | Ids = (),
        ef: int | None = None,
        **options: Unpack[SimilarOptions],
    ) -> Hits:
        return SimilarRequest(self._open.search(), k, filter, exclude, ef, **options).answer(vector, ids, text)

    def similar_batch(
        self,
        vectors: Column = None,
        k: int = 10,
        filter: FilterSpec | None = None,
        ef: int | None = None,
        *,
        ids: Ids | None = None,
        texts: Sequence[str] | None = None,
        exclude: Id | Ids = (),
        **options: Unpack[SimilarOptions],
    ) -> list[Hits]:
        return SimilarRequest(self._open.search(), k, filter, exclude, ef, **options).answer_batch(vectors, ids, texts)

    def recommend(
        self,
        user_id: Id | None = None,
        basket: Id | Ids = (),
        k: int = 10,
        filter: FilterSpec | None = None,
        exclude: Id | Ids = (),
        **options: Unpack[RecommendOptions],
    ) -> Hits:
        return RecommendRequest(*self._open.shop(), k, filter, exclude, **options).answer(user_id, basket)

    def recommend_batch(
        self,
        user_ids: Ids,
        k: int = 10,
        filter: FilterSpec | None = None,
        *,
        exclude: Id | Ids = (),
        **options: Unpack[RecommendOptions],
    ) -> list[Hits]:
        return RecommendRequest(*self._open.shop(), k, filter, exclude, **options).answer_batch(user_ids)

    def neighbors(self, user_id: Id, k: int = 10) -> Hits:
        user, k, users = as_id(user_id, "the user id"), as_count(k, "k", limits.K), self._open.users.current()
        if users.stored_row(user) < 0 and not users.has_pending(user):
            raise _unknown_user(user)
        if users.graph is None:
            return Hits([], [])
        numbers, scores = users.graph.neighbors(Shopper(users, user, []).in_graph, users.absent)
        return Hits(users.table.users.take(numbers[:k].copy()), scores[:k].tolist())

    def get_documents(self, ids: Id | Ids, *, with_vectors: bool = True) -> list[Document]:
        view = self._open.documents.current()
        documents = []
        for id in filter(view.locate, as_ids(ids, "ids")):
            vector = view.vector(id) if with_vectors else None
            documents.append(
                Document(id, None if vector is None else vector.tolist(), view.text(id), view.attributes(id))
            )
        return documents

    def document_ids(self, *, after: str | None = None, limit: int | None = None) -> list[str]:
        ids = self._open.documents.current().sorted_ids
        start = 0 if after in (None, "") else bisect_right(ids, as_id(after, "after"), key=lambda id: id.as_py())
        listed: list[str] = ids.slice(start, None if limit is None else as_count(limit, "limit", 2**31)).to_pylist()
        return listed

    def get_user(self, user_id: Id) -> list[HistoryEntry]:
        user = as_id(user_id, "the user id")
        if (history := self._open.users.current().history(user)) is None:
            raise _unknown_user(user)
        times = [None if time == NO_TIME else _EPOCH + timedelta(microseconds=time) for time in history.times.tolist()]
        return list(map(HistoryEntry, history.items, history.weights.tolist(), times))

    def status(self) -> Status:
        return status_of(self._open.store, self._open.documents.current(), self._open.users.current())

    def user_ids(self) -> list[str]:
        return self._open.users.current().user_ids()

    def deleted_ids(self) -> list[str]:
        """The purchased items that are deleted. Of other deleted ids the store keeps only a fingerprint."""
        documents, items = self._open.documents.current(), self._open.users.current().gather().items.all()
        once_deleted = np.isin(fingerprints(items), documents.deleted)
        return [id for id, marked in zip(items, once_deleted, strict=True) if marked and not documents.locate(id)]

    def export_documents(self) -> pa.Table:
        """Every document, as a DOCUMENTS table."""
        gathered = self._open.documents.current().gather()
        vectors = vector_column(gathered.vectors, np.arange(len(gathered.rows)) < len(gathered.vectors))
        return gathered.rows.append_column("vector", vectors).select(DOCUMENTS.names)

    def export_purchases(self) -> pa.Table:
        """Every purchase, one row per key, as a PURCHASES table."""
        return self._open.users.current().gather().arrow()


def _unknown_user(user_id: str) -> NotFound:
    return NotFound(f"no user has the id {user_id!r}")
