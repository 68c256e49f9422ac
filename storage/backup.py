"""A copy of a store as it is at one moment: the manifest and the files that it names."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from storage.errors import Damaged, Refused
from storage.files import PRIVATE_FOLDER, create_private, replace_durably, sync
from storage.manifest import HALVES
from storage.replication.standing import Receipts
from storage.store import MANIFEST, Store


def copy_store(store: Store, destination: Path, check: Callable[[Path], object]) -> None:
    with new_store(destination, check) as draft:
        _copy_files(store, draft)


@contextmanager
def new_store(destination: Path, check: Callable[[Path], object]) -> Iterator[Path]:
    """Gives a folder to fill. The destination becomes a store only when that is whole and has passed `check`."""
    if (destination / MANIFEST).exists():
        raise Refused(f"{destination} already holds a store; name a new or empty folder")
    destination.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    for interrupted in destination.glob("copy-*.tmp"):
        shutil.rmtree(interrupted)
    # Inside the destination, which may be a volume of its own.
    with tempfile.TemporaryDirectory(prefix="copy-", suffix=".tmp", dir=destination) as name:
        draft = Path(name)
        yield draft
        check(draft)
        with suppress(FileNotFoundError):
            (draft / Receipts.FILE).rename(destination / Receipts.FILE)
        for file in (*Store(draft).manifest().names(), "head", MANIFEST):
            (draft / file).rename(destination / file)
    sync(destination)
    sync(destination.parent)


def _copy_files(store: Store, folder: Path) -> None:
    with ExitStack() as opened:
        with store.lock("files"):
            manifest = store.manifest()
            try:
                # An open file outlives a rebuild that removes it.
                sources = {name: opened.enter_context((store.path / name).open("rb")) for name in manifest.names()}
            except FileNotFoundError as error:
                raise Damaged(Path(error.filename), "it is missing") from None
            # Only these can change, so only they hold up writers.
            growing = [file.name for half in HALVES for file in manifest.half(half).segments if file.last_write is None]
            for name in growing:
                _copy(sources.pop(name), folder / name)
            with (store.path / "head").open("rb") as head:
                _copy(head, folder / "head")
            if receipts := Receipts.read(store.path):
                receipts.write(folder)
        for name, source in sources.items():
            _copy(source, folder / name)
    replace_durably(folder / MANIFEST, manifest.encode())


def _copy(source: BinaryIO, path: Path) -> None:
    with create_private(path) as target:
        shutil.copyfileobj(source, target, 1 << 20)
        target.flush()
        os.fsync(target.fileno())
