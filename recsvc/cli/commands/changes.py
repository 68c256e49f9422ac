"""delete and erase-user."""

from pathlib import Path
from typing import Annotated, Final

import typer

from recsvc.cli.commands.queries import User
from recsvc.cli.commands.reindex import rebuild_store
from recsvc.cli.output import AsJson, note, print_json, say
from recsvc.cli.target import Target
from recsvc.errors import NotFound
from recsvc.files.options import DocumentOptions
from recsvc.model.database import Database

_IDS_CHECKED: Final = 200


def delete(
    *,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Documents or items.")] = None,
    file: Annotated[Path | None, typer.Option("--from", metavar="FILE", help="A table with a column of ids.")] = None,
    id_column: Annotated[str | None, typer.Option(metavar="NAME", help="That column, if not recognised.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's text encoding, such as cp1252.")] = "utf-8",
    as_json: AsJson = False,
    target: Target,
) -> None:
    """Delete documents, and stop recommending these ids until they are imported again.

    Example: recsvc delete tea-7 tea-8 --store shop
    """
    if not ids and not file:
        target.context.fail("Give ids, or --from FILE.")
    ids = list(ids or ())
    if file:
        from recsvc.files.documents import read_ids

        ids += read_ids(file, DocumentOptions(id_column=id_column, encoding=encoding))
    with target.open() as db:
        sample = ids[:: max(1, len(ids) // _IDS_CHECKED)]
        stored = {document.id for document in db.get_documents(sample, with_vectors=False)}
        db.delete_documents(ids)
    if as_json:
        print_json({"deleted": len(set(ids))})
    else:
        say(f"Ids taken out of every answer: {len(set(ids)):,}.")
    if unknown := next((id for id in sample if id not in stored), None):
        note(f"No document had the id {unknown!r}. Unless it is an item without one, check its spelling.")


def erase_user(*, user: User, as_json: AsJson = False, target: Target) -> None:
    """Remove a user from every answer at once, and from the disk by a rebuild.

    With --store the rebuild runs now. A server schedules its own.

    Example: recsvc erase-user anna --store shop
    """
    with target.open() as db:
        known = _is_known(db, user)
        db.erase_user(user)
    if target.store:
        rebuild_store(target.store, only="users")
    if as_json:
        print_json({"erased": user, "known": known, "on_disk": not target.store})
    elif not known:
        say(f"No user has the id {user!r}; ids are case-sensitive. Its past purchases can no longer be imported.")
    elif target.store:
        say(f"Erased {user} from every answer and from the store's files.")
    else:
        say(f"Erased {user} from every answer. `recsvc status` shows an erasure pending until it has left the disk.")


def _is_known(db: Database, user: str) -> bool:
    try:
        db.get_user(user)
    except NotFound:
        return False
    return True
