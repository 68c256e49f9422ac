"""verify, backup and restore."""

from pathlib import Path
from typing import Annotated

import typer

from recsvc.cli.output import AsJson, note, print_json, progress_bar, say
from recsvc.cli.target import Store, open_store
from recsvc.model.results import Status


def verify(*, store: Store, as_json: AsJson = False) -> None:
    """Check every file of a store against its checksums. Exits with 1 if one is damaged.

    Example: recsvc verify --store shop
    """
    from recsvc.engine import maintenance

    with progress_bar("Verifying"):
        current = maintenance.verify(store)
    _report(f"{store} is sound", current, as_json)


def backup(
    *,
    destination: Annotated[Path, typer.Argument(help="A new or empty folder.", show_default=False)],
    store: Store,
    as_json: AsJson = False,
) -> None:
    """Copy a store as it is at one moment, also while it is being served.

    Example: recsvc backup backups/monday --store shop
    """
    from recsvc.engine import maintenance

    with progress_bar("Copying"):
        maintenance.backup(store, destination)
    _report(f"Backed up to {destination}", _status(destination), as_json)


def restore(
    *,
    source: Annotated[
        str, typer.Argument(help="A backup's folder, or where a store is published.", show_default=False)
    ],
    store: Store,
    if_lost: Annotated[
        bool, typer.Option("--if-lost", help="Do nothing if the store is there, or if nothing is published yet.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make a store, in a new or empty folder, from a backup or from what was published.

    Example: recsvc restore backups/monday --store shop
    """
    from recsvc.engine import maintenance

    with progress_bar("Restoring"):
        restored = maintenance.restore(source, store, if_lost)
    if restored:
        _report(f"Restored {store}", _status(store), as_json)
    elif as_json:
        print_json(None)
    else:
        note("Nothing to restore.")


def _status(store: Path) -> Status:
    with open_store(store) as db:
        return db.status()


def _report(outcome: str, current: Status, as_json: bool) -> None:
    if as_json:
        print_json(current)
    else:
        say(f"{outcome}: {current.documents.count:,} documents, {current.users.count:,} users.")
