"""delete and erase-user."""

from pathlib import Path
from typing import Annotated

import typer

from recsvc.cli.commands.queries import User
from recsvc.cli.commands.reindex import rebuild_store
from recsvc.cli.output import AsJson, print_json, say
from recsvc.cli.target import Target
from recsvc.files.options import DocumentOptions


def delete(
    *,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID", help="Documents or items.")] = None,
    file: Annotated[Path | None, typer.Option("--from", metavar="FILE", help="A table with a column of ids.")] = None,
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
        from recsvc.files.documents import read_documents

        ids += read_documents([file], None, DocumentOptions()).ids.to_pylist()
    with target.open() as db:
        db.delete_documents(ids)
    if as_json:
        print_json({"deleted": len(set(ids))})
    else:
        say(f"Ids taken out of every answer: {len(set(ids)):,}.")


def erase_user(*, user: User, as_json: AsJson = False, target: Target) -> None:
    """Remove a user from every answer at once, and from the disk by a rebuild.

    With --store the rebuild runs now. A server schedules its own.

    Example: recsvc erase-user anna --store shop
    """
    with target.open() as db:
        db.erase_user(user)
    if target.store:
        rebuild_store(target.store, only="users")
    if as_json:
        print_json({"erased": user, "on_disk": not target.store})
    elif target.store:
        say(f"Erased {user} from every answer and from the store's files.")
    else:
        say(f"Erased {user} from every answer. `recsvc status` shows an erasure pending until it has left the disk.")
