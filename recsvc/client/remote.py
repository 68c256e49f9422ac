"""A store behind a gRPC server."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, Final, Unpack

from recsvc.client import queries
from recsvc.client.connection import Connection, File, tls_credentials
from recsvc.errors import InvalidArgument, InvalidRow, NotFound
from recsvc.model import limits
from recsvc.model.arguments import as_count, as_id
from recsvc.model.database import Column, Database, FilterSpec, Id, Ids, RecommendOptions, SimilarOptions
from recsvc.model.results import Document, Half, HistoryEntry, Hits, Status
from recsvc.v1 import admin_pb2, catalog_pb2
from recsvc.wire.documents import decode_document
from recsvc.wire.errors import decode_error
from recsvc.wire.hits import decode_hits
from recsvc.wire.methods import PAGE_IDS
from recsvc.wire.status import HALF_NUMBERS, METRICS, decode_entry, decode_status

_LONGEST_POLL: Final = 1.0


class Client(Database):
    """Large batches go in several calls. Each is atomic, and if one fails the whole batch can be sent again.

    `timeout` and `write_timeout` are the seconds that each call may take, its retries included. A call to a server
    that is away or overloaded is tried again up to `retries` times, after pauses that grow from 0.1 to 2 seconds.
    A connection stays with one worker of the server: threads that share a client gain from more `connections`.
    `tls` trusts the public authorities, `tls_ca` a PEM file; `tls_cert` and `tls_key` identify this client.
    """

    def __init__(
        self,
        address: str,
        token: str | None = None,
        *,
        timeout: float = 30.0,
        write_timeout: float = 600.0,
        retries: int = 6,
        connections: int = 1,
        tls: bool = False,
        tls_ca: File | None = None,
        tls_cert: File | None = None,
        tls_key: File | None = None,
    ) -> None:
        credentials = tls_credentials(tls_ca, tls_cert, tls_key) if tls or tls_ca or tls_cert or tls_key else None
        self._connection = Connection(address, token, credentials, retries, as_count(connections, "connections", 1_000))
        self._timeout = timeout
        self._write_timeout = write_timeout

    def upsert_documents(
        self, ids: Ids, vectors: Column = None, attributes: Column = None, texts: Column = None
    ) -> None:
        from recsvc.client import writes

        self._write_in_turn(writes.upserts(ids, vectors, attributes, texts, self._vector_space))

    def update_attributes(self, ids: Ids, attributes: Column) -> None:
        from recsvc.client import writes

        requests = writes.updates(ids, attributes)
        # So that an unknown id refuses the whole batch: the first call checks its own.
        for request in requests[1:]:
            self._require_documents([update.id for update in request.updates])
        for request in requests:
            self._write(request)

    def delete_documents(self, ids: Ids) -> None:
        from recsvc.client import writes

        for request in writes.deletions(ids):
            self._write(request)

    def record_purchases(
        self, user_ids: Ids, item_ids: Ids, timestamps: Column = None, weights: Column = None, event_ids: Column = None
    ) -> int:
        from recsvc.client import writes

        requests = writes.purchases(user_ids, item_ids, timestamps, weights, event_ids)
        return sum(response.recorded for response in self._write_in_turn(requests))

    def erase_user(self, user_id: Id) -> None:
        self._write(admin_pb2.EraseUserRequest(user_id=as_id(user_id, "the user id")))

    def reindex(self, only: Half | None = None, *, full: bool = False, tune: bool = False) -> None:
        if only not in HALF_NUMBERS:
            raise InvalidArgument(f"only must be 'documents' or 'users', not {only!r}")
        request = admin_pb2.ReindexRequest(only=HALF_NUMBERS[only], full=bool(full), tune=bool(tune))
        poll = admin_pb2.GetRebuildRequest(rebuild_id=self._read(request).rebuild_id)
        started = time.monotonic()
        while True:
            time.sleep(min(0.01 + (time.monotonic() - started) / 50, _LONGEST_POLL))
            try:
                rebuild = self._read(poll)
            except NotFound:
                # The server has restarted, and forgotten the request.
                poll.rebuild_id = self._read(request).rebuild_id
                continue
            if rebuild.state == admin_pb2.REBUILD_STATE_SUCCEEDED:
                return
            if rebuild.state == admin_pb2.REBUILD_STATE_FAILED:
                raise decode_error(rebuild.error_code, rebuild.error)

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
        return self._page(queries.similar(vector, ids, text, k, filter, exclude, ef, options), options, sources=False)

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
        requests = queries.similar_batch(vectors, ids, texts, k, filter, exclude, ef, options)
        return self._batch(requests, options, sources=False)

    def recommend(
        self,
        user_id: Id | None = None,
        basket: Id | Ids = (),
        k: int = 10,
        filter: FilterSpec | None = None,
        exclude: Id | Ids = (),
        **options: Unpack[RecommendOptions],
    ) -> Hits:
        return self._page(queries.recommend(user_id, basket, k, filter, exclude, options), options, sources=True)

    def recommend_batch(
        self,
        user_ids: Ids,
        k: int = 10,
        filter: FilterSpec | None = None,
        *,
        exclude: Id | Ids = (),
        **options: Unpack[RecommendOptions],
    ) -> list[Hits]:
        return self._batch(queries.recommend_batch(user_ids, k, filter, exclude, options), options, sources=True)

    def neighbors(self, user_id: Id, k: int = 10) -> Hits:
        request = admin_pb2.SimilarUsersRequest(user_id=as_id(user_id, "the user id"), k=as_count(k, "k", limits.K))
        return decode_hits(self._read(request).hits)

    def get_documents(self, ids: Id | Ids, *, with_vectors: bool = True) -> list[Document]:
        requests = queries.get_documents(ids, with_vectors)
        return [decode_document(document) for request in requests for document in self._read(request).documents]

    def document_ids(self, *, after: str | None = None, limit: int | None = None) -> list[str]:
        limit = None if limit is None else as_count(limit, "limit", 2**31)
        after = None if after in (None, "") else as_id(after, "after")
        ids: list[str] = []
        while (size := PAGE_IDS if limit is None else min(PAGE_IDS, limit - len(ids))) > 0:
            page = self._read(catalog_pb2.ListDocumentIdsRequest(page_size=size, after=ids[-1] if ids else after)).ids
            ids += page
            if len(page) < size:
                break
        return ids

    def get_user(self, user_id: Id) -> list[HistoryEntry]:
        response = self._read(admin_pb2.GetUserRequest(user_id=as_id(user_id, "the user id")))
        return [decode_entry(entry) for entry in response.history]

    def status(self) -> Status:
        return decode_status(self._read(admin_pb2.GetStatusRequest()))

    def close(self) -> None:
        self._connection.close()

    def _read(self, request: Any) -> Any:
        return self._connection.call(request, self._timeout)

    def _write(self, request: Any) -> Any:
        return self._connection.call(request, self._write_timeout)

    def _write_in_turn(self, requests: Iterator[Any]) -> list[Any]:
        """From the second on, each request is made while the server works on the one before."""
        responses = [self._write(request) for request in islice(requests, 1)]
        if (request := next(requests, None)) is not None:
            with ThreadPoolExecutor(1) as maker:
                while request is not None:
                    following = maker.submit(next, requests, None)
                    responses.append(self._write(request))
                    request = following.result()
        return responses

    def _page(self, request: Any, options: Mapping[str, Any], sources: bool) -> Hits:
        response = self._connection.call(request, self._timeout)
        hits = decode_hits(response.hits, sources, *_arrays_asked_for(options))
        hits.next_page_token = response.next_page_token
        return hits

    def _batch(self, requests: Iterable[Any], options: Mapping[str, Any], sources: bool) -> list[Hits]:
        arrays = _arrays_asked_for(options)
        results: list[Hits] = []
        for request in requests:
            try:
                results += [decode_hits(hits, sources, *arrays) for hits in self._read(request).results]
            except InvalidRow as error:
                raise InvalidRow(len(results) + error.row, error.field, error.cause) from None
        return results

    def _vector_space(self) -> tuple[int | None, str]:
        space = self._read(catalog_pb2.GetVectorSpaceRequest())
        return space.dimension or None, METRICS[space.metric]

    def _require_documents(self, ids: list[str]) -> None:
        if unknown := set(ids) - {document.id for document in self.get_documents(ids, with_vectors=False)}:
            raise NotFound(f"no document has the id {min(unknown)!r}")


def _arrays_asked_for(options: Mapping[str, Any]) -> tuple[Any, Any, Any]:
    return options.get("with_attributes"), options.get("with_text"), options.get("explain")
