"""import documents and import purchases. Every file is read and checked before the store is touched."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final
from uuid import uuid4

import typer

import recsvc
from recsvc.cli.commands.reindex import print_rebuilt, rebuild_store
from recsvc.cli.file_flags import DocumentFlags, PurchaseFlags
from recsvc.cli.losses import confirm_lost_vectors, lacking_ids
from recsvc.cli.output import AsJson, note, print_json, print_table, progress_bar, say
from recsvc.cli.target import Target, open_store
from recsvc.model.results import Half, Metric, Status

if TYPE_CHECKING:
    from recsvc.files.documents import Documents

_ITEMS_CHECKED: Final = 200
_COUNTS: Final = {
    "rows": "read",
    "stored": "stored",
    "merged": "merged with a purchase of the same user, item and order or time",
    "repeated": "merged: an id's last row wins",
    "deleted": "deleted, as the files lack them",
    "without_user": "skipped: no user",
    "without_item": "skipped: no item",
    "erased": "skipped: the user was erased",
}

Files = Annotated[
    list[Path],
    typer.Argument(metavar="FILE", help="CSV, TSV, JSON Lines or Parquet, plain or gzipped.", show_default=False),
]


@dataclass
class Finish:
    reindex: Annotated[bool, typer.Option(help="Index what was imported.")] = True
    as_json: AsJson = False

    def index(self, target: Target, half: Half) -> Status | None:
        """The status afterwards, if the half was indexed."""
        if not self.reindex:
            return None
        try:
            if target.store:
                rebuild_store(target.store, only=half)
            with target.open() as db, progress_bar("Indexing"):
                if target.server:
                    db.reindex(half)
                return db.status()
        except recsvc.PermissionDenied:
            note("This token can't start a rebuild, so the server indexes the import by its own schedule.")
            return None
        except BaseException:
            note("The import is stored, but not indexed; `recsvc reindex` does that.")
            raise

    def report(self, columns: dict[str, str], counts: dict[str, int], after: Status | None, half: Half) -> None:
        if self.as_json:
            print_json({**counts, "columns": columns})
            return
        if columns:
            print_table(("column", "read as"), columns.items())
            print()
        width = len(f"{max(counts.values()):,}")
        for name, count in counts.items():
            if count or name in ("rows", "stored"):
                say(f"{count:>{width},} {_COUNTS[name]}")
        if after:
            print_rebuilt(after, [half])


def purchases(*, files: Files, finish: Finish, flags: PurchaseFlags, target: Target) -> None:
    """Load purchases: a user and an item per row, and optionally a time, a quantity and an order number.

    Importing a file again, or one that overlaps, counts nothing twice.

    Example: recsvc import purchases orders.csv --store shop
    """
    from recsvc.files.purchases import read_purchases

    with progress_bar("Reading") as progress:
        with _loading_engine(target):
            read = read_purchases(files, flags.options(), progress)
        progress("Storing", 0, 0)
        with recsvc.open(target.store) if target.store else target.open() as db:
            before = _status_if_allowed(db) if finish.reindex else None
            taken = db.record_purchases(*read.batch.columns)
            if before and before.documents.count:
                _note_if_unmatched(db, read.batch["item_id"][:: max(1, len(read.batch) // _ITEMS_CHECKED)].to_pylist())
    counts = {"rows": read.rows, "stored": taken, "merged": read.merged, "erased": len(read.batch) - taken}
    counts |= {"without_user": read.without_user, "without_item": read.without_item}
    columns = read.columns
    del read  # The rebuild has use for the memory.

    after = finish.index(target, "users")
    # Rows are merged by the rebuild, whose growth is this import's only if nothing else was waiting.
    if before and after and not before.users.pending_writes:
        new = min(taken, max(0, after.purchases - before.purchases))
        counts |= {"stored": new, "merged": counts["merged"] + taken - new}
    finish.report(columns, counts, after, "users")


def documents(
    *,
    files: Files,
    vectors: Annotated[Path | None, typer.Option(metavar="X.npy", help="One vector per row of the files.")] = None,
    metric: Annotated[Metric | None, typer.Option(help="For a new store; cosine by default.")] = None,
    text_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="For a new store: a Hugging Face id, a folder, or none.")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Also delete the documents that the files lack.")] = False,
    attributes_only: Annotated[
        bool, typer.Option("--attributes-only", help="Set attributes of stored documents, and keep all else.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask before many documents or vectors are lost.")] = False,
    finish: Finish,
    flags: DocumentFlags,
    target: Target,
) -> None:
    """Load documents: an id per row, and optionally a text and a vector. Other columns become attributes.

    A text without a vector is embedded. A bare .npy file gives documents with the ids 0, 1, ...

    Example: recsvc import documents products.csv --store shop
    """
    import pyarrow.compute as pc

    from recsvc.files.documents import read_documents
    from recsvc.text import embedder

    if attributes_only and vectors:
        target.context.fail("Give either --attributes-only or --vectors.")
    with progress_bar("Reading") as progress:
        read = read_documents(files, vectors, flags.options(attributes_only), progress)
    with _located(read), target.open() if attributes_only else _open_for(read, target, metric, text_model) as db:
        status = _status_if_allowed(db)
        if target.server and status:
            _require_same(status, metric, text_model)
        lacking = lacking_ids(db, read, ask=not yes) if replace else []
        if not yes and not attributes_only:
            confirm_lost_vectors(db, read, status)
        with progress_bar("Storing") as progress:
            embedder.progress.set(progress)
            if attributes_only:
                _update_attributes(db, read, may_read=status is not None)
            else:
                db.upsert_documents(read.ids, read.vectors, read.attributes, read.texts)
            db.delete_documents(lacking)
        if status and status.purchases:
            # An unknown user gets the popular items.
            _note_if_unmatched(db, db.recommend(str(uuid4()), k=_ITEMS_CHECKED).ids)
    distinct = pc.count_distinct(read.ids).as_py()
    counts = {"rows": len(read.ids), "stored": distinct, "repeated": len(read.ids) - distinct, "deleted": len(lacking)}
    columns = read.columns
    del read  # The rebuild has use for the memory.
    finish.report(columns, counts, finish.index(target, "documents"), "documents")


@contextmanager
def _loading_engine(target: Target) -> Iterator[None]:
    """Importing Numba takes as long as reading millions of rows, and can use the core that the reader leaves idle."""
    with ThreadPoolExecutor(1) as loader:
        if target.store:
            loader.submit(import_module, "recsvc.engine.embedded")
        yield


def _status_if_allowed(db: recsvc.Database) -> Status | None:
    """A write token is enough to import."""
    try:
        return db.status()
    except recsvc.PermissionDenied:
        return None


def _require_same(status: Status, metric: Metric | None, text_model: str | None) -> None:
    held = {"--metric": (metric, status.metric), "--text-model": (text_model, status.text_model or "none")}
    for flag, (given, actual) in held.items():
        if given not in (None, actual):
            raise recsvc.FailedPrecondition(f"the server has {flag} {actual}; `recsvc serve` sets it for a new store")


def _note_if_unmatched(db: recsvc.Database, items: list[str]) -> None:
    """The usual cause is SKUs in one file and product numbers in the other."""
    if items and not db.get_documents(items, with_vectors=False):
        note(
            f"Items such as {items[0]!r} have no document, so no filter matches them. "
            "Do both files use the same ids? --id-column and --item-column choose them."
        )


def _update_attributes(db: recsvc.Database, read: "Documents", may_read: bool) -> None:
    ids = read.ids.to_pylist()
    try:
        db.update_attributes(ids, read.attributes or [{}] * len(ids))
    except recsvc.NotFound:
        known = {document.id for document in db.get_documents(ids, with_vectors=False)} if may_read else {*ids}
        for row, id in enumerate(ids):
            if id not in known:
                raise recsvc.InvalidRow(row, "id", f"no document has the id {id!r}") from None
        raise


@contextmanager
def _located(read: "Documents") -> Iterator[None]:
    try:
        yield
    except recsvc.InvalidRow as error:
        raise read.locate(error) from None


def _open_for(read: "Documents", target: Target, metric: Metric | None, text_model: str | None) -> recsvc.Database:
    """A store or a server checks a whole call by itself, but a new store is made only for documents that will fit."""
    from recsvc.model.batches import document_batch
    from recsvc.text import embedder

    if not target.store:
        return target.open()
    try:
        open_store(target.store).close()
    except recsvc.NotFound:
        batch = document_batch(read.ids, read.vectors, read.attributes, read.texts, metric=metric or "cosine")
        if text_model is None and batch["text"].null_count < batch["vector"].null_count == len(batch):
            embedder.load(embedder.DEFAULT_MODEL)
    return recsvc.open(target.store, metric, text_model=text_model)
