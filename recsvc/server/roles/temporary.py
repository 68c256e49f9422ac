"""The folder of a replica that was given none."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Final

from storage.files import locked
from storage.store import MANIFEST

_PREFIX: Final = "recsvc-replica-"
_LOCK: Final = "temporary.lock"


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Removed at the end or, if this process is killed, by the next that makes one."""
    for lock in list(Path(gettempdir()).glob(f"{_PREFIX}*/{_LOCK}")):
        # A folder without a manifest may be about to be locked.
        if lock.with_name(MANIFEST).exists():
            with suppress(OSError), locked(lock, wait=False):
                shutil.rmtree(lock.parent)
    with TemporaryDirectory(prefix=_PREFIX) as name, locked(Path(name, _LOCK)):
        yield Path(name)
