"""What an import of documents would take from a store, so that the user is asked first."""

import sys
from typing import TYPE_CHECKING, Final

import typer

import recsvc
from recsvc.model.results import Status

if TYPE_CHECKING:
    from recsvc.files.documents import Documents

# A file that lacks more than this share of the documents may be cut short, or the wrong one.
_LARGE_SHARE: Final = 0.2
_IDS_CHECKED: Final = 1_000


def lacking_ids(db: recsvc.Database, read: "Documents", ask: bool) -> list[str]:
    """The stored documents that the files lack."""
    stored, kept = db.document_ids(), set(read.ids.to_pylist())
    lacking = [id for id in stored if id not in kept]
    if ask and len(lacking) > _LARGE_SHARE * len(stored):
        _confirm(f"--replace would delete {len(lacking):,} of the {len(stored):,} stored documents")
    return lacking


def confirm_lost_vectors(db: recsvc.Database, read: "Documents", status: Status | None) -> None:
    """A document is replaced whole, so a price list would wipe every vector. Without a status, a model is assumed."""
    embeds = status is None or status.text_model is not None
    if read.vectors.null_count < len(read.ids) or (embeds and read.texts.null_count < len(read.ids)):
        return
    sample = read.ids[:: max(1, len(read.ids) // _IDS_CHECKED)].to_pylist()
    if lost := next((document.id for document in db.get_documents(sample) if document.vector), None):
        _confirm(
            f"the files give no vectors, so documents such as {lost!r} would lose theirs "
            "(--attributes-only would keep them)"
        )


def _confirm(loss: str) -> None:
    if not sys.stdin.isatty():
        raise recsvc.FailedPrecondition(f"{loss}. Nothing was changed; add --yes if that is right")
    typer.confirm(f"Careful: {loss}. Go on?", abort=True, err=True)
