"""What a user can say about their files. Nothing needs saying about a file that is clear by itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

DateOrder: TypeAlias = Literal["dmy", "mdy"]
DecimalMark: TypeAlias = Literal["point", "comma"]
# Called with a stage, how much of it is done, and its total.
Progress: TypeAlias = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    encoding: str = "utf-8"
    decimal: DecimalMark | None = None


@dataclass(frozen=True, kw_only=True)
class PurchaseOptions(FileOptions):
    """A column that is None is found by its usual names; one that is "" is not used."""

    user_column: str | None = None
    item_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    event_column: str | None = None
    date_order: DateOrder | None = None
    skip_missing_items: bool = False


@dataclass(frozen=True, kw_only=True)
class DocumentOptions(FileOptions):
    """A column that is None is found by its usual names; one that is "" is not used."""

    id_column: str | None = None
    vector_column: str | None = None
    text_columns: Sequence[str] = ()
    string_columns: Sequence[str] = ()
    list_columns: Sequence[str] = ()
    list_separator: str | None = None
    ignored_columns: Sequence[str] = ()
    skip_missing_ids: bool = False
    # Leave out the text and the vector.
    attributes_only: bool = False
