"""The one rebuild path, behind the periodic rebuild, the `reindex` command and the Reindex call."""

import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from typing import Any

from index.building import Progress, Workers, no_progress
from index.documents.build import PARALLEL_BUILD
from index.documents.searcher import warm_up
from recsvc.engine.document_view import DocumentView
from recsvc.engine.faults import storage_errors
from recsvc.engine.follower import Follower
from recsvc.engine.user_view import UserView
from recsvc.errors import Error, InvalidArgument
from recsvc.model.arguments import as_count
from recsvc.model.results import Half
from recsvc.rebuild.generations import Job, next_documents, next_users
from recsvc.rebuild.pool import ProcessPool
from recsvc.rebuild.settings import settings_of
from storage.generation import write_generation
from storage.manifest import HALVES, GenerationFile, new_file_name
from storage.replication.standing import require_writer
from storage.store import Store

MAX_JOBS = 1024


def rebuild(
    path: str | PathLike[str],
    only: Half | None = None,
    full: bool = False,
    tune: bool = False,
    jobs: int | None = None,
    settings: Mapping[Half, Mapping[str, Any]] | None = None,
    progress: Progress = no_progress,
    scheduler: str | None = None,
) -> list[Half]:
    """Fold the writes so far into new generations, after any rebuild under way. Return the halves that needed it.

    Reads and writes go on meanwhile. A half changes all at once or, if this is interrupted, not at all.
    `scheduler` is the address of a Dask cluster to build on.
    """
    if only not in (None, *HALVES):
        raise InvalidArgument(f"only must be one of {', '.join(HALVES)}, not {only!r}")
    halves = (only,) if only else HALVES
    changes = {half: dict((settings or {}).get(half, {})) for half in HALVES}
    for half, given in changes.items():
        settings_of(half, given)
        if half not in halves and (given or (tune and half == "users")):
            raise InvalidArgument(f"the settings of {half} can't change in a rebuild of {only} alone")
    jobs = None if jobs is None else as_count(jobs, "jobs", MAX_JOBS)

    with storage_errors():
        store = Store(path)
        require_writer(store.path)
    rebuilt, unfinished = [], list(halves)
    try:
        with storage_errors(), _cluster(scheduler) as cluster, store.rebuilding() as scratch:
            for half in halves:
                held = store.manifest().half(half).settings
                wanted = held | changes[half]
                with ProcessPool(jobs, scratch) as workers:
                    if half == "documents" and workers.jobs > 1 and store.backlog(half).rows >= PARALLEL_BUILD:
                        workers.start(warm_up)
                    job = Job(wanted, full or wanted != held, tune and half == "users", workers, progress, cluster)
                    if _rebuild_half(store, half, job):
                        rebuilt.append(half)
                store.record_rebuild_error([unfinished.pop(0)], None)
    except Exception as error:
        # Status shows this to callers, who are not to see internals.
        cause = str(error) if isinstance(error, Error) else f"internal error ({type(error).__name__})"
        store.record_rebuild_error(unfinished[:1], cause)
        raise
    return rebuilt


def _cluster(scheduler: str | None) -> AbstractContextManager[Workers | None]:
    if scheduler is None:
        return nullcontext()
    from recsvc.cluster.dask_workers import dask_workers

    return dask_workers(scheduler)


def _rebuild_half(store: Store, half: Half, job: Job) -> bool:
    began = time.monotonic()
    last_write = store.seal(half)
    files = store.manifest().half(half)
    if not (files.segments or job.full or job.tune):
        return False

    job.progress(f"reading {half}", 0, 1)
    if half == "documents":
        outcome = next_documents(Follower(store, half, DocumentView).catch_up(last_write), job)
    else:
        outcome = next_users(Follower(store, half, UserView).catch_up(last_write), job)

    job.progress(f"writing {half}", 0, 1)
    number = files.generation.number + 1 if files.generation else 1
    name = new_file_name(half, number, "generation")
    size, checksum = write_generation(store.path / name, outcome.generation)
    generation = GenerationFile(
        name=name,
        number=number,
        size=size,
        checksum=checksum,
        last_write=last_write,
        rows=outcome.rows,
        recall=outcome.generation.facts.get("recall"),
        built_at=time.time(),
        build_seconds=time.monotonic() - began,
    )
    store.switch(half, generation, outcome.settings)
    job.progress(f"writing {half}", 1, 1)
    return True
