"""Publishing a store once, and making a store from what was published."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from recsvc.cluster import cluster_extra
from recsvc.engine.faults import storage_errors
from recsvc.errors import FailedPrecondition, InvalidArgument
from storage.store import Store

with cluster_extra("replication"):
    from storage.replication.mirror import restore_published
    from storage.replication.publisher import Publisher
    from storage.replication.remote import Remote


def remote_at(url: str) -> Remote:
    if not url.strip():
        raise InvalidArgument("the URL is empty; give a folder, or one like s3://bucket/shop")
    try:
        return Remote(url)
    except ImportError as error:
        raise FailedPrecondition(f"this kind of URL needs another package: {error}") from error
    except ValueError as error:
        raise InvalidArgument(f"the URL is neither a folder nor one like s3://bucket/shop: {error}") from error


def publish(path: str | PathLike[str], url: str) -> str:
    """Publish every write so far. Safe beside a running server. Returns the URL without any password."""
    remote = remote_at(url)
    with storage_errors():
        publisher = Publisher(Store(path), remote)
        while not publisher.publish():
            pass
    return remote.name


def restore_from(url: str, folder: Path, check: Callable[[Path], object]) -> None:
    with storage_errors():
        restore_published(remote_at(url), folder, check)
