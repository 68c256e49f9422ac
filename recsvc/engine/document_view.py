"""The documents at one moment: a generation, and over it the journal's writes in a few layers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Final, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from index.documents.exact import ExactIndex
from index.documents.searcher import DocumentIndex
from recsvc.engine.follower import layers_to_keep
from recsvc.model.batches import DOCUMENTS, vectors_of
from recsvc.model.results import Attributes, Metric
from recsvc.tables.documents import DocumentTable
from recsvc.tables.strings import fingerprints, under
from storage.generation import Generation
from storage.manifest import Manifest
from storage.segment import Kind, Write

DEFAULT_METRIC: Final = "cosine"
_COMPARED_AT_ONCE: Final = 4096


@dataclass(frozen=True)
class Part:
    """The generation's table or a layer's, and which of its rows no later write has replaced or deleted."""

    table: DocumentTable
    live: NDArray[np.bool_]
    # Layers only. A document written again with the same vector borrows its node in the generation, and so is neither
    # scanned nor linked anew. This is each row's node, or -1.
    borrowed: NDArray[np.int32] | None = None
    # Layers only: the rows as a DOCUMENTS table, with `borrowed` as the column `node`.
    source: pa.Table | None = None

    def __len__(self) -> int:
        return len(self.table)

    def without(self, rows: NDArray[np.int32]) -> "Part":
        rows = rows[rows >= 0]
        if not self.live[rows].any():
            return self
        live = self.live.copy()
        live[rows] = False
        return replace(self, live=live)


@dataclass(frozen=True)
class Gathered:
    """Every live document. The first rows have a vector each, and its node in the generation or -1."""

    rows: pa.Table
    vectors: NDArray[np.float32]
    nodes: NDArray[np.int32]


@dataclass(eq=False)
class DocumentView:
    manifest: Manifest
    # The generation's part, then the layers, oldest first. An id is live in one of them at most.
    parts: tuple[Part, ...]
    # Fingerprints of ids that were ever deleted. A live document overrides its id's.
    deleted: NDArray[np.uint64]
    index: DocumentIndex | None
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, manifest: Manifest, generation: Generation | None) -> Self:
        if generation is None:
            table = DocumentTable.of(DOCUMENTS.empty_table(), None)
            return cls(manifest, (Part(table, np.ones(0, bool)),), np.empty(0, np.uint64), None)
        arrays, facts = generation.arrays, generation.facts
        index = DocumentIndex(under(arrays, "index"), facts) if facts else None
        table = DocumentTable(under(arrays, "table"), index)
        return cls(manifest, (Part(table, np.ones(len(table), bool)),), arrays["deleted"], index, facts)

    @cached_property
    def metric(self) -> Metric:
        return self.manifest.metric or DEFAULT_METRIC

    @cached_property
    def count(self) -> int:
        return sum(int(np.count_nonzero(part.live)) for part in self.parts)

    def after(self, manifest: Manifest, writes: Sequence[Write]) -> Self:
        if not writes:
            return replace(self, manifest=manifest)
        written = pa.concat_tables((write.table for write in writes), promote_options="default")
        is_deletion = np.repeat([write.kind == Kind.DELETE for write in writes], [len(write.table) for write in writes])
        last_row = {id: row for row, id in enumerate(written["id"].to_numpy().tolist())}
        ids, rows = list(last_row), np.fromiter(last_row.values(), np.int64)

        found = [part.table.ids.find_all(ids) for part in self.parts]
        parts = [part.without(there) for part, there in zip(self.parts, found, strict=True)]
        gone = is_deletion[rows]
        deleted = self.deleted
        if gone.any():
            deleted = np.concatenate((deleted, fingerprints([ids[at] for at in np.flatnonzero(gone)])))
        if not gone.all():
            upserted = written if len(rows) == len(written) and not gone.any() else written.take(rows[~gone])
            kept = 1 + layers_to_keep(parts[1:], len(upserted))
            sources = [part.source.filter(part.live) for part in parts[kept:] if part.source is not None]
            sources.append(self._borrowing(upserted, found[0][~gone]))
            parts[kept:] = [_layer(pa.concat_tables(sources), manifest.metric or DEFAULT_METRIC)]
        return replace(self, manifest=manifest, parts=tuple(parts), deleted=deleted)

    def _borrowing(self, upserted: pa.Table, generation_rows: NDArray[np.int32]) -> pa.Table:
        borrowed = np.full(len(upserted), -1, np.int32)
        if self.index:
            rows, vectors = vectors_of(upserted)
            nodes = generation_rows[rows]
            known = np.flatnonzero((nodes >= 0) & (nodes < self.index.count))
            for start in range(0, len(known), _COMPARED_AT_ONCE):
                some = known[start : start + _COMPARED_AT_ONCE]
                same = some[(self.index.vectors(nodes[some]) == vectors[some]).all(axis=1)]
                borrowed[rows[same]] = nodes[same]
        return upserted.append_column("node", [borrowed])

    def locate(self, id: str) -> tuple[Part, int] | None:
        for part in self.parts:
            row = part.table.ids.find(id)
            if row >= 0 and part.live[row]:
                return part, row
        return None

    def vector(self, id: str) -> NDArray[np.float32] | None:
        if not (place := self.locate(id)):
            return None
        part, row = place
        index, node = part.table.index, row
        if row >= part.table.nodes:
            index, node = self.index, -1 if part.borrowed is None else part.borrowed[row]
        return index.vectors(np.array([node], np.int32))[0] if index and node >= 0 else None

    def attributes(self, id: str) -> Attributes:
        place = self.locate(id)
        return place[0].table.attributes(place[1]) if place else {}

    def text(self, id: str) -> str | None:
        place = self.locate(id)
        return place[0].table.texts.get(place[1]) if place else None

    @cached_property
    def sorted_ids(self) -> pa.Array:
        ids = [part.table.ids.arrow().filter(part.live) for part in self.parts]
        return pa.concat_arrays(ids).sort()

    def gather(self) -> Gathered:
        with_vector, without, vectors, nodes = [], [], [], [np.empty(0, np.int32)]
        for part in self.parts:
            table = part.table
            live = np.flatnonzero(part.live).astype(np.int32)
            own, others = live[live < table.nodes], live[live >= table.nodes]
            if table.index and len(own):
                with_vector.append(table.arrow_at(own))
                vectors.append(table.index.vectors(None if len(own) == table.nodes else own))
                nodes.append(own if part.borrowed is None else np.full(len(own), -1, np.int32))
            if self.index and part.borrowed is not None and (borrows := part.borrowed[others] >= 0).any():
                with_vector.append(table.arrow_at(others[borrows]))
                nodes.append(part.borrowed[others[borrows]])
                vectors.append(self.index.vectors(nodes[-1]))
                others = others[~borrows]
            without.append(table.arrow_at(others))
        matrix = vectors[0] if len(vectors) == 1 else np.concatenate(vectors or [np.empty((0, 0), np.float32)])
        return Gathered(pa.concat_tables(with_vector + without), matrix, np.concatenate(nodes))


def _layer(source: pa.Table, metric: Metric) -> Part:
    scanned = source["vector"].is_valid().to_numpy() & (source["node"].to_numpy() < 0)
    if not scanned.all():
        source = source.take(np.argsort(~scanned, kind="stable"))
    source = source.combine_chunks()
    _, vectors = vectors_of(source.slice(0, int(scanned.sum())))
    table = DocumentTable.of(source, ExactIndex(vectors, metric) if len(vectors) else None)
    return Part(table, np.ones(len(source), bool), source["node"].to_numpy(), source)
