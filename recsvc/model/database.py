"""The methods that `recsvc.open` and `recsvc.connect` share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypeAlias, TypedDict, Unpack

from recsvc.model.results import Document, Half, HistoryEntry, Hits, Status

# Integers stand for their decimal text.
Id: TypeAlias = str | int
Ids: TypeAlias = Iterable[Id]
# A list, or a NumPy, pandas or Arrow array.
Column: TypeAlias = Any
FilterSpec: TypeAlias = Mapping[str, Any]


class ListOptions(TypedDict, total=False):
    """Options of every ranked list."""

    # At most this many results per value of an attribute, counted over all pages: {"brand": 2}.
    max_per: Mapping[str, int] | None
    # The `next_page_token` of the page before. Not for batches.
    page_token: str | None
    with_attributes: bool
    with_text: bool


class SimilarOptions(ListOptions, total=False):
    # Compare with every document, and so reach a recall of 1.
    exact: bool
    min_score: float | None


class RecommendOptions(ListOptions, total=False):
    # Also recommend what the user has bought before, as for groceries.
    allow_repeats: bool
    # Fill a short list from similar documents, then from popular items. On by default.
    fallback: bool
    explain: bool


class Database(ABC):
    """A store, embedded or behind a server. Safe to share between threads.

    A write is atomic, on disk when it returns, safe to repeat and seen by the next read.
    """

    @abstractmethod
    def upsert_documents(
        self, ids: Ids, vectors: Column = None, attributes: Column = None, texts: Column = None
    ) -> None:
        """Add documents, or replace them whole. Each column has one value or None per id; an id's last row wins."""

    @abstractmethod
    def update_attributes(self, ids: Ids, attributes: Column) -> None:
        """Set the given attributes of existing documents and keep their others. A value of None removes one."""

    @abstractmethod
    def delete_documents(self, ids: Ids) -> None:
        """Remove documents, and stop recommending these ids until they are upserted again. Unknown ids are fine."""

    @abstractmethod
    def record_purchases(
        self, user_ids: Ids, item_ids: Ids, timestamps: Column = None, weights: Column = None, event_ids: Column = None
    ) -> int:
        """Store purchases, and return how many rows were taken: an erased user's earlier purchases are not.

        Times are datetimes (UTC if naive) or Unix seconds. Without `timestamps` every row gets the present time;
        a None among them is a purchase without a time. A negative weight is a return.
        """

    @abstractmethod
    def erase_user(self, user_id: Id) -> None:
        """Drop a user from every answer at once, and from the disk at the next rebuild. An unknown id is fine."""

    @abstractmethod
    def reindex(self, only: Half | None = None, *, full: bool = False, tune: bool = False) -> None:
        """Fold the writes so far into the indexes, and return when the result is live."""

    @abstractmethod
    def similar(
        self,
        vector: Column = None,
        ids: Id | Ids = (),
        text: str | None = None,
        k: int = 10,
        filter: FilterSpec | None = None,
        exclude: Id | Ids = (),
        ef: int | None = None,
        **options: Unpack[SimilarOptions],
    ) -> Hits:
        """The documents nearest to a vector, to a text, or to any of `ids`, which are themselves left out."""

    @abstractmethod
    def similar_batch(
        self,
        vectors: Column = None,
        k: int = 10,
        filter: FilterSpec | None = None,
        ef: int | None = None,
        *,
        ids: Ids | None = None,
        texts: Sequence[str] | None = None,
        exclude: Id | Ids = (),
        **options: Unpack[SimilarOptions],
    ) -> list[Hits]:
        """One list per vector, id or text. An unknown id gets an empty list that names it in `missing_ids`."""

    @abstractmethod
    def recommend(
        self,
        user_id: Id | None = None,
        basket: Id | Ids = (),
        k: int = 10,
        filter: FilterSpec | None = None,
        exclude: Id | Ids = (),
        **options: Unpack[RecommendOptions],
    ) -> Hits:
        """Items that the neighbours of a user, of a basket or of both have bought."""

    @abstractmethod
    def recommend_batch(
        self,
        user_ids: Ids,
        k: int = 10,
        filter: FilterSpec | None = None,
        *,
        exclude: Id | Ids = (),
        **options: Unpack[RecommendOptions],
    ) -> list[Hits]:
        """One list per user."""

    @abstractmethod
    def neighbors(self, user_id: Id, k: int = 10) -> Hits:
        """The users most like this one. Raises NotFound for an unknown user."""

    @abstractmethod
    def get_documents(self, ids: Id | Ids, *, with_vectors: bool = True) -> list[Document]:
        """The documents that exist among `ids`, in that order."""

    @abstractmethod
    def document_ids(self, *, after: str | None = None, limit: int | None = None) -> list[str]:
        """The ids of live documents in code-point order: all of them, or the next `limit` after an id."""

    @abstractmethod
    def get_user(self, user_id: Id) -> list[HistoryEntry]:
        """What a user has bought and not returned, latest first. Raises NotFound for an unknown user."""

    @abstractmethod
    def status(self) -> Status:
        """Counts, sizes, index age, measured recall and pending changes."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
