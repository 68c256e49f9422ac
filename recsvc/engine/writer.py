"""Writes: each is checked against the store as it is, then appended to a journal as one entry."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from index.users.histories import NO_TIME
from recsvc.engine import embedding
from recsvc.engine.document_view import DEFAULT_METRIC, DocumentView
from recsvc.engine.faults import storage_errors
from recsvc.engine.follower import Follower
from recsvc.engine.user_view import ERASURE, UserView, erasure_digest
from recsvc.errors import FailedPrecondition, InvalidArgument, InvalidRow, NotFound
from recsvc.model.arguments import as_id, as_ids, as_list
from recsvc.model.batches import as_column, check_vectors, document_batch, id_column, purchase_batch, vectors_of
from storage.manifest import Manifest
from storage.replication.standing import require_writer
from storage.segment import Kind
from storage.store import Store


class Writer:
    def __init__(self, store: Store, documents: Follower[DocumentView], users: Follower[UserView]) -> None:
        self._store = store
        self._documents = documents
        self._users = users

    @contextmanager
    def _turn(self) -> Iterator[Manifest]:
        with storage_errors(), self._store.lock("write"):
            require_writer(self._store.path)
            yield self._store.manifest()

    def fix(self, **wishes: str | None) -> None:
        """Record a metric or a text model, unless the store has another."""
        with storage_errors():
            before = self._store.manifest()
        # Naming what the store already has is no write, so a replica allows it.
        wishes = {name: value for name, value in wishes.items() if value not in (None, getattr(before, name))}
        if wishes:
            with self._turn() as manifest:
                self._fix(manifest, wishes)

    def _fix(self, manifest: Manifest, wishes: Mapping[str, Any]) -> None:
        for name, value in wishes.items():
            if (held := getattr(manifest, name)) not in (None, value):
                what = name.replace("_", " ")
                raise FailedPrecondition(
                    f"the store's {what} is {held}, not {value}. To change it, export the data and fill a new store"
                )
        if any(getattr(manifest, name) is None for name in wishes):
            self._store.update(**wishes)

    def upsert_documents(self, ids: Any, vectors: Any, attributes: Any, texts: Any) -> None:
        with storage_errors():
            before = self._store.manifest()
        metric = before.metric or DEFAULT_METRIC
        batch = document_batch(ids, vectors, attributes, texts, dimension=before.dimension, metric=metric)
        fixed: dict[str, Any] = {}
        # Embedding is slow, so other writers don't wait for it.
        if model := embedding.model_for(before, batch):
            batch = embedding.embed_documents(model, batch, self._documents.current())
            fixed["text_model"] = model
        if not len(batch):
            return
        with self._turn() as manifest:
            if batch["vector"].null_count < len(batch):
                metric = manifest.metric or DEFAULT_METRIC
                if model or (manifest.dimension, manifest.metric) != (before.dimension, before.metric):
                    check_vectors(batch, manifest.dimension, metric)
                self._fix(
                    manifest,
                    fixed | {"metric": metric, "dimension": manifest.dimension or vectors_of(batch)[1].shape[1]},
                )
            self._store.append("documents", Kind.UPSERT, batch)

    def update_attributes(self, ids: Any, attributes: Any) -> None:
        names = as_ids(ids, "ids")
        changes = as_list(as_column(attributes))
        if len(changes) != len(names):
            raise InvalidArgument(f"the batch has {len(names):,} values of id but {len(changes):,} of attributes")
        with self._turn():
            view = self._documents.current()
            merged: dict[str, dict[str, Any]] = {}
            rows = []
            for row, (id, change) in enumerate(zip(names, changes, strict=True)):
                if not view.locate(id):
                    raise NotFound(f"no document has the id {id!r}")
                if not isinstance(change, Mapping):
                    raise InvalidRow(row, "attributes", f"must be a dict, not {type(change).__name__}")
                merged[id] = {**(merged[id] if id in merged else view.attributes(id)), **change}
                rows.append(merged[id])
            if names:
                batch = document_batch(names, map(view.vector, names), rows, map(view.text, names))
                self._store.append("documents", Kind.UPSERT, batch)

    def delete_documents(self, ids: Any) -> None:
        batch = pa.table({"id": id_column(ids, "id")})
        if len(batch):
            with self._turn():
                self._store.append("documents", Kind.DELETE, batch)

    def record_purchases(self, user_ids: Any, item_ids: Any, timestamps: Any, weights: Any, event_ids: Any) -> int:
        batch = purchase_batch(user_ids, item_ids, timestamps, weights, event_ids)
        with self._turn() as manifest:
            if manifest.erasure_key and len(batch):
                batch = _without_erased(batch, manifest.erasure_key, self._users.current().erasures)
            if len(batch):
                self._store.append("users", Kind.PURCHASES, batch)
        return len(batch)

    def erase_user(self, user_id: object) -> None:
        user = as_id(user_id, "the user id")
        with self._turn() as manifest:
            if (key := manifest.erasure_key) is None:
                key = secrets.token_hex(32)
                self._store.update(erasure_key=key)
            rows = self._users.current().rows_of(user)
            # A purchase on record may be dated in the future.
            until = max([time.time_ns() // 1000, *(rows.times if rows else ())])
            self._store.append(
                "users", Kind.ERASE, pa.table([[user], [erasure_digest(key, user)], [until]], schema=ERASURE)
            )


def _without_erased(batch: pa.Table, key: str, erasures: dict[int, int]) -> pa.Table:
    """Drop the rows of erased users that are dated before their erasure, or not at all."""
    users = batch["user_id"].combine_chunks().dictionary_encode()
    untils = [erasures.get(erasure_digest(key, id)) for id in users.dictionary.to_pylist()]
    if not any(untils):
        return batch
    until = pa.array(untils, pa.int64()).take(users.indices)
    return batch.filter(pc.greater(batch["timestamp"].cast(pa.int64()).fill_null(NO_TIME), until).fill_null(True))
