"""A store's counts, sizes, index age, measured recall and pending changes."""

from dataclasses import asdict
from datetime import UTC, datetime

from recsvc.engine.document_view import DocumentView
from recsvc.engine.embedding import NO_MODEL
from recsvc.engine.faults import storage_errors
from recsvc.engine.user_view import UserView
from recsvc.model.results import Half, IndexStatus, Status
from recsvc.rebuild.settings import settings_of
from storage.replication.standing import replica_lag
from storage.store import Store


def status_of(store: Store, documents: DocumentView, users: UserView) -> Status:
    with storage_errors():
        return Status(
            metric=documents.metric,
            dimension=documents.manifest.dimension,
            text_model=None if (model := documents.manifest.text_model) == NO_MODEL else model,
            documents=_index_status(store, "documents", documents),
            users=_index_status(store, "users", users),
            purchases=len(users.table),
            items=len(users.table.items),
            pending_erasures=store.backlog("users").erasures,
            rebuilding=store.is_rebuilding(),
            rebuild_error=store.rebuild_error(),
            replica_lag_seconds=replica_lag(store.path),
        )


def _index_status(store: Store, half: Half, view: DocumentView | UserView) -> IndexStatus:
    files, backlog = view.manifest.half(half), store.backlog(half)
    generation = files.generation
    return IndexStatus(
        count=view.count,
        generation=generation.number if generation else 0,
        built_at=datetime.fromtimestamp(generation.built_at, UTC) if generation else None,
        build_seconds=generation.build_seconds if generation else 0.0,
        size_bytes=store.size_bytes(half),
        recall=generation.recall if generation else None,
        pending_writes=backlog.writes,
        pending_rows=backlog.rows,
        settings=asdict(settings_of(half, files.settings)),
        details={name: value for name, value in view.facts.items() if name not in ("recall", "settings")},
    )
