"""More than one machine: replicas through an object store, and builds on Dask. Both need the `cluster` extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from recsvc.errors import FailedPrecondition


@contextmanager
def cluster_extra(purpose: str) -> Iterator[None]:
    """Around imports of what the extra installs."""
    try:
        yield
    except ImportError as error:
        raise FailedPrecondition(
            f'{purpose} needs the cluster extra ({error}): run pip install ".[cluster]" in recsvc\'s source folder'
        ) from error
