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


def read_only_message(folder: Path) -> str | None:
    """None for a writer."""
    if following := Following.read(folder):
        writer = f"the writer at {following.writer}" if following.writer else "the writer"
        return f"this is a read-only replica; send changes to {writer}, which publishes to {following.source}"
    return None


def require_writer(folder: Path) -> None:
    if message := read_only_message(folder):
        raise ReadOnly(message)


def mark_current(folder: Path, moment: float) -> None:
    (folder / _CURRENT).touch(PRIVATE_FILE)
    os.utime(folder / _CURRENT, (moment, moment))


def replica_lag(folder: Path) -> float | None:
    """Whatever was published more than so many seconds ago is here. None for a writer, or a replica still filling."""
    with suppress(FileNotFoundError):
        return max(time.time() - (folder / _CURRENT).stat().st_mtime, 0.0)
    return None
