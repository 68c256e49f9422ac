"""import documents and import purchases. Every file is read and checked before the store is touched."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Final

import typer

import recsvc
from recsvc.cli.commands.reindex import print_rebuilt, rebuild_store
from recsvc.cli.file_flags import DocumentFlags, PurchaseFlags
from recsvc.cli.output import AsJson, note, print_json, print_table, progress_bar, say
from recsvc.cli.target import Target, open_store
from recsvc.model.results import Half, Metric, Status

if TYPE_CHECKING:
    from recsvc.files.documents import Documents

# Deleting more than this share of the documents needs a yes: the file may be cut short, or the wrong one.
_LARGE_SHARE: Final = 0.2
_COUNTS: Final = {
    "rows": "rows read",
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
    counts = {"rows": read.rows, "stored": taken, "merged": read.overlapping, "erased": len(read.batch) - taken}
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
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask before --replace deletes over a fifth.")] = False,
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

    if target.server and (metric or text_model):
        target.context.fail("--metric and --text-model belong to the server's store: give them to `recsvc serve`.")
    with progress_bar("Reading") as progress:
        read = read_documents(files, vectors, flags.options(), progress)
    with _located(read), _open_for(read, target, metric, text_model) as db:
        lacking = _lacking(db, read, ask=not yes) if replace else []
        with progress_bar("Storing") as progress:
            embedder.progress.set(progress)
            db.upsert_documents(read.ids, read.vectors, read.attributes, read.texts)
            db.delete_documents(lacking)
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


def _lacking(db: recsvc.Database, read: "Documents", ask: bool) -> list[str]:
    stored, kept = db.document_ids(), set(read.ids.to_pylist())
    lacking = [id for id in stored if id not in kept]
    if ask and len(lacking) > _LARGE_SHARE * len(stored):
        question = f"--replace would delete {len(lacking):,} of the {len(stored):,} stored documents"
        if not sys.stdin.isatty():
            raise recsvc.FailedPrecondition(f"{question}. Nothing was changed; add --yes if that is right")
        typer.confirm(f"{question}. Go on?", abort=True, err=True)
    return lacking
