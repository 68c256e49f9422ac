"""What calls return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeAlias

Scalar: TypeAlias = str | int | float | bool
Attributes: TypeAlias = dict[str, Scalar | list[str]]
Metric: TypeAlias = Literal["cosine", "l2", "dot"]
# The two halves of a store, each with its own index.
Half: TypeAlias = Literal["documents", "users"]
Source: TypeAlias = Literal["neighbors", "similar", "popular"]


@dataclass(frozen=True, slots=True)
class Reason:
    """Why an item is recommended: how many neighbours bought it, and which of the user's own items lead to it."""

    neighbors: int
    because_of: list[str]


@dataclass(slots=True)
class Hits:
    """Results as parallel lists, best first. A higher score is better. Lists that were not asked for are None."""

    ids: list[str]
    scores: list[float]
    # Recommendations only. Neighbours' items score above 0, similar ones between -1 and 0, popular ones below that.
    sources: list[Source] | None = None
    # Empty on the last page and in batches.
    next_page_token: str = ""
    # Query ids that were skipped, for lack of a document with a vector.
    missing_ids: Sequence[str] = ()
    attributes: list[Attributes] | None = None
    texts: list[str | None] | None = None
    reasons: list[Reason] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[tuple[str, float]]:
        return zip(self.ids, self.scores, strict=True)


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    vector: list[float] | None
    text: str | None
    attributes: Attributes


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """All of one user's purchases of one item: their combined weight, and the time of the latest."""

    item_id: str
    weight: float
    time: datetime | None


@dataclass(frozen=True, slots=True)
class IndexStatus:
    """One half of the store."""

    # Live documents, or users with a purchase on record; writes that wait for a rebuild count.
    count: int
    # 0 until the first rebuild.
    generation: int
    built_at: datetime | None
    build_seconds: float
    size_bytes: int
    # Against exact search, as the build measured it.
    recall: float | None
    pending_writes: int
    pending_rows: int
    settings: dict[str, Any]
    # What the build chose and measured, such as ef, the edges pruned, or rho.
    details: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Status:
    metric: Metric
    dimension: int | None
    text_model: str | None
    documents: IndexStatus
    users: IndexStatus
    # As of the last rebuild of the users.
    purchases: int
    items: int
    # Erased users whose bytes stay on disk until the next rebuild of the users.
    pending_erasures: int
    rebuilding: bool
    # Why a half's latest rebuild failed; None once one of that half succeeds.
    rebuild_error: str | None
    # A replica serves whatever was published more than so many seconds ago. None on a writer.
    replica_lag_seconds: float | None = None
