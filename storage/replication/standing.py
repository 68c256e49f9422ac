"""Small files in a store's folder that say where it stands: what a writer has published, or what a replica follows."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, Final, Self

from storage.errors import ReadOnly
from storage.files import PRIVATE_FILE, replace_durably
from storage.manifest import Checksummed

# Its time of modification is when the replica last knew that it had every published write.
_CURRENT: Final = "replica-current"


class _Note(Checksummed):
    FILE: ClassVar[str]

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return cls.decode((folder / cls.FILE).read_bytes(), folder / cls.FILE)
        return None

    def write(self, folder: Path) -> None:
        replace_durably(folder / self.FILE, self.encode())

    @classmethod
    def remove(cls, folder: Path) -> None:
        (folder / cls.FILE).unlink(missing_ok=True)


class Receipts(_Note):
    """For each series, the tokens of publications whose writes this store is known to have.

    A backup takes them along, so it may go on publishing if, and only if, nothing was published after it was made.
    """

    FILE = "receipts"
    tokens: dict[str, tuple[str, ...]]


class Following(_Note):
    """Marks a replica."""

    FILE = "replica"
    source: str
    # Of the latest publication that it has begun to apply.
    series: str | None = None
    sequence: int = 0
    writer: str | None = None

    def refusal(self) -> str:
        writer = _writer_at(self.writer)
        return f"this is a read-only replica; send changes to {writer}, which publishes to {self.source}"


class Superseded(_Note):
    """Marks a writer whose place another store has taken, so that its writes would reach no replica."""

    FILE = "superseded"
    place: str
    successor: str | None

    def refusal(self) -> str:
        return (
            f"this store takes no more changes, since another has taken over {self.place}; "
            f"send them to {_writer_at(self.successor)}, or publish this store to an empty place"
        )


def require_writer(folder: Path) -> None:
    if note := Following.read(folder) or Superseded.read(folder):
        raise ReadOnly(note.refusal())


def _writer_at(address: str | None) -> str:
    return f"the writer at {address}" if address else "the writer"


def mark_current(folder: Path, moment: float) -> None:
    (folder / _CURRENT).touch(PRIVATE_FILE)
    os.utime(folder / _CURRENT, (moment, moment))


def replica_lag(folder: Path) -> float | None:
    """Whatever was published more than so many seconds ago is here. None for a writer, or a replica still filling."""
    with suppress(FileNotFoundError):
        return max(time.time() - (folder / _CURRENT).stat().st_mtime, 0.0)
    return None
