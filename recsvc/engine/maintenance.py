"""Checking, backing up and restoring a store. All are safe beside a running server."""

from os import PathLike
from pathlib import Path

from recsvc.engine.embedded import Engine
from recsvc.engine.faults import storage_errors
from recsvc.errors import NotFound
from recsvc.model.results import Status
from storage.backup import copy_store
from storage.replication.publication import PUBLICATION
from storage.store import MANIFEST, Store


def verify(path: str | PathLike[str]) -> Status:
    """Read every byte of data against its checksum, and check the indexes. Raises DataLoss, naming the file."""
    # Opening a view does just that.
    with Engine(path, create=False) as engine:
        return engine.status()


def backup(path: str | PathLike[str], destination: str | PathLike[str]) -> None:
    """Copy the store as it is now into a new folder. The copy is verified, and is itself a store."""
    with storage_errors():
        copy_store(Store(path), Path(destination), check=verify)


def restore(source: str | PathLike[str], path: str | PathLike[str], if_lost: bool = False) -> bool:
    """Make a store from a backup, or from where it was published. An existing store is never overwritten.

    With `if_lost`, return False if the store is there, which is told without the network, or if the source is empty.
    """
    if if_lost and Path(path, MANIFEST).exists():
        return False
    try:
        if "://" in str(source) or Path(source, PUBLICATION).exists():
            from recsvc.cluster.publishing import restore_from

            restore_from(str(source), Path(path), check=verify)
        else:
            backup(source, path)
    except NotFound:
        if if_lost:
            return False
        raise
    return True
