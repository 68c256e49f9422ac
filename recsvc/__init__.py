"""Similar documents and recommendations from neighbours' purchases, embedded or over gRPC.

Each face is imported when it is first used, so that a client never loads the index or Numba.
"""

import os
from typing import TYPE_CHECKING, Any

from recsvc.errors import (
    DataLoss,
    DeadlineExceeded,
    Error,
    FailedPrecondition,
    Internal,
    InvalidArgument,
    InvalidRow,
    NotFound,
    PermissionDenied,
    ResourceExhausted,
    Unauthenticated,
    Unavailable,
)
from recsvc.model.database import Database
from recsvc.model.results import Document, HistoryEntry, Hits, IndexStatus, Metric, Reason, Status

if TYPE_CHECKING:
    from recsvc.client.remote import Client
    from recsvc.engine.embedded import Engine

__all__ = [
    "DataLoss",
    "Database",
    "DeadlineExceeded",
    "Document",
    "Error",
    "FailedPrecondition",
    "HistoryEntry",
    "Hits",
    "IndexStatus",
    "Internal",
    "InvalidArgument",
    "InvalidRow",
    "NotFound",
    "PermissionDenied",
    "Reason",
    "ResourceExhausted",
    "Status",
    "Unauthenticated",
    "Unavailable",
    "connect",
    "knn_graph",
    "open",
]


def open(path: str | os.PathLike[str], metric: Metric | None = None, *, text_model: str | None = None) -> "Engine":
    """Open the store in a folder, or create it there. Safe beside a running server and other processes.

    `metric` (cosine by default) and `text_model` are fixed when first given, or else by the store's first vector.
    """
    from recsvc.engine.embedded import Engine

    return Engine(path, metric, text_model=text_model)


def connect(address: str, token: str | None = None, **options: Any) -> "Client":
    """Connect to a server at "host:port". `options` are those of `recsvc.client.remote.Client`."""
    from recsvc.client.remote import Client

    return Client(address, token, **options)


def knn_graph(csr_matrix: Any, k: int = 10, target_recall: float = 0.9, jobs: int | None = None) -> tuple[Any, Any]:
    """The k nearest rows by cosine of each row of a non-negative CSR matrix: indices (-1 for none) and scores."""
    from recsvc import knn

    return knn.knn_graph(csr_matrix, k, target_recall, jobs)
