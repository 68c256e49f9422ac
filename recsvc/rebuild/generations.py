"""From a view of one half to its next generation."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from index.building import Arrays, Facts, Progress, Workers
from index.documents.build import build as build_document_index
from index.users.build import build as build_user_graph
from recsvc.engine.document_view import DocumentView
from recsvc.engine.user_view import UserView
from recsvc.evaluation.tuning import tune
from recsvc.rebuild.settings import settings_of
from recsvc.tables.documents import DocumentTable
from recsvc.tables.ledger import total
from recsvc.tables.strings import fingerprints, nested
from storage.generation import Generation


@dataclass(frozen=True)
class Job:
    # As the store will keep them.
    settings: dict[str, Any]
    # Build afresh, even where the old index could be extended.
    full: bool
    tune: bool
    workers: Workers
    progress: Progress
    # Other machines, for the tasks that need no shared memory.
    cluster: Workers | None = None


class Outcome(NamedTuple):
    generation: Generation
    rows: int
    settings: dict[str, Any]


def next_documents(view: DocumentView, job: Job) -> Outcome:
    gathered = view.gather()
    order = np.arange(len(gathered.rows))
    index: Arrays = {}
    facts: Facts = {}
    if len(gathered.vectors):
        previous = None if job.full or view.index is None else (view.index, gathered.nodes)
        settings = settings_of("documents", job.settings)
        built = build_document_index(
            gathered.vectors, view.metric, settings, job.workers, job.progress, previous, job.cluster
        )
        order[: len(built.order)] = built.order
        index, facts = built.arrays, built.facts
    table = DocumentTable.of(gathered.rows.take(order), None)
    deleted = np.setdiff1d(view.deleted, fingerprints(table.ids.all())) if len(view.deleted) else view.deleted
    arrays = nested(table=table.arrays(), index=index) | {"deleted": deleted}
    return Outcome(Generation(arrays, facts), len(table), job.settings)


def next_users(view: UserView, job: Job) -> Outcome:
    table, erasures = view.gather(), view.erasures
    # The graph needs the room that the old generation and the journal take.
    del view
    pa.default_memory_pool().release_unused()
    histories = total(table.ledger()).histories(len(table.users), len(table.items))
    settings, kept = settings_of("users", job.settings), job.settings
    workers = job.cluster or job.workers
    if job.tune:
        untuned, settings = asdict(settings), tune(histories, settings, workers, job.progress)
        kept = kept | {name: value for name, value in asdict(settings).items() if value != untuned[name]}
    graph, facts = build_user_graph(histories, settings, workers, job.progress)
    arrays = nested(table=table.arrays, graph=graph) | {
        "erased_digests": np.fromiter(erasures.keys(), np.uint64),
        "erased_until": np.fromiter(erasures.values(), np.int64),
    }
    return Outcome(Generation(arrays, facts), len(table), kept)
