"""export documents, purchases, deleted, recommendations and neighbors."""

import shlex
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from recsvc.cli.commands.queries import AllowRepeats, Fallback
from recsvc.cli.hints import note_doubtful_attributes
from recsvc.cli.output import AsJson, print_json, progress_bar, say
from recsvc.cli.selection import Count, Selection
from recsvc.cli.target import Store, open_store
from recsvc.errors import InvalidArgument


@dataclass
class Job:
    file: Annotated[Path, typer.Argument(help="Ends in .parquet, .csv or .jsonl; .gz may follow.", show_default=False)]
    store: Store
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False
    as_json: AsJson = False

    def __post_init__(self) -> None:
        if self.file.exists() and not self.force:
            raise InvalidArgument(f"{self.file} exists; --force replaces it")

    def report(self, rows: int) -> None:
        if self.as_json:
            print_json({"file": str(self.file), "rows": rows})
        else:
            say(f"Wrote {rows:,} rows to {self.file}.")


def documents(
    *, job: Job, no_vectors: Annotated[bool, typer.Option("--no-vectors", help="To embed the texts anew.")] = False
) -> None:
    """Write every document: its id, text, attributes and vector.

    Example: recsvc export documents documents.parquet --store shop
    """
    import pyarrow as pa

    from recsvc.files.export import export_table

    with open_store(job.store) as db, progress_bar("Reading the store") as progress:
        table, current = db.export_documents(), db.status()
        column = pa.nulls(len(table), table["vector"].type) if no_vectors else table["vector"]
        table = table.select(["id", "text", "attributes"]).append_column("vector", column)
        rows = export_table(job.file, table, progress)
    job.report(rows)
    if not no_vectors and not job.as_json:
        flags = ["--metric", current.metric, "--text-model", current.text_model or "none"]
        say(
            f"To fill another store: {shlex.join(['recsvc', 'import', 'documents', str(job.file), *flags])} --store DIR"
        )


def purchases(*, job: Job) -> None:
    """Write every purchase: its user, item, time, weight and event id.

    Example: recsvc export purchases purchases.csv.gz --store shop
    """
    from recsvc.files.export import export_table

    with open_store(job.store) as db, progress_bar("Reading the store") as progress:
        rows = export_table(job.file, db.export_purchases(), progress)
    job.report(rows)


def deleted(*, job: Job) -> None:
    """Write the ids of purchased items that are deleted, for `recsvc delete --from` on another store.

    Example: recsvc export deleted deleted.csv --store shop
    """
    import pyarrow as pa

    from recsvc.files.export import export_table
    from recsvc.model.batches import TEXT

    with open_store(job.store) as db, progress_bar("Reading the store") as progress:
        rows = export_table(job.file, pa.table({"id": pa.array(db.deleted_ids(), TEXT)}), progress)
    job.report(rows)


def recommendations(
    *, job: Job, selection: Selection, allow_repeats: AllowRepeats = False, fallback: Fallback = True
) -> None:
    """Write every user's recommendations, one per row.

    Example: recsvc export recommendations mailing.csv -k 5 --where in_stock=true --store shop
    """
    from recsvc.files.export import RECOMMENDATIONS, export_lists

    options = selection.arguments()
    with open_store(job.store) as db:
        users = db.user_ids()
        answer = partial(db.recommend_batch, allow_repeats=allow_repeats, fallback=fallback, **options)
        with progress_bar("Reading the store") as progress:
            rows = export_lists(job.file, RECOMMENDATIONS, users, selection.k, answer, progress)
        job.report(rows)
        if users:
            note_doubtful_attributes(selection, rows > 0, partial(db.recommend, users[0]))


def neighbors(*, job: Job, k: Count = 10) -> None:
    """Write every user's nearest users, one per row.

    Example: recsvc export neighbors neighbors.parquet -k 20 --store shop
    """
    from recsvc.files.export import NEIGHBORS, export_lists

    with open_store(job.store) as db, progress_bar("Reading the store") as progress:
        rows = export_lists(
            job.file, NEIGHBORS, db.user_ids(), k, lambda users: [db.neighbors(user, k) for user in users], progress
        )
    job.report(rows)
